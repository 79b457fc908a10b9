package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// Allow lets a run through guards that would refuse it.
type Allow struct {
	Deletes bool // any number of them, an empty load, and deletes after an edit of the source
	Updates bool // any number of them

	// SchemaChange accepts a dropped column or another type, and new columns that "new_columns" would stop.
	SchemaChange bool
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

func (r *Result) add(m *state.Manifest) {
	if m != nil {
		r.Run, r.Rows, r.Counts = m.Number, m.Rows, r.Plus(m.Counts)
	}
}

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
	return eachTableThen(ctx, p, selected, func(t *table, ctx context.Context, r *Result) error {
		if err := t.requireSource(); err != nil {
			return err
		}
		return t.run(ctx, r, job{RunOptions: o})
	}, func(t *table, r *Result) { recorder.Record(t.runReport(ctx, r)) })
}

// run is the whole job for one table.
func (t *table) run(ctx context.Context, r *Result, j job) error {
	defer func(start time.Time) { r.Seconds = time.Since(start).Round(time.Millisecond).Seconds() }(time.Now())
	release, err := t.hold(ctx)
	if err != nil {
		return err
	}
	defer release()
	if err := t.locateSinks(ctx, j.Baseline); err != nil {
		return err
	}
	jobs, err := t.jobs(ctx, j)
	if err != nil {
		return errors.Join(err, t.deliver(ctx, beforeCapture))
	}
	for _, j := range jobs {
		if err := t.deliver(ctx, beforeCapture); err != nil {
			return err
		}
		if err := t.capture(ctx, r, j); err != nil {
			return err
		}
	}
	if err := t.deliver(ctx, afterCapture); err != nil {
		return err
	}
	_, err = t.prune(ctx)
	return errors.Join(err, t.sinksDown())
}
