package connect

import (
	"log/slog"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
	"github.com/fulldelta/fulldelta/pipeline/internal/delivery"
	"github.com/fulldelta/fulldelta/publish"
)

// Outlets opens one table's sinks, without connecting.
type Outlets struct {
	Pool   *Pool
	Table  *config.Table
	Memory int64 // the table's share
	Log    *slog.Logger
}

// Topic returns the table's topic.
func (o Outlets) Topic() (*publish.Topic, error) { return o.Pool.topic(o.Table.Topic, o.Memory) }

// AsSink returns the table's topic as one of its sinks.
func (o Outlets) AsSink(topic *publish.Topic) *delivery.Sink {
	return &delivery.Sink{Sink: topic, Name: "kafka", Place: o.Table.Topic, Standing: delivery.Standing{Start: o.Pool.config.Kafka.Start, Folds: true}}
}

// Direct lists the sinks that runs go to. Kafka comes first, so that no
// other sink is ahead of the topic that lost state is recovered from.
func (o Outlets) Direct() (sinks []*delivery.Sink, err error) {
	c := o.Pool.config
	if c.Kafka != nil {
		topic, err := o.Topic()
		if err != nil {
			return nil, err
		}
		sinks = append(sinks, o.AsSink(topic))
	}
	if c.Files != nil {
		files, err := o.Pool.Files(o.Table.Name)
		if err != nil {
			return nil, err
		}
		sinks = append(sinks, &delivery.Sink{Sink: publish.FilesAs(files), Name: "files", Place: placeOf(c), Standing: delivery.Standing{Start: c.Files.Start}})
	}
	targets, err := o.Targets("")
	return append(sinks, targets...), err
}

// Files says where a table's files go or, for "", the folder above those of all.
func (p *Pool) Files(table string) (sink.Files, error) {
	c := p.config.Files
	bucket, err := p.filesBucket()
	return sink.Files{Dir: c.Dir, Table: table, Bucket: bucket, Format: c.Format}, err
}

// placeOf names the files' folder in a way that stays the same if it moves with the configuration.
func placeOf(c *config.Config) string {
	home, _ := filepath.Abs(filepath.Dir(c.Path))
	if below, err := filepath.Rel(home, c.Files.Dir); err == nil && filepath.IsLocal(below) && !config.IsBucket(c.Files.Dir) {
		return filepath.ToSlash(below)
	}
	return c.Files.Dir
}

// Targets lists the warehouse tables that are fed that way: "" for directly, or "kafka".
func (o Outlets) Targets(via string) (sinks []*delivery.Sink, err error) {
	for _, c := range o.Table.Targets {
		if c.Via != via {
			continue
		}
		database, policy, err := o.Pool.Warehouse(c.Connection)
		if err != nil {
			return nil, err
		}
		name := "target " + c.Connection + ":" + c.Table
		if c.Schema != "" {
			name = "target " + c.Connection + ":" + c.Schema + "." + c.Table
		}
		options := sink.TargetOptions{Feed: path.Join(o.Pool.config.Name, o.Table.Name), Shared: mappedByOthers(o.Pool.config.Tables, c),
			LockWait: o.Pool.config.LockWait, Retry: policy, Log: o.Log.With("sink", name)}
		if via != "" {
			options.Start = c.Start
		}
		sinks = append(sinks, &delivery.Sink{Sink: database.Target(targetOf(c), options), Name: name, Connection: c.Connection, Grouped: o.Table.Group != nil,
			Standing: delivery.Standing{Start: c.Start, Follower: via != "", Shared: len(options.Shared) > 0,
				WholeTable: c.Mode != "changelog", Mirror: c.Mode == "mirror", LastRunOnly: c.Keep == "last_run"}})
	}
	return sinks, nil
}

// mappedByOthers lists the columns of a shared mirror that other tables write.
func mappedByOthers(tables []*config.Table, c *config.Target) (columns []string) {
	for _, t := range tables {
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
