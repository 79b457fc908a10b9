package pipeline

import (
	"cmp"
	"context"
	"slices"

	"github.com/fulldelta/fulldelta/internal/stream"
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
	return eachTable(ctx, p, o.Tables, func(t *table, ctx context.Context, plan *Plan) error {
		if err := t.requireSource(); err != nil {
			return err
		}
		if err := t.readHistory(ctx); err != nil {
			return err
		}
		if err := t.locateSinks(ctx, false); err != nil {
			return err
		}
		t.sinks = slices.DeleteFunc(t.sinks, func(s *tableSink) bool {
			if s.down != nil {
				t.log.Warn("planning without a sink that is down", "cause", s.down.Error())
			}
			return s.down != nil
		})
		jobs, err := t.jobs(ctx, job{RunOptions: RunOptions{Allow: o.Allow}})
		if err != nil || len(jobs) == 0 {
			return err
		}
		return t.plan(ctx, jobs[0], o.Samples, plan)
	})
}

func (t *table) plan(ctx context.Context, j job, samples int, plan *Plan) error {
	m, l, err := t.startRun(ctx, j)
	if err != nil {
		return err
	}
	defer l.rows.Close()
	base, err := t.planBase(ctx, l)
	if err != nil {
		return err
	}
	codec, err := schemas.NewEventCodec(l.schema, schemas.Envelope)
	if err != nil {
		return err
	}
	guard, columns, taken := t.newGuard(m, j.Allow), newColumnCounter(l.schema), map[schemas.Op]int{}
	err = guard.compare(ctx, base, l, func(c schemas.Change) error {
		op := c.Op()
		if op == schemas.Update {
			columns.see(c)
		}
		if taken[op] >= samples {
			return nil
		}
		taken[op]++
		e, err := decodeChange(codec, &m.Run, guard.Total(), op, c)
		plan.Samples = append(plan.Samples, e)
		return err
	})
	if err != nil {
		plan.Samples = nil
		return err
	}
	plan.Run, plan.Rows, plan.Counts, plan.Columns = m.Number, guard.had+guard.Inserts-guard.Deletes, guard.Counts, columns.list()
	plan.SchemaChanges, _ = t.schemaChanges(l.schema)
	return guard.judge()
}

// planBase returns the rows that a run would compare with, without a draft.
func (t *table) planBase(ctx context.Context, l *load) (rowStream, error) {
	last := t.history.Latest()
	if l.withTable {
		return t.comparisonRows(ctx, l.schema)
	} else if last == nil {
		return stream.Chain[schemas.Row](), nil
	}
	rows, err := t.history.Snapshot(ctx, last)
	return converted(rows, last.Table, l.schema), err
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
