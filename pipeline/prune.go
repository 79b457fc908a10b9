package pipeline

import (
	"context"

	"github.com/fulldelta/fulldelta/pipeline/internal/delivery"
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
	return eachTable(ctx, p, tables, func(ctx context.Context, t *table, r *Pruned) error {
		release, err := t.archive.Hold(ctx)
		if err != nil {
			return err
		}
		defer release()
		if err := t.locateSinks(ctx, false); err != nil {
			return err
		}
		for _, s := range t.sinks.Sinks {
			if s.Down != nil {
				t.log.Warn("keeping every run for a sink that cannot be asked", "cause", s.Down.Error())
			}
		}
		r.Removed, err = t.archive.Sweep(ctx)
		if err != nil {
			return err
		}
		pruned, err := t.archive.Prune(ctx, p.retention(t.sinks))
		r.Removed += pruned
		return err
	})
}

// retention keeps, beyond what the settings ask, whatever a sink may still need.
func (p *Pipeline) retention(sinks *delivery.Set) state.Retention {
	return state.Retention{Runs: p.config.KeepRuns, Snapshots: p.config.KeepSnapshots, NeededFrom: sinks.NeededFrom()}
}
