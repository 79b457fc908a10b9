package delivery

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/pipeline/internal/progress"
	"github.com/fulldelta/fulldelta/schemas"
)

// peekingSink reads each delivery twice, as a retry does, and calls peek after each.
type peekingSink struct {
	sink.Sink
	peek func()
}

func (s peekingSink) Deliver(ctx context.Context, d *sink.Delivery) error {
	for range 2 {
		for i := range d.Runs {
			if err := d.Each(ctx, &d.Runs[i], func(int64, schemas.Op, schemas.Change) error { return nil }); err != nil {
				return err
			}
		}
		s.peek()
	}
	return nil
}

func TestProgressOfADeliveryThatIsRetried(t *testing.T) {
	var d sink.Delivery
	for _, inserts := range []int{600, 400} {
		d.Runs = append(d.Runs, sink.Run{Run: schemas.Run{Counts: schemas.Counts{Inserts: int64(inserts)}},
			Changes: func(context.Context) (schemas.Stream[schemas.Change], error) { return &someInserts{inserts}, nil }})
	}
	tracker := progress.Track("t", nil)
	var seen []string
	peek := func() {
		at := tracker.Now()
		seen = append(seen, fmt.Sprintf("%s %s%s %d/%d", at.Table, at.Phase, at.Sink, at.Rows, at.Total))
	}
	err := (&Sink{Sink: peekingSink{peek: peek}, Name: ":s"}).Send(t.Context(), tracker, d)
	peek()
	if want := []string{"t deliver:s 1000/1000", "t deliver:s 1000/1000", "t work 0/0"}; err != nil || !slices.Equal(seen, want) {
		t.Errorf("saw %q and %v, want %q", seen, err, want)
	}
}

type someInserts struct{ left int }

func (s *someInserts) Close() error { return nil }

func (s *someInserts) Next(context.Context) (schemas.Change, bool, error) {
	s.left--
	return schemas.Change{After: []byte{1}}, s.left >= 0, nil
}
