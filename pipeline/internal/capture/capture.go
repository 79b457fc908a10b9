// Package capture reads a table, compares it and applies the guards. The result is
// a prepared run, and storing that is a call of its own. It delivers nothing.
package capture

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/google/uuid"

	"github.com/fulldelta/fulldelta/comparer"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/file"
	"github.com/fulldelta/fulldelta/internal/stream"
	"github.com/fulldelta/fulldelta/pipeline/internal/rows"
	"github.com/fulldelta/fulldelta/pipeline/internal/slice"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// Job is one run's options, and where its rows come from.
type Job struct {
	Allow      Allow
	Batch      string
	Baseline   bool
	Reread     bool
	Compact    bool // its snapshot's files are to hold no earlier row
	ChangeTime time.Time
	Full       bool         // it reads all rows, whatever the settings say
	Only       []slice.Term // it reads this slice
	Reverts    int64        // the run whose snapshot takes the source's place, or 0

	files   file.Pattern // the source's, if it has any
	dated   bool         // they are those of one date of a series
	version string       // of dated files, as in witness
	again   bool         // their date has had a run

	scope scope

	shared   []file.Dated  // not nil in a group of dated files: those of the dates that every table has
	lookback lookback      // that shared was listed by
	inView   source.Source // in a group, the source as their view shows it
}

// Sinks is what a capture asks of those that are to take its run.
type Sinks interface {
	Reached() int64
	RefusesAfter(run int64) bool
	Published() *schemas.Table
	Check(context.Context, *schemas.Table) error
	Gates(*schemas.Run) []func(schemas.Change) error
	Ready(context.Context, *state.Manifest) error
	Try(context.Context, *sink.Run) error
}

// Capture is a run whose rows have been read to their end and sorted.
type Capture struct {
	Manifest      state.Manifest
	SchemaChanges []string // since the last run
	Stopped       bool     // a guard would have refused it for its numbers, but for an approval

	reader *Reader
	sinks  Sinks
	job    Job
	input  *input
	guard  Guard
	tally  *tally
	draft  *state.Draft // nil until it is drawn
}

// read reads a job's rows. All that can be refused without them is refused before.
func read(ctx context.Context, r *Reader, sinks Sinks, j Job, m state.Manifest) (*Capture, error) {
	readRows := r.readSource
	if j.Reverts > 0 {
		readRows = r.readSnapshot
	}
	in, err := readRows(ctx, j, sinks)
	if err != nil {
		return nil, err
	}
	if in.withTable {
		m.Base, m.Partial = state.FromTable, true
	}
	c := &Capture{Manifest: m, reader: r, sinks: sinks, job: j, guard: Guard{Settings: r.Table, Allow: j.Allow, amongOthers: j.dated || m.Group != nil}}
	c.take(in)
	c.noteSchemaChanges(schemaChanges(r.Archive.Latest(), in.schema))
	return c, nil
}

// take makes in the rows of the run, with nothing compared yet.
func (c *Capture) take(in *input) {
	m := &c.Manifest
	m.Table, m.Origin, m.Source, m.Witness = in.schema, in.origin, in.definition, in.witness.String()
	m.Origin.Version = c.reader.Version
	c.input, c.tally = in, &tally{gates: c.sinks.Gates(&m.Run), codec: schemas.NewCodec(m.Table)}
	c.guard.edited, c.guard.behind, c.guard.sliced = edit(c.reader.Archive.Latest(), in), in.behind, in.slice != nil
	c.cover()
}

func (c *Capture) noteSchemaChanges(changes []schemas.Difference) {
	needsApproval := false
	for _, d := range changes {
		c.SchemaChanges = append(c.SchemaChanges, d.String())
		c.guard.addsColumn = c.guard.addsColumn || d.From == nil
		needsApproval = needsApproval || !d.Compatible() || d.From == nil && c.guard.Settings.NewColumns != "publish"
	}
	if needsApproval && c.guard.Allow.SchemaChange {
		c.Manifest.Approved = append(c.Manifest.Approved, "--allow-schema-change")
	}
}

// newManifest settles what is known of a run before its rows are read.
func newManifest(j Job, last *state.Manifest, reached int64, log *slog.Logger) (m state.Manifest, err error) {
	m.Base, m.Batch = state.FromParent, j.Batch
	m.Time, err = changeTime(j, last, log)
	if j.Allow.Future && yearAhead(m.Time) {
		m.Approved = []string{"--allow-future"}
	}
	if last != nil {
		m.Number, m.Partial = last.Number, last.Partial
	}
	if j.Baseline {
		m.Base, m.Partial, m.Number = state.Baseline, true, max(m.Number, reached)
	}
	m.Number++
	return m, err
}

// draw compares the rows into a draft, and applies the guards.
func (c *Capture) draw(ctx context.Context) (err error) {
	c.begin()
	if c.Manifest.Base == state.Baseline {
		err = c.input.explain(ctx, c.draft.Rebase(ctx, comparer.Unique(c.input.rows)))
	} else {
		err = c.compare(ctx)
	}
	if err != nil {
		return err
	}
	c.count()
	return c.draft.Finish(ctx)
}

