package pipeline

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/pipeline/internal/archive"
	"github.com/fulldelta/fulldelta/pipeline/internal/capture"
	"github.com/fulldelta/fulldelta/schemas"
)

// PlanOptions are the choices for one call of Plan.
type PlanOptions struct {
	Tables  []string // empty for all
	Allow   Allow
	Samples int // how many changes of each kind to return
}

// Plan is what a run would do to one table. If a guard would refuse it for its
// numbers, they are there too.
type Plan struct {
	Table string `json:"table"`
	Run   int64  `json:"run"` // the number that it would get; 0 if it was not read to its end
	Rows  int64  `json:"rows"`
	schemas.Counts
	Outcome
	SchemaChanges []string        `json:"schema_changes,omitempty"`
	Columns       []ColumnUpdates `json:"columns,omitempty"` // those that updates change, the most often first
	Samples       []Event         `json:"samples,omitempty"`
}

func (p *Plan) finish(table string, o Outcome) { p.Table, p.Outcome = table, o }

// ColumnUpdates says in how many updates a column changes.
type ColumnUpdates struct {
	Column  string `json:"column"`
	Updates int64  `json:"updates"`
}

// Plan reads and compares each table as Run would, but stores and sends nothing.
func (p *Pipeline) Plan(ctx context.Context, o PlanOptions) ([]Plan, error) {
	return eachTable(ctx, p, o.Tables, func(ctx context.Context, t *table, plan *Plan) error {
		if err := capture.RequireSource(t.Source); err != nil {
			return err
		}
		if err := t.archive.Read(ctx); err != nil {
			return err
		}
		if err := t.locateSinks(ctx, false); err != nil {
			return err
		}
		t.sinks.DoWithoutPassing()
		err := plan.read(ctx, t.reader, t.sinks, o)
		if errors.Is(err, archive.ErrAhead) {
			err = fault.WithRemedy(err, t.sinks.Command("repair"))
		}
		t.sinks.DoWithoutPassing()
		return errors.Join(err, t.sinks.LeftBehind(false))
	})
}

func (p *Plan) read(ctx context.Context, from *capture.Reader, to capture.Sinks, o PlanOptions) error {
	jobs, err := from.Schedule().Jobs(ctx, capture.Job{Allow: capture.Allow(o.Allow)})
	if err != nil || len(jobs) == 0 {
		return err
	}
	c, err := capture.Read(ctx, from, to, jobs[0])
	if err != nil {
		return err
	}
	defer c.Close(ctx)
	return p.fill(ctx, c, o.Samples)
}

func (p *Plan) fill(ctx context.Context, c *capture.Capture, samplesOfEach int) error {
	m := &c.Manifest
	codec, err := schemas.NewEventCodec(m.Table, schemas.Envelope)
	if err != nil {
		return err
	}
	var samples []Event
	columns, taken := newColumnCounter(m.Table), map[schemas.Op]int{}
	err = c.Preview(ctx, func(seq int64, change schemas.Change) error {
		op := change.Op()
		if op == schemas.Update {
			columns.see(change)
		}
		if taken[op] >= samplesOfEach {
			return nil
		}
		taken[op]++
		e, err := decodeChange(codec, &m.Run, seq, op, change)
		samples = append(samples, e)
		return err
	})
	if err != nil {
		return err
	}
	p.Run, p.Rows, p.Counts = m.Number, m.Rows, m.Counts
	p.SchemaChanges, p.Columns, p.Samples = c.SchemaChanges, columns.list(), samples
	return c.Judge()
}

// columnCounter counts the updates that change each column.
type columnCounter struct {
	differing func(a, b []byte) []int
	counts    []ColumnUpdates
}

func newColumnCounter(schema *schemas.Table) *columnCounter {
	c := &columnCounter{differing: schema.Differ()}
	for _, column := range schema.Columns {
		c.counts = append(c.counts, ColumnUpdates{Column: column.Name})
	}
	return c
}

func (c *columnCounter) see(change schemas.Change) {
	for _, i := range c.differing(change.Before, change.After) {
		c.counts[i].Updates++
	}
}

func (c *columnCounter) list() []ColumnUpdates {
	list := slices.DeleteFunc(c.counts, func(u ColumnUpdates) bool { return u.Updates == 0 })
	slices.SortStableFunc(list, func(a, b ColumnUpdates) int { return cmp.Compare(b.Updates, a.Updates) })
	return list
}
