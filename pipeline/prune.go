package pipeline

import (
	"context"

	"github.com/fulldelta/fulldelta/state"
)

// Pruned is what Prune did to one table.
type Pruned struct {
	Table   string `json:"table"`
	Removed int    `json:"removed"` // files
	Outcome
}

func (r *Pruned) finish(table string, o Outcome) { r.Table, r.Outcome = table, o }

// Prune applies retention to the named tables, or to all. Run does so too.
func (p *Pipeline) Prune(ctx context.Context, tables []string) ([]Pruned, error) {
	return eachTable(ctx, p, tables, func(t *table, ctx context.Context, r *Pruned) error {
		release, err := t.hold(ctx)
		if err != nil {
			return err
		}
		defer release()
		if err := t.locateSinks(ctx, false); err != nil {
			return err
		}
		for _, s := range t.sinks {
			if s.down != nil {
				t.log.Warn("keeping every run for a sink that cannot be asked", "cause", s.down.Error())
			}
		}
		swept, err := t.sweep(ctx)
		if err == nil {
			r.Removed, err = t.prune(ctx)
		}
		r.Removed += swept
		return err
	})
}

// prune keeps, beyond what the settings ask, whatever a sink may still need.
func (t *table) prune(ctx context.Context) (int, error) {
	c := t.pipeline.config
	keep := state.Retention{Runs: c.KeepRuns, Snapshots: c.KeepSnapshots}
	for _, s := range t.sinks {
		needed := s.at.Run + 1 // 1 for a sink that never answered
		if s.at.Open != nil {
			needed = min(needed, s.at.Open.From)
		}
		if keep.NeededFrom == 0 || needed < keep.NeededFrom {
			keep.NeededFrom = needed
		}
	}
	return t.history.Prune(ctx, keep)
}
