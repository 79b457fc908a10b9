package ledger

import (
	"cmp"
	"context"
	"errors"

	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/publish/internal/broker"
	"github.com/fulldelta/fulldelta/schemas"
)

// Remains is what is left in a runs topic whose chain cannot be trusted.
type Remains struct {
	Begins []*Begin // in order, whether or not they won
	End    *End     // the last, or nil
	tip    int64    // its offset, or -1
	next   int64    // the topic's end
}

// Salvage reads all markers that the topic still has.
func (l *Ledger) Salvage(ctx context.Context) (Remains, error) {
	end, err := l.cluster.Offset(ctx, l.topic, 0, broker.End)
	if err != nil {
		return Remains{}, err
	}
	first, err := l.cluster.Offset(ctx, l.topic, 0, broker.Start)
	if err != nil {
		return Remains{}, err
	}
	left := Remains{tip: -1, next: end}
	err = schemas.Each(ctx, l.cluster.Read(l.topic, 0, first, end), func(r *broker.Record) error {
		begin, closing, err := parse(r.Value)
		if begin != nil && begin.restartsAt(r.Offset) {
			left.Begins, left.End = nil, nil
		}
		switch {
		case begin != nil:
			left.Begins = append(left.Begins, begin)
		case closing != nil:
			left.End, left.tip = closing, r.Offset
		case !errors.Is(err, errForeign):
			return err
		}
		return nil
	})
	return left, err
}

// Restart begins a new chain with one closed entry. It returns sink.ErrMoved if
// anything has been written since the remains were read.
func (l *Ledger) Restart(ctx context.Context, left Remains, b *Begin, e *End) error {
	b.Status, b.Version, b.Follows, b.Anew, b.At = "BEGIN", version, left.tip, true, left.next
	l.mu.Lock()
	l.started, l.next, l.follows, l.chain = true, left.next, left.tip, nil
	l.mu.Unlock()
	chain, err := l.append(ctx, b)
	if err != nil {
		return err
	} else if len(chain) == 0 || chain[0].BeginAt != b.At || chain[0].Begin.Producer != b.Producer {
		return sink.ErrMoved
	}
	return l.Close(ctx, chain[0], e)
}

// restartsAt reports whether b begins a new chain. One that has landed elsewhere than it meant to counts for nothing.
func (b *Begin) restartsAt(offset int64) bool { return b.Anew && b.At == offset }

// firstRestart finds where a chain begins in a topic that has lost its oldest markers.
func (l *Ledger) firstRestart(ctx context.Context, first, end int64) (int64, error) {
	markers := l.cluster.Read(l.topic, 0, first, end)
	defer markers.Close()
	for {
		r, ok, err := markers.Next(ctx)
		if !ok {
			return 0, cmp.Or(err, l.lost(0))
		}
		if begin, _, _ := parse(r.Value); begin != nil && begin.restartsAt(r.Offset) {
			return r.Offset, nil
		}
	}
}
