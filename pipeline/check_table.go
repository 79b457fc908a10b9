package pipeline

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/google/uuid"

	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/store"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// tableCheck is the check of one table. Each step is one of a run's.
type tableCheck struct {
	*table
	shared probes
	result *Checked

	hasState bool // if not, the sinks' positions cannot be judged
	pending  int  // sinks that are behind
}

func (c *tableCheck) check(ctx context.Context) {
	c.has("temp_dir", "")
	var schema *schemas.Table
	if c.requireSource() == nil {
		if c.checkState(ctx); c.history == nil {
			return
		}
		if schema = c.checkSource(ctx); schema != nil && c.comparesWithTable() && c.has("connection", c.CompareTo.Connection) {
			c.passes("compare_to "+c.CompareTo.Table, c.checkComparison(ctx, schema))
		}
		c.checkOwnSinks(ctx, schema)
	} else if c.has("kafka", "") {
		topic, err := c.topic()
		if err == nil {
			_, err = topic.Position(ctx)
		}
		c.passes("kafka", err)
	}
	c.checkLoadTargets(ctx, schema)
	c.result.Note = c.note(schema)
}

// has reports whether something shared works, and notes it if not.
func (c *tableCheck) has(kind, name string) bool {
	failed := c.shared.failed(kind, name)
	if failed != nil && !slices.Contains(c.result.lacks, failed) {
		c.result.lacks = append(c.result.lacks, failed)
	}
	return failed == nil
}

// passes reports whether a step has succeeded, and notes its problem if not.
func (c *tableCheck) passes(step string, err error) bool {
	if err != nil && step != "" {
		err = fmt.Errorf("%s: %w", step, err)
	}
	if err != nil {
		c.result.problems = append(c.result.problems, err)
	}
	return err == nil
}

func (c *tableCheck) checkState(ctx context.Context) {
	if c.hasState = c.has("state", "") && c.passes("state", c.readHistory(ctx)); c.hasState {
		c.passes("state", c.pipeline.probeState(ctx, c.folder()))
		return
	}
	// The source can still be checked, as for a first run.
	history, err := state.Open(ctx, store.NewDisk(filepath.Join(os.TempDir(), uuid.NewString())), c.Name)
	if err == nil {
		c.history = history
	}
}

func (c *tableCheck) checkSource(ctx context.Context) *schemas.Table {
	if name := c.Source.Connection; name != "" && c.Source.Unset == nil && !c.has("connection", name) {
		return nil
	}
	schema, err := c.describe(ctx)
	if !c.passes("", err) {
		return nil
	}
	return schema
}

func (c *tableCheck) checkComparison(ctx context.Context, schema *schemas.Table) error {
	to := c.CompareTo
	db, err := c.pipeline.database(to.Connection)
	if err != nil {
		return err
	}
	from := db.Source(source.Relation{Schema: to.Schema, Table: to.Table, Where: to.Where, Parallel: 1})
	scan, err := from.Open(ctx, func(found source.Found) (*source.Layout, error) { return c.comparisonLayout(found, schema) })
	if err == nil {
		scan.Close()
	}
	return err
}

// reachable returns the table without the targets whose connection has failed.
func (c *tableCheck) reachable() *table {
	own := *c.Table
	own.Targets = slices.DeleteFunc(slices.Clone(own.Targets), func(t *config.Target) bool { return !c.has("connection", t.Connection) })
	t := *c.table
	t.Table = &own
	return &t
}

func (c *tableCheck) checkOwnSinks(ctx context.Context, schema *schemas.Table) {
	t := c.reachable()
	if err := t.openSinks(); err != nil && c.has("kafka", "") {
		c.passes("", err)
	} else if err != nil { // Kafka comes first, and has kept the others from being opened
		t.sinks, err = t.openTargets("")
		c.passes("", err)
	}
	c.has("files", "")
	for _, s := range t.sinks {
		if !c.has(s.name, "") || !c.passes(s.name, s.locate(ctx)) {
			continue
		}
		if c.hasState {
			delivery, err := t.pending(ctx, s)
			if c.passes(s.name, err) && delivery != nil {
				c.pending++
			}
		}
		if s.name == "files" {
			c.passes(s.name, store.Creatable(filepath.Join(c.pipeline.config.Files.Dir, c.Name), "files"))
		}
		c.checkFit(ctx, s, schema)
	}
}

func (c *tableCheck) checkLoadTargets(ctx context.Context, schema *schemas.Table) {
	sinks, err := c.reachable().openTargets("kafka")
	c.passes("", err)
	for _, s := range sinks {
		if c.passes(s.name, s.locate(ctx)) && c.passes(s.name, s.mayStart()) {
			c.checkFit(ctx, s, schema)
		}
	}
}

// checkFit asks a sink whether it can take the schema, if that is known.
func (c *tableCheck) checkFit(ctx context.Context, s *tableSink, schema *schemas.Table) {
	if schema == nil || s.name == "kafka" && !c.has("registry", "") {
		return
	}
	_, err := s.Prepare(ctx, schema, true)
	// The brokers have just answered, so a failure that may pass is the registry's.
	if s.name == "kafka" && (err == nil || ExitCode(err) == ExitFailed) {
		if c.shared.recordRegistry(err); !c.has("registry", "") {
			return
		}
	}
	c.passes(s.name, err)
}

func (c *tableCheck) note(schema *schemas.Table) string {
	if c.requireSource() != nil {
		return `only for "producer load"`
	} else if schema == nil {
		return ""
	}
	note := fmt.Sprintf("%s, key (%s)", english.Plural(len(schema.Columns), "column", ""), strings.Join(schema.KeyNames(), ", "))
	if last := c.history.Latest(); last != nil {
		if note += fmt.Sprint(", at run ", last.Number); !last.Table.Equal(schema) {
			note += ", the schema has changed"
		}
	}
	if c.pending > 0 {
		note += ", " + english.Plural(c.pending, "sink", "") + " behind"
	}
	return note
}
