// Package progress keeps what one table is doing, for any goroutine to look at.
// It counts rows, and knows nothing of them.
package progress

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fulldelta/fulldelta/schemas"
)

// Moment is pipeline.Progress, which describes the fields.
type Moment struct {
	Table, Phase, Sink string
	Since              time.Time
	Rows, Total        int64
	Waiting            string
}

// Tracker holds a table's present phase.
type Tracker struct {
	table   string
	log     *slog.Logger
	current atomic.Pointer[Phase]

	mu    sync.Mutex
	waits []*waiting // the last of each sink
}

// Track starts a table in the phase that counts no rows.
func Track(table string, log *slog.Logger) *Tracker {
	t := &Tracker{table: table, log: log}
	t.Begin("work", "", 0)
	return t
}

// Now says what the table is doing.
func (t *Tracker) Now() Moment {
	p := t.current.Load()
	now := p.start
	now.Rows = p.Rows.Load()
	if sink, what := t.waiting(); what != "" {
		now.Sink, now.Waiting = sink, what
	}
	return now
}

// Phase is a stretch of work with rows to count.
type Phase struct {
	Rows    atomic.Int64
	start   Moment
	tracker *Tracker
}

// Begin puts a phase in the place of the table's last.
func (t *Tracker) Begin(name, sink string, total int64) *Phase {
	p := &Phase{start: Moment{Table: t.table, Phase: name, Sink: sink, Since: time.Now(), Total: total}, tracker: t}
	t.current.Store(p)
	return p
}

// End returns the table to the phase that counts no rows, unless another has begun.
func (p *Phase) End() {
	if p.tracker.current.Load() == p {
		p.tracker.Begin("work", "", 0)
	}
}

// Comparing makes a phase of sorted rows. It begins with the first that is
// asked for, since a comparison table may have to be read before.
func (t *Tracker) Comparing(rows schemas.Stream[schemas.Row], total int64) schemas.Stream[schemas.Row] {
	return &comparedRows{Stream: rows, tracker: t, total: total}
}

type comparedRows struct {
	schemas.Stream[schemas.Row]
	tracker *Tracker
	total   int64
	tally
}

// Next counts the row before, so as not to copy this one.
func (c *comparedRows) Next(ctx context.Context) (schemas.Row, bool, error) {
	if c.phase == nil {
		c.phase = c.tracker.Begin("compare", "", c.total)
	} else {
		c.count(true)
	}
	return c.Stream.Next(ctx)
}

func (c *comparedRows) Close() error {
	if c.phase != nil {
		c.count(false)
		c.phase.End()
		c.phase = nil
	}
	return c.Stream.Close()
}

// Meter counts a stream's values towards a phase.
func Meter[T any](p *Phase, s schemas.Stream[T]) schemas.Stream[T] {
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

// countEvery is how many rows a stream counts by itself before it tells the phase.
const countEvery = 256

// tally is one stream's share of a phase's rows.
type tally struct {
	phase  *Phase
	untold int64
	_      [96]byte // keeps parallel streams off each other's cache lines
}

func (t *tally) count(more bool) {
	if more {
		t.untold++
	}
	if !more || t.untold == countEvery {
		t.phase.Rows.Add(t.untold)
		t.untold = 0
	}
}
