package pipeline

import (
	"maps"
	"path"
	"slices"

	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
)

// openTargets lists the warehouse tables that are fed that way: "" for directly, or "kafka".
func (t *table) openTargets(via string) (sinks []*tableSink, err error) {
	for _, c := range t.Targets {
		if c.Via != via {
			continue
		}
		db, err := t.pipeline.database(c.Connection)
		if err != nil {
			return nil, err
		}
		name := "target " + c.Connection + ":" + c.Table
		if c.Schema != "" {
			name = "target " + c.Connection + ":" + c.Schema + "." + c.Table
		}
		o := sink.TargetOptions{Feed: path.Join(t.pipeline.config.Name, t.Name), Shared: t.pipeline.mappedByOthers(c), Retry: db.retry, Log: t.log}
		sinks = append(sinks, &tableSink{Sink: db.Target(targetOf(c), o), name: name, start: c.Start,
			wholeTable: c.Mode != "changelog", mirror: c.Mode == "mirror", lastRunOnly: c.Keep == "last_run"})
	}
	return sinks, nil
}

// mappedByOthers lists the columns of a shared mirror that other tables write.
func (p *Pipeline) mappedByOthers(c *config.Target) (columns []string) {
	for _, t := range p.config.Tables {
		for _, other := range t.Targets {
			if other != c && other.Connection == c.Connection && other.Schema == c.Schema && other.Table == c.Table {
				columns = slices.AppendSeq(columns, maps.Values(other.Map))
			}
		}
	}
	return columns
}

func targetOf(c *config.Target) sink.Target {
	return sink.Target{Schema: c.Schema, Table: c.Table, Mode: c.Mode, Map: c.Map, ChangeType: c.ChangeType, ChangeTime: c.ChangeTime,
		Keep: c.Keep, GeneratedKey: c.GeneratedKey, Sequence: c.Sequence, OnDelete: c.OnDelete, Status: c.Status, PurgeAfter: c.PurgeAfter,
		ValidFrom: c.ValidFrom, ValidTo: c.ValidTo, OpenEnd: c.OpenEnd, EndOffset: c.EndOffset, CurrentFlag: c.CurrentFlag}
}
