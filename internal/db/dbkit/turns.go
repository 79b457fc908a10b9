package dbkit

import (
	"context"
	"errors"
	"sync"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
)

// ViewLost is the error of a relation that finds its view's connection broken by another's read.
func ViewLost() error { return fault.Transient("%w; run again", source.ErrViewLost) }

// Turns lends the connection that holds a view to one of its relations at a time, and
// releases it as soon as the last of them is done.
type Turns struct {
	lent    Room
	release func()

	mu     sync.Mutex
	opened []bool
	left   int // the relations that are not done; 0 once the connection is released
}

// NewTurns is for a view of so many relations. It calls release once.
func NewTurns(relations int, release func()) *Turns {
	return &Turns{lent: NewRoom(1), release: sync.OnceFunc(release), opened: make([]bool, relations), left: relations}
}

// Source returns the i'th relation, which can be opened once. If from opens, its scan must call Done.
func (t *Turns) Source(i int, from source.Source) source.Source { return admitted{t, i, from} }

type admitted struct {
	turns *Turns
	index int
	from  source.Source
}

func (a admitted) Open(ctx context.Context, plan source.Planner) (*source.Scan, error) {
	if err := a.turns.admit(a.index); err != nil {
		return nil, err
	}
	scan, err := a.from.Open(ctx, plan)
	if err != nil {
		a.turns.Done()
	}
	return scan, err
}

func (t *Turns) admit(i int) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.opened[i] || t.left == 0 {
		return errors.New("a view's relation was opened twice, or after the view was closed")
	}
	t.opened[i] = true
	return nil
}

// Try takes the turn if it is free.
func (t *Turns) Try() bool { return t.lent.TryTake() }

// Wait takes the turn.
func (t *Turns) Wait(ctx context.Context) error { return t.lent.Take(ctx) }

// Pass ends a turn.
func (t *Turns) Pass() { t.lent.Free() }

// Last tells a relation that has begun whether all others are done.
func (t *Turns) Last() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.left == 1
}

// Done says that a relation has no more need of the view.
func (t *Turns) Done() {
	t.mu.Lock()
	t.left = max(t.left-1, 0)
	last := t.left == 0
	t.mu.Unlock()
	if last {
		t.release()
	}
}

// Close releases the connection, though some relations were never opened.
func (t *Turns) Close() {
	t.mu.Lock()
	t.left = 0
	t.mu.Unlock()
	t.release()
}
