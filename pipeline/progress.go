package pipeline

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/schemas"
)

// Progress is what a table is doing at one moment.
type Progress struct {
	Table string
	Phase string    // read, compare or deliver; work for all that counts no rows
	Sink  string    // of a delivery
	Since time.Time // the start of the phase
	Rows  int64     // so far in the phase
	Total int64     // an estimate, which Rows may pass; 0 if there is none
}

// countEvery is how many rows a stream counts by itself before it tells the phase.
const countEvery = 256

type phase struct {
	Progress
	rows    atomic.Int64
	current *atomic.Pointer[phase] // its table's
}

// watch shows the table to Options.Progress until done is called.
func (t *table) watch() (done func()) {
	if t.pipeline.progress == nil {
		return func() {}
	}
	t.begin("work", "", 0)
	return t.pipeline.progress(func() Progress {
		p := t.phase.Load()
		now := p.Progress
		now.Rows = p.rows.Load()
		return now
	})
}

// begin puts a phase in the place of the table's last.
func (t *table) begin(name, sink string, total int64) *phase {
	p := &phase{Progress: Progress{Table: t.Name, Phase: name, Sink: sink, Since: time.Now(), Total: total}, current: t.phase}
	t.phase.Store(p)
	return p
}

func (p *phase) end() {
	p.current.Store(&phase{Progress: Progress{Table: p.Table, Phase: "work", Since: time.Now()}})
}

// reading begins the read of a source. Without an estimate, it expects as many rows as last time.
func (t *table) reading(streams []rowStream, estimate int64) ([]rowStream, *phase) {
	if estimate <= 0 && t.history != nil && t.history.Latest() != nil {
		estimate = t.history.Latest().Rows
	}
	p := t.begin("read", "", estimate)
	streams = slices.Clone(streams)
	for i, s := range streams {
		streams[i] = metered(p, s)
	}
	return streams, p
}

// comparing makes a phase of a load's rows. It begins with the first that is
// asked for, since a comparison table may have to be read before.
func (t *table) comparing(rows rowStream, total int64) rowStream {
	return &comparedRows{rowStream: rows, table: t, total: total}
}

type comparedRows struct {
	rowStream
	table *table
	total int64
	tally
}

// Next counts the row before, so as not to copy this one.
func (c *comparedRows) Next(ctx context.Context) (schemas.Row, bool, error) {
	if c.phase == nil {
		c.phase = c.table.begin("compare", "", c.total)
	} else {
		c.count(true)
	}
	return c.rowStream.Next(ctx)
}

func (c *comparedRows) Close() error {
	if c.phase != nil {
		c.count(false)
		c.phase.end()
		c.phase = nil
	}
	return c.rowStream.Close()
}

// send is Deliver as a phase.
func (t *table) send(ctx context.Context, s *tableSink, d sink.Delivery) error {
	before := make([]int64, len(d.Runs)+1) // the events ahead of each run
	for i, run := range d.Runs {
		if before[i+1] = before[i]; d.Snapshot {
			before[i+1] += run.Rows
		} else if !d.Silent {
			before[i+1] += run.Total()
		}
	}
	p := t.begin("deliver", s.name, before[len(d.Runs)])
	defer p.end()
	d.Runs = slices.Clone(d.Runs)
	for i, run := range d.Runs {
		d.Runs[i].Changes = func(ctx context.Context) (schemas.Stream[schemas.Change], error) {
			changes, err := run.Changes(ctx)
			if err != nil {
				return nil, err
			}
			p.rows.Store(before[i]) // a sink that retries reads the run again
			return metered(p, changes), nil
		}
	}
	return s.Deliver(ctx, &d)
}

// metered counts a stream's values towards a phase.
func metered[T any](p *phase, s schemas.Stream[T]) schemas.Stream[T] {
	return &meter[T]{Stream: s, tally: tally{phase: p}}
}

type meter[T any] struct {
	schemas.Stream[T]
	tally
}

func (m *meter[T]) Next(ctx context.Context) (v T, ok bool, err error) {
	v, ok, err = m.Stream.Next(ctx)
	m.count(ok)
	return v, ok, err
}

// tally is one stream's share of a phase's rows.
type tally struct {
	phase  *phase
	untold int64
	_      [96]byte // keeps parallel streams off each other's cache lines
}

func (t *tally) count(more bool) {
	if more {
		t.untold++
	}
	if !more || t.untold == countEvery {
		t.phase.rows.Add(t.untold)
		t.untold = 0
	}
}
