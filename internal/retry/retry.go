// Package retry repeats work that failed for a reason that can pass. It does
// not know what the work is.
package retry

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/wait"
)

// Policy bounds the retries of one operation. The zero Policy tries once.
type Policy struct {
	For time.Duration // how long to keep trying, from the first failure
	Log *slog.Logger  // told of failures that outlast the quick first retries; may be nil

	gaveUp *atomic.Bool
}

// Shared returns the policy for all operations on one server. Once one of them
// has run out of time, the others get a single try until one succeeds, so a
// hundred tables do not each wait for the same dead server.
func (p Policy) Shared() Policy {
	p.gaveUp = new(atomic.Bool)
	return p
}

// Do calls try until it succeeds, fails with an error that is not
// fault.ErrTransient, or the policy's time is up.
func (p Policy) Do(ctx context.Context, try func() error) (err error) {
	if p.gaveUp != nil {
		defer func() {
			if ctx.Err() == nil {
				p.gaveUp.Store(errors.Is(err, fault.ErrTransient))
			}
		}()
	}
	// The clock starts at the first failure, so a long read is retried too.
	err = try()
	if !errors.Is(err, fault.ErrTransient) || p.For <= 0 || p.gaveUp != nil && p.gaveUp.Load() {
		return err
	}
	pauses := backoff.NewExponentialBackOff(backoff.WithInitialInterval(25*time.Millisecond),
		backoff.WithMultiplier(2), backoff.WithMaxInterval(3*time.Second), backoff.WithMaxElapsedTime(p.For))
	over := func() {}
	defer func() { over() }()
	return backoff.RetryNotify(func() error {
		over()
		if ctx.Err() != nil {
			return backoff.Permanent(ctx.Err())
		}
		err := try()
		if err != nil && !errors.Is(err, fault.ErrTransient) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(pauses, ctx), func(err error, pause time.Duration) {
		over = sync.OnceFunc(wait.For(ctx, "another try, after: "+err.Error()))
		if p.Log != nil && pause > time.Second {
			p.Log.Warn("trying again", "in", pause.Round(100*time.Millisecond), "cause", err.Error())
		}
	})
}

// Get is Do for work that has a result.
func Get[T any](ctx context.Context, p Policy, try func() (T, error)) (v T, err error) {
	err = p.Do(ctx, func() error {
		v, err = try()
		return err
	})
	return v, err
}
