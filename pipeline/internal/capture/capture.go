// Package capture reads a table, compares it and applies the guards. The result is
// a prepared run, and storing that is a call of its own. It delivers nothing.
package capture

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/fulldelta/fulldelta/comparer"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/stream"
	"github.com/fulldelta/fulldelta/pipeline/internal/rows"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// Allow is pipeline.Allow, which describes the fields.
type Allow struct{ Deletes, Updates, SchemaChange bool }

// Job is one run's options, and where its rows come from.
type Job struct {
	Allow      Allow
	Batch      string
	Baseline   bool
	ChangeTime time.Time
	Reverts    int64 // the run whose snapshot takes the source's place, or 0

	file  string // the source's, if it is one
	dated bool   // it is one of a series
}

// Sinks is what a capture asks of those that are to take its run.
type Sinks interface {
	Reached() int64
	Check(context.Context, *schemas.Table) error
	Gates(*schemas.Run) []func(schemas.Change) error
	Ready(context.Context, *schemas.Table) (map[string]json.RawMessage, error)
}

// Capture is a run whose rows have been read to their end and sorted. It must be closed.
type Capture struct {
	Manifest      state.Manifest
	SchemaChanges []string // since the last run

	reader *Reader
	sinks  Sinks
	input  *input
	guard  *guard
	draft  *state.Draft // nil until Prepare
}

// Read reads a job's rows. All that can be refused without them is refused before.
func Read(ctx context.Context, r *Reader, sinks Sinks, j Job) (*Capture, error) {
	last := r.Archive.Latest()
	m, err := newManifest(j, last, sinks.Reached())
	if err != nil {
		return nil, err
	}
	read := r.readSource
	if j.Reverts > 0 {
		read = r.readSnapshot
	}
	in, err := read(ctx, j, sinks)
	if err != nil {
		return nil, err
	}
	m.Table, m.Origin, m.Source = in.schema, in.origin, in.definition
	m.Origin.Version = r.Version
	if in.withTable {
		m.Base, m.Partial = state.FromTable, true
	}
	c := &Capture{Manifest: m, reader: r, sinks: sinks, input: in}
	c.guard = newGuard(r.Table, j.Allow, last, &c.Manifest, sinks.Gates(&c.Manifest.Run))
	for _, d := range differences(last, m.Table) {
		c.SchemaChanges = append(c.SchemaChanges, d.String())
	}
	return c, nil
}

// newManifest settles what is known of a run before its rows are read.
func newManifest(j Job, last *state.Manifest, reached int64) (state.Manifest, error) {
	m := state.Manifest{Base: state.FromParent}
	m.Batch, m.Time = j.Batch, j.ChangeTime
	if m.Time.IsZero() {
		m.Time = time.Now()
	}
	m.Time = m.Time.UTC().Truncate(time.Millisecond)
	if last != nil {
		m.Number, m.Partial = last.Number, last.Partial
		switch {
		case m.Time.After(last.Time):
		case j.dated: // the file was new when it was listed
			return m, fault.Busy("another process has stored run %d meanwhile; try again", last.Number)
		case !j.ChangeTime.IsZero():
			return m, fault.Config("the change time %s is not later than that of run %d, %s; give a later one",
				m.Time.Format(time.RFC3339Nano), last.Number, last.Time.Format(time.RFC3339Nano))
		default:
			m.Time = last.Time.Add(time.Millisecond) // the clock has been put back
		}
	}
	if j.Baseline {
		m.Base, m.Partial, m.Number = state.Baseline, true, max(m.Number, reached)
	}
	m.Number++
	return m, nil
}

// Prepare compares the rows, applies the guards and readies the sinks. Once it
// has passed, every sink can take the run, and only Commit is left.
func (c *Capture) Prepare(ctx context.Context) (err error) {
	c.draft = c.reader.Archive.Begin(uuid.NewString())
	if c.Manifest.Base == state.Baseline {
		err = c.input.explain(c.draft.Rebase(ctx, comparer.Unique(c.input.rows)))
	} else {
		err = c.compare(ctx)
	}
	if err != nil {
		return err
	}
	c.Manifest.Limits, err = c.sinks.Ready(ctx, c.Manifest.Table)
	if err != nil || c.guard.Total() == 0 {
		return err
	}
	// Some limits are known only once a sink is created.
	return passes(c.sinks.Gates(&c.Manifest.Run), c.guard.largest)
}

// compare adds the differences between the draft's base and the rows to the draft.
func (c *Capture) compare(ctx context.Context) error {
	open := c.reader.Archive.BaseOf
	if c.input.withTable {
		open = c.reader.comparisonBase
	}
	base, err := open(ctx, c.draft, c.input.schema)
	if err != nil {
		return err
	}
	if err := c.guard.compare(ctx, base, c.input, func(change schemas.Change) error { return c.draft.Add(ctx, change) }); err != nil {
		return err
	}
	return c.Judge()
}

// Commit stores a prepared run: all of it, or nothing.
func (c *Capture) Commit(ctx context.Context) (*state.Manifest, error) {
	return c.draft.Commit(ctx, c.Manifest)
}

// Preview compares the rows as Prepare would, but only shows each change and counts them in Manifest.
func (c *Capture) Preview(ctx context.Context, each func(seq int64, change schemas.Change) error) error {
	base, err := c.previewBase(ctx)
	if err != nil {
		return err
	}
	g := c.guard
	err = g.compare(ctx, base, c.input, func(change schemas.Change) error { return each(g.Total(), change) })
	c.Manifest.Counts, c.Manifest.Rows = g.Counts, g.had+g.Inserts-g.Deletes
	return err
}

func (c *Capture) previewBase(ctx context.Context) (rows.Stream, error) {
	last := c.reader.Archive.Latest()
	if c.input.withTable {
		return c.reader.comparisonRows(ctx, c.input.schema)
	} else if last == nil {
		return stream.Chain[schemas.Row](), nil
	}
	stored, err := c.reader.Archive.History.Snapshot(ctx, last)
	return rows.Converted(stored, last.Table, c.input.schema), err
}

// Judge applies the guards that look at a compared run as a whole.
func (c *Capture) Judge() error { return errors.Join(c.guard.judgeDeletes(), c.guard.judgeUpdates()) }

// Close releases the rows, and deletes what was written unless it is committed.
func (c *Capture) Close(ctx context.Context) {
	if c.draft != nil {
		c.draft.Abort(ctx)
	}
	_ = c.input.rows.Close()
}
