package dbkit

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/fulldelta/fulldelta/internal/wait"
)

// LockWaits tells wait.For what a session is seen to wait for. One goroutine calls See and End, and any GaveUp.
type LockWaits struct {
	current string
	over    func() // nil between waits

	mu   sync.Mutex
	last string // the latest wait that was seen
}

// See takes what the session waits for now, or "" for nothing.
func (w *LockWaits) See(ctx context.Context, what string) {
	if what == w.current {
		return
	}
	w.End()
	if what == "" {
		return
	}
	w.mu.Lock()
	w.last = what
	w.mu.Unlock()
	w.current, w.over = what, wait.For(ctx, what)
}

// End ends the wait that has been reported, if any.
func (w *LockWaits) End() {
	if w.over != nil {
		w.over()
	}
	w.current, w.over = "", nil
}

// GaveUp returns the message for a wait that has reached its limit. It names the lock and its holder, if they were seen.
func (w *LockWaits) GaveUp(limit time.Duration) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return fmt.Sprintf(`gave up after %s of waiting for %s; run again once it is free, or raise "lock_wait"`, limit, cmp.Or(w.last, "a lock"))
}

// Pause waits between two looks at a session, and reports false if ctx ends first.
func Pause(ctx context.Context, d time.Duration) (goOn bool) {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
