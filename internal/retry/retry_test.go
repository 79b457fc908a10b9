package retry_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/retry"
)

// tries counts the calls of work that ends with each of errs in turn, and then always with the last.
func tries(ctx context.Context, p retry.Policy, errs ...error) (n int, err error) {
	err = p.Do(ctx, func() error {
		n++
		return errs[min(n, len(errs))-1]
	})
	return n, err
}

var down = fault.Transient("down")

func TestOnlyWhatCanPassIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, refused := retry.Policy{For: time.Minute}, fault.Refused("no")
		if n, err := tries(t.Context(), p, down, down, nil); n != 3 || err != nil {
			t.Errorf("%d tries, %v", n, err)
		}
		if n, err := tries(t.Context(), p, down, refused, nil); n != 2 || !errors.Is(err, refused) {
			t.Errorf("%d tries, %v", n, err)
		}
		start := time.Now()
		_, err := tries(t.Context(), p, down)
		if took := time.Since(start); !errors.Is(err, down) || took > time.Minute || took < 50*time.Second {
			t.Errorf("gave up after %s on the test's clock, with %v", took, err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := tries(ctx, p, down); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestASharedPolicyWaitsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := retry.Policy{For: time.Minute}.Shared()
		first, _ := tries(t.Context(), p, down)
		second, _ := tries(t.Context(), p, down)
		_, _ = tries(t.Context(), p, nil)
		afterSuccess, _ := tries(t.Context(), p, down, nil)
		if first < 10 || second != 1 || afterSuccess != 2 {
			t.Errorf("tries: %d, %d, %d", first, second, afterSuccess)
		}
	})
}