// begin starts the draft. A full run leaves a snapshot of which a window's runs need to read little.
func (c *Capture) begin() {
	c.draft = c.reader.Archive.Begin(uuid.NewString())
	if c.job.Compact {
		c.draft.Compact()
	}
	if w, schema := c.reader.Table.Window, c.input.schema; w != nil && schema.Index(w.Column) >= 0 {
		c.draft.Track(schema, schema.Index(w.Column), c.input.compared == nil)
	}
}

// ready creates what the sinks lack, and refuses a run that one of them is known to reject.
func (c *Capture) ready(ctx context.Context) error {
	err := c.sinks.Ready(ctx, &c.Manifest)
	if err != nil || c.tally.Total() == 0 {
		return err
	}
	// Some limits are known only once a sink is created.
	if err := passes(c.sinks.Gates(&c.Manifest.Run), c.tally.largest[:]...); err != nil {
		return err
	}
	err = c.sinks.Try(ctx, &sink.Run{Run: c.Manifest.Run, Changes: c.draft.Changes})
	if c.missesChanges() && errors.Is(err, fault.ErrRefused) && !errors.Is(err, sink.ErrUnfit) {
		return &source.NeedsWhole{Cause: "a target would refuse the slice's changes without the others"}
	}
	return err
}

// compare adds the differences between the draft's base and the rows to the draft.
func (c *Capture) compare(ctx context.Context) error {
	changes, err := c.input.against(ctx, c.draftBase)
	if err != nil {
		return err
	}
	add := func(change schemas.Change) error { return c.draft.Add(ctx, change) }
	if !c.needsConfirming() {
		if err := c.tally.compare(ctx, changes, c.input, add); err != nil {
			return err
		}
		return c.Judge()
	}
	first, err := c.tally.spool(ctx, changes, c.input, c.reader.Archive.Sorter, func(change schemas.Change) (schemas.Change, bool, error) {
		return schemas.Change{Key: change.Key}, change.Op() == schemas.Delete, add(change)
	})
	if err != nil {
		return err
	}
	defer first.Close()
	switch {
	case c.tally.Deletes == 0:
	case c.job.inView != nil:
		err = c.confirmDeletes(ctx, first, func(schemas.Change) error { return nil })
	default:
		c.draft.Abort(ctx)
		c.begin()
		err = c.compareAgain(ctx, first, c.draftBase, add)
	}
	if err != nil {
		return err
	}
	return c.Judge()
}

// draftBase returns the rows that the draft builds on.
func (c *Capture) draftBase(ctx context.Context) (rows.Stream, error) {
	if !c.input.withTable {
		return c.reader.Archive.BaseOf(ctx, c.draft, c.input.schema)
	}
	current, err := c.comparisonRows(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.draft.Rebase(ctx, current); err != nil {
		return nil, err
	}
	return c.draft.Base(ctx)
}

// comparisonRows also notes which table they are from, since another one makes other deletes.
func (c *Capture) comparisonRows(ctx context.Context) (rows.Stream, error) {
	current, place, err := c.reader.comparisonRows(ctx, c.input.schema)
	c.input.witness.comparison = place
	c.Manifest.Witness, c.guard.edited = c.input.witness.String(), edit(c.reader.Archive.Latest(), c.input)
	return current, err
}

// count ends a comparison. The rows are let go, as other tables of a group may need their memory.
func (c *Capture) count() {
	g := c.tally
	c.Manifest.Counts, c.Manifest.Rows = g.Counts, g.Had+g.Inserts-g.Deletes
	if c.input.compared != nil {
		c.Manifest.Rows = c.reader.Archive.Latest().Rows + g.Inserts - g.Deletes
	}
	_ = c.input.rows.Close()
	c.input.rows = stream.Chain[schemas.Row]()
}

// Judge applies the guards that look at a compared run as a whole.
func (c *Capture) Judge() error {
	if err := c.checkRowKeys(); err != nil {
		return err
	}
	c.guard.edited = cmp.Or(c.guard.edited, c.input.lastSlice.objection())
	approved, err := c.guard.Judge(c.tally.Difference, c.tally.read)
	c.Manifest.Approved, c.Stopped = append(c.Manifest.Approved, approved...), len(approved) > 0
	if lag := c.input.behind; lag != nil && c.tally.Total() == 0 {
		c.reader.Log.Warn("the server is behind the last run's read, but this table's rows are the same", "cause", "it "+lag.Cause)
		if lag.Standby { // what it has yet to replay is older than the snapshot
			c.input.witness.moment = witnessOf(c.reader.Archive.Latest()).moment
			c.Manifest.Witness = c.input.witness.String()
		}
	}
	return err
}

func (c *Capture) close(ctx context.Context) {
	if c.draft != nil {
		c.draft.Abort(ctx)
	}
	_ = c.input.rows.Close()
}
