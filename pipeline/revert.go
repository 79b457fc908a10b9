package pipeline

import (
	"context"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// RevertOptions are the choices for one call of Revert.
type RevertOptions struct {
	Table string
	To    int64 // the run whose snapshot to go back to
	Allow Allow
}

// Revert undoes the runs after one: it does an ordinary run whose source is that
// run's snapshot. Every column is compared, and rows added since are deleted.
func (p *Pipeline) Revert(ctx context.Context, o RevertOptions) ([]Result, error) {
	if o.To < 1 {
		return nil, fault.Config("say which run to go back to, with --to")
	}
	return eachTable(ctx, p, []string{o.Table}, func(t *table, ctx context.Context, r *Result) error {
		return t.run(ctx, r, job{RunOptions: RunOptions{Allow: o.Allow}, reverts: o.To})
	})
}

// readSnapshot returns an earlier snapshot in the present schema.
func (t *table) readSnapshot(ctx context.Context, j job) (*load, error) {
	m, err := t.stored(ctx, j.reverts)
	if err != nil {
		return nil, err
	}
	last := t.history.Latest()
	if err := t.checkSinks(ctx, last.Table); err != nil {
		return nil, err
	}
	rows, err := t.snapshot(ctx, m)
	if err != nil {
		return nil, err
	}
	l := &load{schema: last.Table, origin: last.Origin, definition: last.Source, rows: converted(rows, m.Table, last.Table)}
	l.origin.Version = Version()
	return l, nil
}
