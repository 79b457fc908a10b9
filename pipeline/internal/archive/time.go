package archive

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fulldelta/fulldelta/state"
)

// ErrAhead marks the error of a table whose last change time lies in the future. A repair puts that back.
var ErrAhead = errors.New("the last change time lies in the future")

// Ahead reports whether a time is further in the future than any time zone explains.
func Ahead(t time.Time) bool { return time.Until(t) > 24*time.Hour }

// RepairTime returns the change time for a repair, which keeps out no time that the last true run would let in.
func (a *Archive) RepairTime(ctx context.Context) (time.Time, error) {
	if last := a.Latest(); !Ahead(last.Time) {
		return last.Time.Add(time.Millisecond), nil
	}
	runs, err := a.After(ctx, 0)
	for _, m := range slices.Backward(runs) {
		if !Ahead(m.Time) {
			return m.Time.Add(time.Millisecond), nil
		} else if m.Base == state.Recovered {
			break // the runs before it are not all known
		}
	}
	yesterday := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, -1)
	return yesterday.Add(-time.Millisecond), err
}
