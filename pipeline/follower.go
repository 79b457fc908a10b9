package pipeline

import (
	"context"
	"errors"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/pipeline/internal/delivery"
	"github.com/fulldelta/fulldelta/schemas"
)

// follower is what Load keeps of a table from pass to pass.
type follower struct {
	loader  *delivery.Loader // nil before the first pass
	damaged bool             // so nothing that it remembers is to be trusted
	newest  schemas.Run
}

// followers are by table.
type followers map[string]*follower

func (all followers) loaders(tables []*table) (loaders []*delivery.Loader) {
	for _, t := range tables {
		loaders = append(loaders, all[t.Name].loader)
	}
	return loaders
}

// pass applies what the topics of a table, or of a group, have for their targets.
func (all followers) pass(ctx context.Context, u *unit, results []*Loaded, skipForeign bool) error {
	err := u.Each(ctx, func(_ context.Context, i int) error {
		results[i].Targets = []LoadedTarget{}
		return all[u.Names[i]].open(u.tables[i], skipForeign)
	})
	if err != nil {
		return err
	}
	_ = u.Each(ctx, func(passing context.Context, i int) error {
		f := all[u.Names[i]]
		f.loader.Pass(passing)
		u.tables[i].tangled = delivery.Tangled(f.loader.Targets)
		u.tables[i].lagging = func() error { return f.report(ctx, results[i]) }
		return nil
	})
	delivery.LoadJointsOf(all.loaders(u.tables)).Deliver(ctx)
	return nil
}

func (f *follower) open(t *table, skipForeign bool) (err error) {
	if f.loader == nil || f.damaged {
		f.loader, err = t.openLoader(skipForeign)
		if err != nil {
			return err
		}
		f.loader.Lazy = true
	}
	f.loader.Progress = t.progress // each pass is watched anew
	return nil
}

func (f *follower) report(ctx context.Context, r *Loaded) error {
	targets, err := f.loader.Report(ctx)
	r.Targets = []LoadedTarget{}
	for _, target := range targets {
		r.Targets = append(r.Targets, LoadedTarget(target))
	}
	f.newest, f.damaged = f.loader.Newest(), errors.Is(err, fault.ErrDamaged)
	return err
}
