package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/publish/internal/broker"
	"github.com/fulldelta/fulldelta/schemas"
)

// Entry is a delivery: a winning BEGIN and, once it is closed, its END.
type Entry struct {
	Begin          *Begin
	End            *End
	BeginAt, EndAt int64
}

// Chain is the deliveries in order. Only the last can be open.
type Chain []Entry

// Open returns the delivery that is not closed, or nil.
func (c Chain) Open() *Entry {
	if last := c.Last(); last != nil && last.End == nil {
		return last
	}
	return nil
}

// IsWhole reports whether no delivery comes before the chain's first.
func (c Chain) IsWhole() bool { return len(c) == 0 || c[0].Begin.Follows < 0 || c[0].Begin.Anew }

// Last returns the newest delivery, or nil.
func (c Chain) Last() *Entry {
	if len(c) == 0 {
		return nil
	}
	return &c[len(c)-1]
}

// Closed returns the chain without its open delivery.
func (c Chain) Closed() Chain {
	if c.Open() != nil {
		return c[:len(c)-1]
	}
	return c
}

// EndOf returns the END of one of the chain's deliveries, or nil while it is open.
// One that a new chain has left behind counts as cut.
func (c Chain) EndOf(e Entry) *End {
	if i := slices.IndexFunc(c, func(known Entry) bool { return known.BeginAt == e.BeginAt }); i >= 0 {
		return c[i].End
	}
	return &End{Cut: true}
}

// Tip returns the offset of the last END, or -1.
func (c Chain) Tip() int64 {
	if last := c.Closed().Last(); last != nil {
		return last.EndAt
	}
	return -1
}

// Position returns where the markers say that the topic is.
func (c Chain) Position() (p sink.Position) {
	if last := c.Closed().Last(); last != nil {
		p.Mark = last.End.Position
	}
	if open := c.Open(); open != nil {
		p.Open = &sink.Unfinished{Mode: open.Begin.Mode(), From: open.Begin.From, To: open.Begin.Mark}
	}
	return p
}

// Ledger follows one runs topic, which must exist. It is safe for concurrent use.
type Ledger struct {
	cluster *broker.Cluster
	topic   string
	reach   Reach
	log     *slog.Logger

	mu      sync.Mutex
	started bool
	next    int64 // the offset to read
	follows int64 // what the next BEGIN must name
	chain   Chain
}

// Reach is how far back a ledger reads.
type Reach int

// The reaches. All but Whole start at a recent delivery, so that their cost does not grow with the number of runs.
const (
	Whole    Reach = iota
	Recent         // in a topic that has all of its chain
	Expiring       // in a topic that may have lost the oldest markers
	Lately         // as Recent, but some deliveries further back
)

// latelyMarkers is how many markers Lately reads at least: two for each delivery.
const latelyMarkers = 32

// New returns a ledger.
func New(cluster *broker.Cluster, topic string, reach Reach, log *slog.Logger) *Ledger {
	return &Ledger{cluster: cluster, topic: topic, reach: reach, log: log, follows: -1}
}

// Read takes in the markers written since the last call, and returns the chain,
// which later calls leave unchanged.
func (l *Ledger) Read(ctx context.Context) (Chain, error) { return l.readTo(ctx, 0) }

// readTo is Read, for a topic known to have reached an offset.
func (l *Ledger) readTo(ctx context.Context, reached int64) (Chain, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	end, err := l.cluster.Offset(ctx, l.topic, 0, broker.End)
	if err != nil {
		return nil, err
	}
	end = max(end, reached)
	if (l.reach == Whole || l.reach == Lately) && end < l.next { // the topic has been made anew under a reader that follows it
		l.started, l.next, l.follows, l.chain = false, 0, -1, nil
	}
	if !l.started {
		if err := l.start(ctx, end); err != nil {
			return nil, err
		}
		l.started = true
	}
	l.chain = append(Chain(nil), l.chain...)
	err = schemas.Each(ctx, l.cluster.Read(l.topic, 0, l.next, end), func(r *broker.Record) error {
		if r.Offset != l.next {
			return l.lost(l.next)
		}
		return l.apply(r)
	})
	if err == nil && l.next < end {
		err = l.lost(l.next)
	}
	return l.chain, err
}

func (l *Ledger) lost(offset int64) error {
	return sink.NeedsRepair("topic %s has lost its marker at offset %d", l.topic, offset)
}

