package publish

import (
	"context"
	"errors"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/stream"
	"github.com/fulldelta/fulldelta/schemas"
)

// ErrIncomplete says that the topic no longer has all of a run's events.
var ErrIncomplete = errors.New("compaction or retention has removed some")

// Run returns a closed span as a run for another sink. Its changes come
// partition by partition, and end with ErrIncomplete if END counted more.
func (t *Topic) Run(span Span, skipForeign bool) sink.Run {
	flat := span.begin.Format == schemas.Flat
	return sink.Run{Run: span.Run, NoBefore: flat, Changes: func(context.Context) (schemas.Stream[schemas.Change], error) {
		events := stream.Filter(t.Records([]Span{span}, skipForeign), func(r *Record) bool { return len(r.Value) > 0 })
		changes := stream.Map(events, func(r *Record) (schemas.Change, error) {
			op, c, err := r.change()
			if flat && op == schemas.Update {
				c.Before = c.After
			}
			return c, err
		})
		var found schemas.Counts
		return stream.Watch(changes, func(c schemas.Change) { found.Add(c.Op()) }, func() error {
			if found != span.Run.Counts {
				return fault.Damaged("topic %s has %d of the %d events of run %d: %w", t.name, found.Total(), span.Run.Total(), span.Run.Number, ErrIncomplete)
			}
			return nil
		}), nil
	}}
}
