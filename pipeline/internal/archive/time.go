package archive

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// ErrAhead marks the error of a table whose last change time lies in the future. A repair puts that back.
var ErrAhead = errors.New("the last change time lies in the future")

// Ahead reports whether a time is further in the future than any time zone explains.
func Ahead(t time.Time) bool { return time.Until(t) > 24*time.Hour }

// RepairTime returns the change time for a repair, which lets in the same times as the last true run did.
// published are the runs that the topic tells of, for those that were lost with an earlier state.
func (a *Archive) RepairTime(ctx context.Context, published ...schemas.Run) (time.Time, error) {
	if last := a.Latest(); !Ahead(last.Time) {
		return last.Time.Add(time.Millisecond), nil
	}
	runs, err := a.After(ctx, 0)
	if err != nil {
		return time.Time{}, err
	}
	var first *state.Manifest // the first of the runs in the future
	for _, m := range slices.Backward(runs) {
		if !Ahead(m.Time) {
			return m.Time.Add(time.Millisecond), nil
		}
		first = m
		if m.Base == state.Recovered {
			break // the runs before it are not all stored
		}
	}
	number := first.Number
	for _, run := range slices.Backward(published) {
		if run.Number != number-1 {
			continue
		} else if !Ahead(run.Time) {
			return run.Time.Add(time.Millisecond), nil
		}
		number--
	}
	if number == 1 && first.Base != state.Baseline {
		return time.UnixMilli(0).UTC(), nil // no true time has been seen, so all are new
	}
	// What had come by then is not known. A file is often that of the day before.
	dayBefore := first.Stored.Truncate(24*time.Hour).AddDate(0, 0, -1)
	return dayBefore.Add(-time.Millisecond), nil
}