// start moves to the first marker to apply.
func (l *Ledger) start(ctx context.Context, end int64) error {
	first, err := l.cluster.Offset(ctx, l.topic, 0, broker.Start)
	if err != nil {
		return err
	}
	if l.reach == Expiring && first > 0 {
		found, err := l.seekLastEnd(ctx, first, end)
		if err != nil || found {
			return err
		}
	}
	if first > 0 {
		l.next, err = l.firstRestart(ctx, first, end)
	}
	if l.reach == Lately {
		end -= latelyMarkers
	}
	if err == nil && l.reach != Whole && end-l.next > firstWindow {
		_, err = l.seekLastEnd(ctx, l.next, end)
	}
	return err
}

// firstWindow is how many markers are first searched for an END.
const firstWindow = 8

// seekLastEnd moves to the BEGIN that the newest END names, if both lie between the offsets.
// Every END names a winning BEGIN, so the rules can be applied from there.
func (l *Ledger) seekLastEnd(ctx context.Context, first, end int64) (found bool, err error) {
	for window := int64(firstWindow); ; window *= 8 {
		from, follows := max(first, end-window), map[int64]int64{}
		err := schemas.Each(ctx, l.cluster.Read(l.topic, 0, from, end), func(r *broker.Record) error {
			if begin, closing, _ := parse(r.Value); begin != nil {
				follows[r.Offset] = begin.Follows
			} else if closing != nil {
				if tip, ok := follows[closing.Begin]; ok {
					l.next, l.follows, found = closing.Begin, tip, true
				}
			}
			return nil
		})
		if err != nil || found || from == first {
			return found, err
		}
	}
}

func (l *Ledger) apply(r *broker.Record) error {
	begin, end, err := parse(r.Value)
	switch open := l.chain.Open(); {
	case errors.Is(err, errForeign):
		l.log.Warn("ignoring a record that is not a marker; nothing else should write to this topic", "topic", l.topic, "offset", r.Offset)
	case err != nil:
		return err
	case begin != nil && begin.restartsAt(r.Offset):
		l.chain = nil
		l.share(begin)
		l.chain = Chain{{Begin: begin, BeginAt: r.Offset}}
	case begin != nil && !begin.Anew && open == nil && begin.Follows == l.follows && l.fits(begin.Head):
		l.share(begin)
		l.chain = append(l.chain, Entry{Begin: begin, BeginAt: r.Offset})
	case end != nil && open != nil && end.Begin == open.BeginAt && l.fits(end.Head):
		open.End, open.EndAt, l.follows = end, r.Offset, r.Offset
	}
	l.next++
	return nil
}

// fits reports whether a marker keeps the first delivery's partition count.
func (l *Ledger) fits(h Head) bool {
	return len(l.chain) == 0 || len(h.Offsets) == len(l.chain[0].Begin.Offsets)
}

// share keeps a long chain small: it holds each schema once.
func (l *Ledger) share(b *Begin) {
	b.KeySchema, b.ValueSchema = "", ""
	for i := range b.Encodings {
		b.Encodings[i].ValueSchema = ""
	}
	if last := l.chain.Last(); last != nil {
		known := last.Begin.Encoding(last.Begin.Run).Table
		for i := range b.Encodings {
			if b.Encodings[i].Table.Equal(known) {
				b.Encodings[i].Table = known
			}
		}
	}
}

// Claim appends b after the chain's last END. It returns the delivery if b won,
// which another process may have closed already, and otherwise sink.ErrMoved.
func (l *Ledger) Claim(ctx context.Context, chain Chain, b *Begin) (Entry, error) {
	b.Status, b.Version, b.Follows = "BEGIN", version, chain.Tip()
	chain, err := l.append(ctx, b)
	if err != nil {
		return Entry{}, err
	}
	for _, e := range chain {
		if e.Begin.Follows == b.Follows && e.Begin.Producer == b.Producer {
			return e, nil
		}
	}
	return Entry{}, sink.ErrMoved
}

// Close appends the END of an open delivery.
func (l *Ledger) Close(ctx context.Context, open Entry, e *End) error {
	e.Status, e.Version, e.Begin = "END", version, open.BeginAt
	_, err := l.append(ctx, e)
	return err
}

func (l *Ledger) append(ctx context.Context, marker any) (Chain, error) {
	value, err := json.Marshal(marker)
	if err != nil {
		return nil, err
	} else if tooLarge(value) {
		return nil, fault.Config("the marker for topic %s holds too many columns and schemas to be read back; replay fewer runs at once", l.topic)
	}
	var batch broker.Batch
	batch.Add(nil, value, nil)
	l.mu.Lock()
	least := l.next
	l.mu.Unlock()
	var offset int64
	err = l.cluster.Retry.Do(ctx, func() (err error) {
		offset, err = l.cluster.Produce(ctx, l.topic, 0, &batch, 0, broker.Anonymous, -1)
		return err
	})
	if err != nil {
		return nil, err
	} else if offset < least {
		return nil, l.lost(offset)
	}
	return l.readTo(ctx, offset+1)
}
