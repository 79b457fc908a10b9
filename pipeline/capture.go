package pipeline

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/fulldelta/fulldelta/comparer"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// job is one run's options, and where its rows come from.
type job struct {
	RunOptions
	file    string // the source's, if it is one
	reverts int64  // the run whose snapshot takes the source's place, or 0
}

// load is a full load that has been read to its end and sorted.
type load struct {
	schema     *schemas.Table
	origin     schemas.Origin
	definition string // the fingerprint of the source's settings
	rules      comparer.Rules
	rows       schemas.Stream[schemas.Row]
	count      int64 // of the rows, for progress
	withTable  bool  // it is compared with the comparison table
}

// explain names the key, if err is that one of the rows' keys appears twice.
func (l *load) explain(err error) error {
	if twice, ok := errors.AsType[*comparer.DuplicateError](err); ok {
		return fault.Refused(`key %s appears twice; add a column to "key" or filter the source`, schemas.NewCodec(l.schema).KeyText(twice.Row.Value))
	}
	return err
}

// capture stores a run: all of it, or nothing.
func (t *table) capture(ctx context.Context, r *Result, j job) error {
	if earlier, err := t.findBatch(ctx, j.Batch); earlier != nil || err != nil {
		r.add(earlier)
		r.Repeated = earlier != nil
		return err
	}
	if _, err := t.sweep(ctx); err != nil {
		return err
	}
	m, l, err := t.startRun(ctx, j)
	if err != nil {
		return err
	}
	defer l.rows.Close()
	draft, guard := t.history.Begin(uuid.NewString()), t.newGuard(m, j.Allow)
	defer draft.Abort(ctx)
	if j.Baseline {
		err = l.explain(draft.Rebase(ctx, comparer.Unique(l.rows)))
	} else {
		err = t.compare(ctx, draft, l, guard)
	}
	if err != nil {
		return err
	}
	if m.Limits, err = t.readySinks(ctx, guard); err != nil {
		return err
	}
	changes, _ := t.schemaChanges(l.schema)
	stored, err := draft.Commit(ctx, *m)
	if r.add(stored); stored != nil && len(changes) > 0 {
		r.SchemaChanges = append(r.SchemaChanges, changes...)
		t.log.Info("the schema has changed", "run", stored.Number, "changes", strings.Join(changes, ", "))
	}
	return err
}

// startRun reads a job's rows, and describes the run that they are to become.
func (t *table) startRun(ctx context.Context, j job) (*state.Manifest, *load, error) {
	m, err := t.newManifest(j)
	if err != nil {
		return nil, nil, err
	}
	read := t.readSource
	if j.reverts > 0 {
		read = t.readSnapshot
	}
	l, err := read(ctx, j)
	if err != nil {
		return nil, nil, err
	}
	if m.Table, m.Origin, m.Source = l.schema, l.origin, l.definition; l.withTable {
		m.Base, m.Partial = state.FromTable, true
	}
	return &m, l, nil
}

// compare adds the differences between the draft's base and the load to the draft.
func (t *table) compare(ctx context.Context, draft *state.Draft, l *load, guard *guard) error {
	open := t.lastSnapshot
	if l.withTable {
		open = t.comparisonTable
	}
	base, err := open(ctx, draft, l.schema)
	if err != nil {
		return err
	}
	if err := guard.compare(ctx, base, l, func(c schemas.Change) error { return draft.Add(ctx, c) }); err != nil {
		return err
	}
	return guard.judge()
}

// newManifest settles what is known of a run before its rows are read.
func (t *table) newManifest(j job) (state.Manifest, error) {
	m := state.Manifest{Base: state.FromParent}
	m.Batch, m.Time = j.Batch, j.ChangeTime
	if m.Time.IsZero() {
		m.Time = time.Now()
	}
	m.Time = m.Time.UTC().Truncate(time.Millisecond)
	if last := t.history.Latest(); last != nil {
		if m.Number, m.Partial = last.Number, last.Partial; !m.Time.After(last.Time) {
			if t.dated() { // the file was new when it was listed
				return m, fault.Busy("another process has stored run %d meanwhile; try again", last.Number)
			} else if !j.ChangeTime.IsZero() {
				return m, fault.Config("the change time %s is not later than that of run %d, %s; give a later one",
					m.Time.Format(time.RFC3339Nano), last.Number, last.Time.Format(time.RFC3339Nano))
			}
			m.Time = last.Time.Add(time.Millisecond) // the clock has been put back
		}
	}
	if j.Baseline {
		m.Base, m.Partial = state.Baseline, true
		for _, s := range t.sinks {
			m.Number = max(m.Number, s.reached)
		}
	}
	m.Number++
	return m, nil
}

// findBatch looks for a batch among the last keep_runs runs. Dated files need no
// batch to be read once, and one batch may hold many of them.
func (t *table) findBatch(ctx context.Context, batch string) (*state.Manifest, error) {
	last := t.history.Latest()
	if batch == "" || last == nil || t.dated() {
		return nil, nil
	}
	recent, err := t.history.After(ctx, max(0, last.Number-int64(max(1, t.pipeline.config.KeepRuns))))
	for _, m := range recent {
		if m.Batch == batch {
			return m, nil
		}
	}
	return nil, err
}
