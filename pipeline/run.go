package pipeline

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/pipeline/internal/archive"
	"github.com/fulldelta/fulldelta/pipeline/internal/capture"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// Allow lets a run through guards that would refuse it.
type Allow struct {
	Deletes bool // any number of them, an empty load, and deletes after an edit of the source
	Updates bool // any number of them

	// SchemaChange accepts a dropped column or another type, and new columns that "new_columns" would stop.
	SchemaChange bool
	Future       bool // a change time that is more than a year ahead

	// MaxDeletes and MaxUpdates pass up to so many, and refuse more. Among
	// dated files they cover only the first that a guard would stop.
	MaxDeletes, MaxUpdates *int64
}

// RunOptions are the choices for one call of Run.
type RunOptions struct {
	Tables []string // empty for all
	Worker Worker   // takes its share of those
	Allow  Allow

	// Batch names the run. A table that has this batch already only finishes its delivery.
	Batch string

	// Baseline stores the table as it is, sends no events, and numbers the run past every sink.
	Baseline bool

	// ChangeTime must be later than the last run's. The zero time stands for the start of the read.
	ChangeTime time.Time
}

// Result is what a run did to one table. Of several dated files it has the last
// run's number and rows, and the changes of all.
type Result struct {
	Table string `json:"table"`
	Run   int64  `json:"run"` // 0 if none was stored
	Rows  int64  `json:"rows"`
	schemas.Counts
	Outcome
	Seconds  float64 `json:"seconds"`
	Repeated bool    `json:"repeated,omitempty"` // the batch had been stored before

	SchemaChanges []string `json:"schema_changes,omitempty"`
}

func (r *Result) finish(table string, o Outcome) { r.Table, r.Outcome = table, o }

func (r *Result) add(m *state.Manifest) { r.Run, r.Rows, r.Counts = m.Number, m.Rows, r.Plus(m.Counts) }

// Run captures each table and delivers it to every sink. It returns a result
// for each table, and an error if any of them failed.
func (p *Pipeline) Run(ctx context.Context, o RunOptions) ([]Result, error) {
	selected, err := p.config.Select(o.Tables)
	if err == nil {
		selected, err = o.Worker.share(selected)
	}
	if err != nil {
		return nil, err
	} else if len(selected) == 0 {
		p.log.Warn("this worker has nothing to do, as there are more workers than tables")
	}
	recorder := p.recorder("run")
	defer recorder.Close()
	return eachTableThen(ctx, p, selected, func(ctx context.Context, t *table, r *Result) error {
		if err := capture.RequireSource(t.Source); err != nil {
			return err
		}
		return p.run(ctx, t, r, capture.Job{Allow: capture.Allow(o.Allow), Batch: o.Batch, Baseline: o.Baseline, ChangeTime: o.ChangeTime})
	}, func(t *table, r *Result, _ error) { recorder.Record(runReport(ctx, t, r)) })
}

// run is the whole job for one table.
func (p *Pipeline) run(ctx context.Context, t *table, r *Result, j capture.Job) error {
	defer func() { r.Seconds = time.Since(t.started).Round(time.Millisecond).Seconds() }()
	release, err := t.archive.Hold(ctx)
	if err != nil {
		return err
	}
	defer release()
	if err := t.locateSinks(ctx, j.Baseline); err != nil {
		return err
	}
	captureErr := p.captureAll(ctx, t, r, j)
	if errors.Is(captureErr, archive.ErrAhead) {
		captureErr = fault.WithRemedy(captureErr, t.sinks.Command("repair"))
	}
	if captureErr != nil && r.Run == 0 {
		t.sinks.CatchUp(ctx)
		return errors.Join(captureErr, t.sinks.LeftBehind(false))
	}
	t.sinks.Deliver(ctx)
	_, err = t.archive.Prune(ctx, p.retention(t.sinks))
	return errors.Join(captureErr, err, t.sinks.LeftBehind(r.Run > 0))
}

// captureAll stores the runs that are due, each after what is pending has been delivered.
func (p *Pipeline) captureAll(ctx context.Context, t *table, r *Result, j capture.Job) error {
	schedule := t.reader.Schedule()
	jobs, err := schedule.Jobs(ctx, j)
	if err != nil {
		return err
	}
	for _, next := range jobs {
		t.sinks.CatchUp(ctx)
		earlier, err := schedule.Done(ctx, next, p.config.KeepRuns)
		if err != nil {
			return err
		} else if earlier != nil {
			r.add(earlier)
			r.Repeated = true
			continue
		}
		next.Allow = j.Allow
		usedUp, err := storeRun(ctx, t.reader, t.sinks, next, r)
		if err != nil {
			return err
		} else if usedUp {
			j.Allow.MaxDeletes, j.Allow.MaxUpdates = nil, nil
		}
	}
	return nil
}

// storeRun captures one run, and adds it to the result. It reports whether that took an approval of its numbers.
func storeRun(ctx context.Context, from *capture.Reader, to capture.Sinks, j capture.Job, r *Result) (approved bool, err error) {
	if _, err := from.Archive.Sweep(ctx); err != nil {
		return false, err
	}
	c, err := capture.Read(ctx, from, to, j)
	if err != nil {
		return false, err
	}
	defer c.Close(ctx)
	if err := c.Prepare(ctx); err != nil {
		return false, err
	}
	stored, err := c.Commit(ctx)
	if err != nil {
		return false, err
	}
	r.add(stored)
	if len(c.SchemaChanges) > 0 {
		r.SchemaChanges = append(r.SchemaChanges, c.SchemaChanges...)
		from.Log.Info("the schema has changed", "run", stored.Number, "changes", strings.Join(c.SchemaChanges, ", "))
	}
	return c.Stopped, nil
}
