package progress

import (
	"context"
	"slices"
	"time"

	"github.com/fulldelta/fulldelta/internal/wait"
)

// logWaitsAfter is how long a wait lasts before it is logged.
const logWaitsAfter = time.Second

type waiting struct {
	sink, what string
	ended      time.Time // zero while it lasts
	logged     bool
}

// Watch returns a context whose waits the table shows and logs as those of a sink or, for "", as its own.
func (t *Tracker) Watch(ctx context.Context, sink string) context.Context {
	return wait.Watch(ctx, func(what string) (over func()) {
		w := &waiting{sink: sink, what: what}
		t.mu.Lock()
		defer t.mu.Unlock()
		log := t.log
		if sink != "" {
			log = log.With("sink", sink)
		}
		timer := time.AfterFunc(logWaitsAfter, func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			w.logged = true
			log.Info("waiting", "for", what)
		})
		if i := slices.IndexFunc(t.waits, func(old *waiting) bool { return old.sink == sink }); i >= 0 {
			if t.waits[i].what == what && t.waits[i].logged {
				w.logged = true // once is enough for a wait that is taken up again
				timer.Stop()
			}
			t.waits = slices.Delete(t.waits, i, i+1)
		}
		t.waits = append(t.waits, w)
		return func() {
			timer.Stop()
			t.mu.Lock()
			defer t.mu.Unlock()
			w.ended = time.Now()
		}
	})
}

// recentWait covers the try between two pauses, which can take as long as a connection's timeout.
const recentWait = 20 * time.Second

// LastWait returns what a sink is waiting for or has just been, or "".
func (t *Tracker) LastWait(sink string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range t.waits {
		if w.sink == sink && (w.ended.IsZero() || time.Since(w.ended) < recentWait) {
			return w.what
		}
	}
	return ""
}

// waiting returns the newest wait that still lasts.
func (t *Tracker) waiting() (sink, what string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range slices.Backward(t.waits) {
		if w.ended.IsZero() {
			return w.sink, w.what
		}
	}
	return "", ""
}
