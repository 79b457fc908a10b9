package pipeline

import (
	"context"
	"slices"

	"github.com/fulldelta/fulldelta/comparer"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/stream"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

type rowStream = schemas.Stream[schemas.Row]

// stored returns run n or, for 0, the newest.
func (t *table) stored(ctx context.Context, n int64) (*state.Manifest, error) {
	last := t.history.Latest()
	if last == nil {
		return nil, fault.Config(`no run is stored in %s; "producer run" makes the first`, t.pipeline.config.State)
	} else if n == 0 {
		return last, nil
	}
	m, err := t.history.Run(ctx, n)
	if m == nil && err == nil {
		err = fault.Config(`there is no run %d; the newest is %d, and "producer runs" lists the others`, n, last.Number)
	}
	return m, err
}

// lineage says how to rebuild m's snapshot: from a retained one, by undoing runs, newest first.
func (t *table) lineage(ctx context.Context, m *state.Manifest) (from *state.Manifest, undo []*state.Manifest, err error) {
	if from, undo, err = t.history.Lineage(ctx, m); err != nil {
		return nil, nil, err
	}
	for _, later := range undo {
		for _, d := range m.Table.Differences(later.Table) {
			if !d.Compatible() {
				return nil, nil, fault.Config("the snapshot of run %d is no longer stored, and cannot be rebuilt because by run %d %s; choose a later run", m.Number, later.Number, d)
			}
		}
	}
	return from, undo, nil
}

// snapshot returns the table as it was after run m.
func (t *table) snapshot(ctx context.Context, m *state.Manifest) (rowStream, error) {
	from, undo, err := t.lineage(ctx, m)
	if err != nil {
		return nil, err
	} else if len(undo) == 0 {
		return t.history.Snapshot(ctx, from)
	}
	// Each key ends up with the before image of the oldest change that is undone.
	var steps []stream.Opener[schemas.Row]
	for i, run := range slices.Concat([]*state.Manifest{from}, undo) {
		steps = append(steps, func(ctx context.Context) (rowStream, error) {
			if i == 0 {
				return t.history.Snapshot(ctx, run)
			}
			changes, err := t.history.Changes(ctx, run)
			if err != nil {
				return nil, err
			}
			before := stream.Map(changes, func(c schemas.Change) (schemas.Row, error) { return schemas.Row{Key: c.Key, Value: c.Before}, nil })
			return converted(before, run.Table, from.Table), nil
		})
	}
	sorted, err := comparer.Sort(ctx, []rowStream{stream.Chain(steps...)}, t.sorting())
	if err != nil {
		return nil, err
	}
	return checked(converted(comparer.Last(sorted), from.Table, m.Table), &m.Run, func(int64) error {
		return fault.Damaged(`the change logs do not lead back to the snapshot of run %d; "producer verify" finds the damage`, m.Number)
	}), nil
}

// checked ends with an error, made from their count, unless the rows are run's snapshot.
func checked(rows rowStream, run *schemas.Run, mismatch func(count int64) error) rowStream {
	var count int64
	var sum schemas.Checksum
	return stream.Watch(rows, func(r schemas.Row) {
		count++
		sum.Apply(schemas.Change{After: r.Value})
	}, func() error {
		if count != run.Rows || sum != run.Checksum {
			return mismatch(count)
		}
		return nil
	})
}

func asInserts(rows rowStream) schemas.Stream[schemas.Change] {
	return stream.Map(rows, func(r schemas.Row) (schemas.Change, error) { return schemas.Change{Key: r.Key, After: r.Value}, nil })
}

// converted returns rows in another schema. The key is the same in all of a table's schemas.
func converted(rows rowStream, from, to *schemas.Table) rowStream {
	if from.Equal(to) {
		return rows
	}
	convert := from.Converter(to)
	return stream.Map(rows, func(r schemas.Row) (schemas.Row, error) {
		if len(r.Value) == 0 {
			return r, nil
		}
		r, err := convert(r.Value)
		if err != nil {
			return r, fault.Refused(`a stored row does not fit the new schema: %w; keep the old type under "types", or give the column a new name with "rename"`, err)
		}
		return r, nil
	})
}

// lastSnapshot returns the rows that a draft builds on: the last run's, in the draft's schema.
func (t *table) lastSnapshot(ctx context.Context, draft *state.Draft, schema *schemas.Table) (rowStream, error) {
	rows, err := draft.Base(ctx)
	last := t.lastSchema()
	if err != nil || last == nil || last.Equal(schema) {
		return rows, err
	}
	if err := draft.Rebase(ctx, converted(rows, last, schema)); err != nil {
		return nil, err
	}
	return draft.Base(ctx)
}

// lastOfEachKey is the sort that folds a topic.
func (t *table) lastOfEachKey(ctx context.Context, rows rowStream) (rowStream, error) {
	sorted, err := comparer.Sort(ctx, []rowStream{rows}, t.sorting())
	if err != nil {
		return nil, err
	}
	return comparer.Last(sorted), nil
}
