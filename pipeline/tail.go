package pipeline

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/publish"
	"github.com/fulldelta/fulldelta/schemas"
)

// followEvery is how often a topic that is being followed is looked at.
const followEvery = 500 * time.Millisecond

// TailOptions are the choices for one call of Tail.
type TailOptions struct {
	Table  string
	From   int64 // the first run to read; 0 for all
	Follow bool  // go on until the context ends
}

// Tail reads a table's topic, and calls each for every record. Runs come in
// order, and so do the records of one key. It needs neither state nor source.
func (p *Pipeline) Tail(ctx context.Context, o TailOptions, each func(Event) error) error {
	return p.oneTable(ctx, o.Table, func(t *table) error {
		topic, err := t.outlets.Topic()
		if err != nil {
			return err
		}
		var closed int    // spans that have been read whole
		var read []int64  // offsets
		var first []int64 // the ends of the first span, by which new markers show
		for {
			spans, err := topic.Spans(ctx)
			if err != nil {
				return err
			}
			if len(spans) == 0 && !o.Follow {
				t.log.Warn("nothing has been published yet", "topic", t.Topic)
			}
			if len(spans) > 0 && spans[0].Closed {
				if first != nil && !slices.Equal(first, spans[0].Ends) {
					return fault.Busy("topic %s has got new markers from a repair; start again", t.Topic)
				}
				first = spans[0].Ends
			}
			for _, span := range spans[min(closed, len(spans)):] {
				if span.Run.Number >= o.From {
					err = schemas.Each(ctx, topic.Records([]publish.Span{span.From(read)}, true), func(r *publish.Record) error {
						if span.Gap && r.Run < o.From { // it may hold many runs
							return nil
						}
						e, err := recordEvent(r)
						if err != nil {
							return fmt.Errorf("offset %d of partition %d: %w", r.Offset, r.Partition, err)
						}
						e.ID, e.Replay, e.Place = string(r.ID), r.Replay, &Place{r.Partition, r.Offset}
						return each(e)
					})
				}
				if err != nil {
					return err
				}
				read = span.Ends
				if span.Closed {
					closed++
				}
			}
			if !o.Follow {
				return nil
			}
			if err := pause(ctx, followEvery); err != nil {
				return err
			}
		}
	})
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// recordEvent decodes a record's key and value, and looks at nothing else of it.
func recordEvent(r *publish.Record) (Event, error) {
	if len(r.Value) > 0 {
		return decodeEvent(r.Table, r.Codec, r.Value)
	}
	key, err := r.Codec.ReadKey(r.Key)
	if err != nil {
		return Event{}, err
	}
	return Event{Key: keyCells(r.Table, key), Tombstone: true}, nil
}
