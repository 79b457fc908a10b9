package pipeline

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/pipeline/internal/archive"
	"github.com/fulldelta/fulldelta/pipeline/internal/capture"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
	"github.com/fulldelta/fulldelta/pipeline/internal/connect"
	"github.com/fulldelta/fulldelta/pipeline/internal/delivery"
	"github.com/fulldelta/fulldelta/pipeline/internal/progress"
	"github.com/fulldelta/fulldelta/pipeline/internal/rows"
)

// table is what the steps of a command are given, for one table.
type table struct {
	*config.Table
	log     *slog.Logger
	started time.Time

	archive  *archive.Archive
	reader   *capture.Reader
	outlets  connect.Outlets
	sinks    *delivery.Set // empty until they are opened
	progress *progress.Tracker
}

func (p *Pipeline) newTable(c *config.Table, atOnce int) *table {
	t := &table{Table: c, log: p.log.With("table", c.Name), started: time.Now(), progress: progress.Track(c.Name)}
	// A sort gets three eighths of the table's memory. Kafka's batches get one,
	// and the rest is for parts, drivers and the collector.
	memory := p.config.Memory / int64(atOnce)
	sorter := rows.Sorter{Memory: memory * 3 / 8, TempDir: p.config.TempDir}
	if c.CompareTo != nil {
		sorter.Memory /= 2 // two sorts are open at once
	}
	kafka := p.config.Kafka
	t.archive = &archive.Archive{Place: p.pool.Store, Where: p.config.State, Folder: path.Join(p.config.Name, c.Name), Sorter: sorter}
	t.reader = &capture.Reader{Table: c, Archive: t.archive, Database: p.pool.Database, Program: p.programSource, Progress: t.progress, Log: t.log,
		Name: p.config.Name, Version: Version(), LockWait: p.config.LockWait, ByFingerprint: kafka != nil && kafka.Registry == nil}
	t.outlets = connect.Outlets{Pool: p.pool, Table: c, Memory: memory, Log: t.log}
	t.sinks = &delivery.Set{Sender: delivery.Sender{Archive: t.archive, Progress: t.progress, Table: c.Name, HasTopic: kafka != nil}}
	return t
}

// locateSinks opens the sinks that runs go to, and asks each where it is.
func (t *table) locateSinks(ctx context.Context, baseline bool) (err error) {
	t.sinks.Sinks, err = t.outlets.Direct()
	if err != nil {
		return err
	}
	return t.sinks.Locate(ctx, baseline)
}

// result is a pointer to a command's result for one table.
type result[R any] interface {
	*R
	finish(table string, o Outcome)
}

// eachTable does a job for the named tables, or for all, some at a time. One
// table's failure does not stop the others.
func eachTable[R any, P result[R]](ctx context.Context, p *Pipeline, names []string, job func(context.Context, *table, P) error) ([]R, error) {
	selected, err := p.config.Select(names)
	if err != nil {
		return nil, err
	}
	return eachTableThen(ctx, p, selected, job, func(*table, P, error) {})
}

// eachTableThen also passes on each table's result as soon as it is complete.
func eachTableThen[R any, P result[R]](ctx context.Context, p *Pipeline, selected []*config.Table, job func(context.Context, *table, P) error, then func(*table, P, error)) ([]R, error) {
	results, errs := make([]R, len(selected)), make(tableErrors, len(selected))
	var group errgroup.Group
	group.SetLimit(p.config.Parallel)
	for i, c := range selected {
		group.Go(func() error {
			t := p.newTable(c, min(p.config.Parallel, len(selected)))
			defer p.watch(t.progress)()
			errs[i] = named(c.Name, timed(ctx, p.config.Timeout, func(ctx context.Context) error { return job(ctx, t, &results[i]) }))
			P(&results[i]).finish(c.Name, outcomeOf(errs[i]))
			then(t, &results[i], errs[i])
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
	defer p.watch(t.progress)()
	err = job(t)
	if err != nil && ctx.Err() != nil {
		err = ctx.Err()
	}
	return named(name, err)
}

// watch shows a table to Options.Progress until done is called.
func (p *Pipeline) watch(tracker *progress.Tracker) (done func()) {
	if p.progress == nil {
		return func() {}
	}
	return p.progress(func() Progress { return Progress(tracker.Now()) })
}

func named(table string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", table, err)
}

// timed applies "timeout". When the context has ended, that is the cause,
// whatever error a driver made of it.
func timed(ctx context.Context, limit time.Duration, job func(context.Context) error) error {
	if limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fault.Transient(`stopped after %s, the limit set by "timeout"`, limit))
		defer cancel()
	}
	err := ctx.Err()
	if err == nil {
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
