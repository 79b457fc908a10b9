package pipeline

import (
	"context"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/pipeline/internal/capture"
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
	return eachTable(ctx, p, []string{o.Table}, func(ctx context.Context, t *table, r *Result) error {
		return p.run(ctx, t, r, capture.Job{Allow: capture.Allow(o.Allow), Reverts: o.To})
	})
}
