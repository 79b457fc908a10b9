package archive

import (
	"context"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/stream"
	"github.com/fulldelta/fulldelta/pipeline/internal/rows"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// lineage says how to rebuild m's snapshot: from a retained one, by undoing runs, newest first.
func (a *Archive) lineage(ctx context.Context, m *state.Manifest) (from *state.Manifest, undo []*state.Manifest, err error) {
	from, undo, err = a.Lineage(ctx, m)
	for _, later := range undo {
		for _, d := range m.Table.Differences(later.Table) {
			if !d.Compatible() {
				return nil, nil, fault.Config("the snapshot of run %d is no longer stored, and cannot be rebuilt because by run %d %s; choose a later run", m.Number, later.Number, d)
			}
		}
	}
	return from, undo, err
}

// Snapshot returns the table as it was after run m.
func (a *Archive) Snapshot(ctx context.Context, m *state.Manifest) (rows.Stream, error) {
	from, undo, err := a.lineage(ctx, m)
	if err != nil {
		return nil, err
	} else if len(undo) == 0 {
		return a.History.Snapshot(ctx, from)
	}
	// Each key ends up with the before image of the oldest change that is undone.
	steps := []stream.Opener[schemas.Row]{func(ctx context.Context) (rows.Stream, error) { return a.History.Snapshot(ctx, from) }}
	for _, run := range undo {
		steps = append(steps, func(ctx context.Context) (rows.Stream, error) {
			changes, err := a.Changes(ctx, run)
			if err != nil {
				return nil, err
			}
			before := stream.Map(changes, func(c schemas.Change) (schemas.Row, error) { return schemas.Row{Key: c.Key, Value: c.Before}, nil })
			return rows.Converted(before, run.Table, from.Table), nil
		})
	}
	folded, err := a.Sorter.Fold(ctx, stream.Chain(steps...))
	if err != nil {
		return nil, err
	}
	return rows.Checked(rows.Converted(folded, from.Table, m.Table), &m.Run, func(int64) error {
		return fault.Damaged(`the change logs do not lead back to the snapshot of run %d; "producer verify" finds the damage`, m.Number)
	}), nil
}

// BaseOf returns the rows that a draft builds on: the last run's, in the draft's schema.
func (a *Archive) BaseOf(ctx context.Context, draft *state.Draft, schema *schemas.Table) (rows.Stream, error) {
	base, err := draft.Base(ctx)
	last := a.Schema()
	if err != nil || last == nil || last.Equal(schema) {
		return base, err
	}
	if err := draft.Rebase(ctx, rows.Converted(base, last, schema)); err != nil {
		return nil, err
	}
	return draft.Base(ctx)
}
