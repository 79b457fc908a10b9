package pipeline

import (
	"context"
	"errors"
	"strings"
	"time"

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
	schedule := t.reader.Schedule()
	jobs, err := schedule.Jobs(ctx, j)
	if err != nil {
		return errors.Join(err, t.sinks.CatchUp(ctx))
	}
	for _, next := range jobs {
		next.Allow = j.Allow
		if err := t.sinks.CatchUp(ctx); err != nil {
			return err
		}
		earlier, err := schedule.Done(ctx, next, p.config.KeepRuns)
		if earlier != nil {
			r.add(earlier)
			r.Repeated = true
		} else if err == nil {
			err = storeRun(ctx, t.reader, t.sinks, &next, r)
			j.Allow = next.Allow
		}
		if err != nil {
			return err
		}
	}
	if err := t.sinks.Deliver(ctx); err != nil {
		return err
	}
	_, err = t.archive.Prune(ctx, p.retention(t.sinks))
	return errors.Join(err, t.sinks.LeftBehind())
}

// storeRun captures one run, and adds it to the result. It uses up the approvals with a number, if it needs them.
func storeRun(ctx context.Context, from *capture.Reader, to capture.Sinks, j *capture.Job, r *Result) error {
	if _, err := from.Archive.Sweep(ctx); err != nil {
		return err
	}
	c, err := capture.Read(ctx, from, to, *j)
	if err != nil {
		return err
	}
	defer c.Close(ctx)
	if err := c.Prepare(ctx); err != nil {
		return err
	}
	stored, err := c.Commit(ctx)
	if err != nil {
		return err
	}
	r.add(stored)
	if c.Stopped {
		j.Allow.MaxDeletes, j.Allow.MaxUpdates = nil, nil
	}
	if len(c.SchemaChanges) > 0 {
		r.SchemaChanges = append(r.SchemaChanges, c.SchemaChanges...)
		from.Log.Info("the schema has changed", "run", stored.Number, "changes", strings.Join(c.SchemaChanges, ", "))
	}
	return nil
}
