package capture

import (
	"context"
	"errors"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/retry"
	"github.com/fulldelta/fulldelta/internal/source"
)

var errLagging = errors.New("the server is behind the last run's read")

// caughtUp is a source that does not open on a standby which has yet to reach the last read.
type caughtUp struct{ source.Source }

func (s caughtUp) Open(ctx context.Context, plan source.Planner) (*source.Scan, error) {
	scan, err := s.Source.Open(ctx, plan)
	if err != nil || scan.Behind == nil || !scan.Behind.Standby {
		return scan, err
	}
	scan.Close()
	return nil, fault.Transient("%w: it %s", errLagging, scan.Behind.Cause)
}

// outwaitLag reads strictly while the policy lasts, and then takes a standby as it is, since the guard needs the numbers.
func outwaitLag[T any](ctx context.Context, policy retry.Policy, read func(policy retry.Policy, strict bool) (T, error)) (T, error) {
	result, err := read(policy, true)
	if errors.Is(err, errLagging) && ctx.Err() == nil {
		// This read must not make the server's other tables wait in their turn.
		return read(retry.Policy{For: policy.For, Log: policy.Log}, false)
	}
	return result, err
}
