package delivery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fulldelta/fulldelta/pipeline/internal/archive"
	"github.com/fulldelta/fulldelta/pipeline/internal/progress"
)

// Patience is how long a table waits for one sink. A zero sets no limit.
type Patience struct {
	Share  time.Duration // of "timeout", for each step before the commit
	Answer time.Duration // for a question, after which the sink counts as silent
}

func (p Patience) forQuestion() time.Duration {
	if p.Share > 0 {
		return min(p.Share, p.Answer)
	}
	return p.Answer
}

// within cuts a limit to the time that is left, less a little in which to say which sink has used it up.
func within(ctx context.Context, limit time.Duration) time.Duration {
	end, limited := ctx.Deadline()
	if !limited {
		return limit
	}
	left := time.Until(end)
	left = max(left-min(left/10, 5*time.Second), 1)
	return min(left, cmp.Or(limit, left))
}

// stall is how long a sink may take no row before the next one's turn begins beside it.
func (p Patience) stall() time.Duration {
	const usual = 2 * time.Second
	return min(usual, cmp.Or(p.Share/4, usual))
}

var errOutOfTime = errors.New("gave up")

// takeTurns does a step for each sink, and returns its errors. The sinks go in their order, so that none is ahead
// of the topic that lost state is recovered from, but one that stalls keeps no other waiting.
func takeTurns(ctx context.Context, sinks []*Sink, tracker *progress.Tracker, stall, limit time.Duration, step func(context.Context, int) error) []error {
	errs := make([]error, len(sinks))
	var all sync.WaitGroup
	for i, s := range sinks {
		done := make(chan struct{})
		all.Go(func() {
			defer close(done)
			ctx, limit := tracker.Watch(ctx, s.Name), within(ctx, limit)
			if limit > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeoutCause(ctx, limit, errOutOfTime)
				defer cancel()
			}
			errs[i] = step(ctx, i)
			if errs[i] != nil && errors.Is(context.Cause(ctx), errOutOfTime) {
				errs[i] = fmt.Errorf("%w after %s, waiting for %s", errOutOfTime, limit.Round(100*time.Millisecond), cmp.Or(tracker.LastWait(s.Name), "an answer"))
			}
		})
		s.await(done, stall)
	}
	all.Wait()
	return errs
}

// await returns once the sink's turn is done, or has stalled.
func (s *Sink) await(done <-chan struct{}, stall time.Duration) {
	for rows := s.rowsTaken(); ; rows = s.rowsTaken() {
		select {
		case <-done:
			return
		case <-time.After(stall):
		}
		if s.rowsTaken() == rows {
			return
		}
	}
}

func (s *Sink) rowsTaken() int64 {
	if phase := s.phase.Load(); phase != nil {
		return phase.Rows.Load()
	}
	return 0
}

// each does a step for those of the sinks that are up. One whose step fails is down from then on.
func (set *Set) each(ctx context.Context, sinks []*Sink, limit time.Duration, step func(context.Context, Sender, *Sink) error) {
	up := slices.DeleteFunc(slices.Clone(sinks), func(s *Sink) bool { return s.Down != nil })
	// Each has an archive of its own, since any may read the state again.
	own := slices.Repeat([]archive.Archive{*set.Archive}, len(up))
	errs := takeTurns(ctx, up, set.Progress, set.stall(), limit, func(ctx context.Context, i int) error {
		from := set.Sender
		from.Archive = &own[i]
		return step(ctx, from, up[i])
	})
	for i, s := range up {
		set.Archive.Adopt(&own[i])
		s.Down = set.Explain(s, errs[i])
	}
}
