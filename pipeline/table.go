package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fulldelta/fulldelta/comparer"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
	"github.com/fulldelta/fulldelta/state"
)

// table is one table for the length of one command.
type table struct {
	*config.Table
	pipeline *Pipeline
	log      *slog.Logger
	memory   int64 // its share
	started  time.Time
	phase    *atomic.Pointer[phase]

	alone   bool // a lock keeps other processes away
	history *state.History
	sinks   []*tableSink
}

// result is a pointer to a command's result for one table.
type result[R any] interface {
	*R
	finish(table string, o Outcome)
}

// eachTable does a job for the named tables, or for all, some at a time. One
// table's failure does not stop the others.
func eachTable[R any, P result[R]](ctx context.Context, p *Pipeline, names []string, job func(*table, context.Context, P) error) ([]R, error) {
	selected, err := p.config.Select(names)
	if err != nil {
		return nil, err
	}
	return eachTableThen(ctx, p, selected, job, func(*table, P) {})
}

// eachTableThen also passes on each table's result as soon as it is complete.
func eachTableThen[R any, P result[R]](ctx context.Context, p *Pipeline, selected []*config.Table, job func(*table, context.Context, P) error, then func(*table, P)) ([]R, error) {
	results, errs := make([]R, len(selected)), make(tableErrors, len(selected))
	var group errgroup.Group
	group.SetLimit(p.config.Parallel)
	for i, c := range selected {
		group.Go(func() error {
			t := p.newTable(c, min(p.config.Parallel, len(selected)))
			defer t.watch()()
			errs[i] = t.named(t.timed(ctx, func(ctx context.Context) error { return job(t, ctx, &results[i]) }))
			P(&results[i]).finish(c.Name, outcomeOf(errs[i]))
			then(t, &results[i])
			return nil
		})
	}
	_ = group.Wait()
	if errors.Join(errs...) == nil {
		return results, nil
	}
	return results, errs
}

// oneTable does a job for the named table.
func (p *Pipeline) oneTable(ctx context.Context, name string, job func(*table) error) error {
	selected, err := p.config.Select([]string{name})
	if err != nil {
		return err
	}
	t := p.newTable(selected[0], 1)
	defer t.watch()()
	if err = job(t); err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return t.named(err)
}

func (p *Pipeline) newTable(c *config.Table, atOnce int) *table {
	return &table{Table: c, pipeline: p, log: p.log.With("table", c.Name), memory: p.config.Memory / int64(atOnce),
		started: time.Now(), phase: new(atomic.Pointer[phase])}
}

func (t *table) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", t.Name, err)
}

// timed applies "timeout". When the context has ended, that is the cause,
// whatever error a driver made of it.
func (t *table) timed(ctx context.Context, job func(context.Context) error) (err error) {
	if limit := t.pipeline.config.Timeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fault.Transient(`stopped after %s, the limit set by "timeout"`, limit))
		defer cancel()
	}
	if err = ctx.Err(); err == nil {
		err = job(ctx)
	}
	switch {
	case err == nil || ctx.Err() == nil:
		return err
	case errors.Is(ctx.Err(), context.Canceled):
		return ctx.Err()
	}
	return context.Cause(ctx)
}

// readHistory reads the table's state, also to see what another process has added.
func (t *table) readHistory(ctx context.Context) error {
	place, err := t.pipeline.store()
	if err != nil {
		return err
	}
	history, err := state.Open(ctx, place, t.folder())
	if err == nil {
		t.history = history
	}
	return err
}

// hold takes the table's lock, where there are locks, and reads its state.
// Commits and deliveries are safe without one.
func (t *table) hold(ctx context.Context) (release func(), err error) {
	if release, err = t.lock(); err != nil {
		return nil, err
	}
	if err = t.readHistory(ctx); err != nil {
		release()
	}
	return release, err
}

func (t *table) lock() (release func(), err error) {
	place, err := t.pipeline.store()
	if err == nil {
		release, t.alone, err = place.Lock(t.folder())
	}
	return release, err
}

func (t *table) folder() string { return path.Join(t.pipeline.config.Name, t.Name) }

// sweep clears what killed runs have left, if the lock shows that they are dead.
// Otherwise it stays until the next run is stored.
func (t *table) sweep(ctx context.Context) (removed int, err error) {
	if !t.alone {
		return 0, nil
	}
	return t.history.Sweep(ctx)
}

// sorting gives a sort three eighths of the table's memory. Kafka's batches get one,
// and the rest is for parts, drivers and the collector.
func (t *table) sorting() comparer.Options {
	o := comparer.Options{Memory: t.memory * 3 / 8, TempDir: t.pipeline.config.TempDir}
	if t.CompareTo != nil {
		o.Memory /= 2 // two sorts are open at once
	}
	return o
}
