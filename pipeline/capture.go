package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"

	"github.com/fulldelta/fulldelta/comparer"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/stream"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// job is a run's options, and the way it gets its rows.
type job struct {
	RunOptions
	read func(context.Context, job) (*load, error)
}

// load is a full load that has been read to its end and sorted.
type load struct {
	schema     *schemas.Table
	origin     schemas.Origin
	definition string // the fingerprint of the source's settings
	rules      comparer.Rules
	rows       schemas.Stream[schemas.Row]
	withTable  bool // it is compared with the comparison table
}

// capture stores a run: all of it, or nothing.
func (t *table) capture(ctx context.Context, r *Result, j job) error {
	if earlier, err := t.findBatch(ctx, j.Batch); earlier != nil || err != nil {
		r.stored(earlier)
		r.Repeated = earlier != nil
		return err
	}
	m, err := t.newManifest(j)
	if err != nil {
		return err
	}
	if _, err := t.history.Sweep(ctx); err != nil {
		return err
	}
	l, err := j.read(ctx, j)
	if err != nil {
		return err
	}
	defer l.rows.Close()
	m.Table, m.Origin, m.Source = l.schema, l.origin, l.definition

	draft := t.history.Begin(uuid.NewString())
	defer draft.Abort(ctx)
	guard := t.newGuard(&m, j.Allow)
	if j.Baseline {
		err = draft.Rebase(ctx, comparer.Unique(l.rows))
	} else {
		err = t.compare(ctx, draft, l, guard)
	}
	if err != nil {
		return duplicateKey(err, l.schema)
	}
	if m.Limits, err = t.readySinks(ctx, guard); err != nil {
		return err
	}
	stored, err := draft.Commit(ctx, m)
	r.stored(stored)
	return err
}

// compare adds the differences between the draft's base and the load to the draft.
func (t *table) compare(ctx context.Context, draft *state.Draft, l *load, guard *guard) error {
	open := t.lastSnapshot
	if l.withTable {
		open, guard.run.Base, guard.run.Partial = t.comparisonTable, state.FromTable, true
	}
	base, err := open(ctx, draft, l.schema)
	if err != nil {
		return err
	}
	rows := &stream.Counted[schemas.Row]{Stream: comparer.Unique(l.rows)}
	err = schemas.Each(ctx, comparer.Diff(base, rows, l.rules), func(c schemas.Change) error {
		if err := guard.see(c); err != nil {
			return err
		}
		return draft.Add(ctx, c)
	})
	if err != nil {
		return err
	}
	return guard.judge(draft.BaseRows(), rows.Count)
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
			if !j.ChangeTime.IsZero() {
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

// findBatch looks for a batch among the last keep_runs runs.
func (t *table) findBatch(ctx context.Context, batch string) (*state.Manifest, error) {
	last := t.history.Latest()
	if batch == "" || last == nil {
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

func duplicateKey(err error, schema *schemas.Table) error {
	if twice, ok := errors.AsType[*comparer.DuplicateError](err); ok {
		return fault.Refused(`key %s appears twice; add a column to "key" or filter the source`, schemas.NewCodec(schema).KeyText(twice.Row.Value))
	}
	return err
}
