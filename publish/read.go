package publish

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/stream"
	"github.com/fulldelta/fulldelta/publish/internal/broker"
	"github.com/fulldelta/fulldelta/publish/internal/ledger"
	"github.com/fulldelta/fulldelta/schemas"
)

// Span is one delivery's place in the topic.
type Span struct {
	sink.Mode
	Run          schemas.Run // its last run; counts, rows and checksum only if Closed
	Position     sink.Mark   // the topic's once it is closed
	Closed       bool
	Starts, Ends []int64 // by partition; an open span ends where the topic does
	Source       sink.Source

	// Gap says that its records are not the changes since the run before, so that only a fold can make use of them.
	Gap bool

	since []int64 // the Ends of the span before
	until []int64 // the Starts of the span after, or the topic's ends
	begin *ledger.Begin
}

// Spans returns all deliveries in order, by the same rules as a writer follows.
func (t *Topic) Spans(ctx context.Context) ([]Span, error) {
	v, err := t.settled(ctx, t.whole)
	return v.spans(), err
}

// RecentSpans returns the last of Spans, at a cost that does not grow with their number, and says whether those are all.
func (t *Topic) RecentSpans(ctx context.Context) (spans []Span, all bool, err error) {
	v, err := t.settled(ctx, t.lately)
	if err != nil || v.chain.IsWhole() {
		return v.spans(), true, err
	}
	if slices.ContainsFunc(v.chain, func(e ledger.Entry) bool { return e.Begin.Repair }) { // any earlier one may make it a Gap
		spans, err = t.Spans(ctx)
		return spans, true, err
	}
	return v.spans()[1:], false, nil // the first lacks the ends of the one before
}

// settled is look, with ends that hold no record of a delivery after the chain's last.
func (t *Topic) settled(ctx context.Context, markers *ledger.Ledger) (standing, error) {
	v, err := t.look(ctx, markers)
	if err != nil || len(v.chain) == 0 {
		return standing{}, err
	}
	// The ends hold no later delivery's records if none had begun after they were read.
	later, err := markers.Read(ctx)
	if err != nil {
		return standing{}, err
	}
	if len(later) < len(v.chain) || later[0].BeginAt != v.chain[0].BeginAt { // a new chain has begun
		return t.settled(ctx, markers)
	}
	v.chain = later[:len(v.chain)]
	if len(later) > len(v.chain) {
		v.ends = later[len(v.chain)].Begin.Offsets
	}
	return v, nil
}

func (v standing) spans() []Span {
	if len(v.chain) == 0 {
		return nil
	}
	spans := make([]Span, len(v.chain))
	loose := false // since the last repair, there are records that belong to no run
	for i, e := range v.chain {
		b := e.Begin
		s := Span{Mode: b.Mode(), Starts: b.Offsets, since: b.Offsets, until: v.ends, begin: b, Source: b.Source,
			Run: schemas.Run{Number: b.Run, ID: b.ID, Batch: b.Batch, Time: b.Time, Origin: b.Origin, Table: b.Encoding(b.Run).Table, Group: b.Group}}
		if i > 0 {
			s.since, spans[i-1].until = spans[i-1].Ends, b.Offsets
		}
		if end := e.End; end != nil {
			s.Closed, s.Ends, s.Position = true, end.Offsets, end.Position
			s.Run.Number, s.Run.ID, s.Run.Counts, s.Run.Rows, s.Run.Checksum = end.Run, end.ID, end.Counts, end.Rows, end.Checksum
			s.Run.Group = end.Group
		} else {
			s.Ends = v.ends[:len(b.Offsets)]
		}
		s.Gap = b.Anew || b.Repair && loose && !s.Snapshot
		loose = loose && !b.Repair || e.End != nil && (e.End.NeedsRepair || e.End.Cut && e.End.Position.ID != e.End.ID)
		spans[i] = s
	}
	return spans
}

// From returns the span without the records before the given offsets.
func (s Span) From(offsets []int64) Span {
	s.since = slices.Clone(s.since)
	for p := range offsets {
		s.since[p] = max(s.since[p], offsets[p])
	}
	return s
}

// Record is an event or a tombstone. It is valid until the next one is read.
type Record struct {
	Partition  int
	Offset     int64
	ID         []byte
	Run        int64
	Replay     bool
	Table      *schemas.Table
	Codec      *schemas.EventCodec
	Key, Value []byte // Avro binary without framing; a tombstone has no Value

	keys   *schemas.Codec
	opaque bool // its markers are lost, and its value's schema with them
}

// Records reads consecutive spans, partition by partition, so each key's records
// come in order. A record that no delivery wrote is an error unless skipForeign.
func (t *Topic) Records(spans []Span, skipForeign bool) schemas.Stream[*Record] {
	return stream.Filter(t.records(spans, skipForeign), func(r *Record) bool { return !r.opaque })
}

func (t *Topic) records(spans []Span, skipForeign bool) schemas.Stream[*Record] {
	return &records{topic: t, spans: spans, skipForeign: skipForeign, partition: -1}
}

type records struct {
	topic       *Topic
	spans       []Span
	skipForeign bool

	partition int
	raw       schemas.Stream[*broker.Record]
	left      []Span // those that the partition has not passed
	frames    framer
	record    Record
}

func (r *records) Close() error { return nil }

func (r *records) Next(ctx context.Context) (*Record, bool, error) {
	for {
		if r.raw == nil {
			r.partition++
			if len(r.spans) == 0 || r.partition >= len(r.spans[0].Starts) {
				return nil, false, nil
			}
			from, to := r.spans[0].since[r.partition], r.spans[len(r.spans)-1].Ends[r.partition]
			r.raw, r.left = r.topic.brokers.Read(r.topic.name, r.partition, from, to), r.spans
		}
		raw, ok, err := r.raw.Next(ctx)
		if err != nil {
			return nil, false, err
		} else if !ok {
			r.raw = nil
			continue
		}
		ours, err := r.unframe(raw)
		if ours || err != nil {
			return &r.record, err == nil, err
		} else if !r.skipForeign && runOf(raw) > 0 && !r.left[0].begin.Anew {
			return nil, false, unmarked(r.topic.name, r.partition, raw)
		} else if !r.skipForeign {
			return nil, false, fault.Damaged("topic %s has a record that is not Fulldelta's at offset %d of partition %d; stop its writer, and pass over it with --skip-foreign",
				r.topic.name, raw.Offset, r.partition)
		}
		r.topic.log.Warn("passing over a record that is not Fulldelta's", "partition", r.partition, "offset", raw.Offset)
	}
}

// unframe fills r.record, if the delivery that covers raw's offset wrote it.
func (r *records) unframe(raw *broker.Record) (ours bool, err error) {
	for raw.Offset >= r.left[0].Ends[r.partition] {
		r.left = r.left[1:]
	}
	begin := r.left[0].begin
	run := runOf(raw)
	if run == 0 || !begin.Anew && (raw.Producer != begin.Producer.ID || run < begin.From || run > begin.Run) {
		return false, nil
	}
	e := begin.Encoding(run)
	if err := r.frames.use(e, begin.Format); err != nil {
		return false, err
	}
	key, keyFits := bytes.CutPrefix(raw.Key, r.frames.key)
	value, valueFits := bytes.CutPrefix(raw.Value, r.frames.value)
	r.record = Record{Partition: r.partition, Offset: raw.Offset, ID: raw.ID, Run: run, Replay: begin.Replay && !begin.Anew, Table: e.Table,
		Codec: r.frames.EventCodec, Key: key, Value: value, keys: r.frames.keys, opaque: !valueFits && len(value) > 0}
	return keyFits && (!r.record.opaque || begin.Anew), nil
}

// ErrIncomplete says that the topic no longer has all of a run's events.
var ErrIncomplete = errors.New("compaction or retention has removed some")

// Run returns a closed span as a run for another sink. Its changes come
// partition by partition, and end with ErrIncomplete if END counted more.
func (t *Topic) Run(span Span, skipForeign bool) sink.Run {
	flat := span.begin.Format == schemas.Flat
	return sink.Run{Run: span.Run, Source: span.Source, NoBefore: flat, Changes: func(context.Context) (schemas.Stream[schemas.Change], error) {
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
				return sink.NeedsRepair("topic %s has %d of the %d events of run %d: %w", t.name, found.Total(), span.Run.Total(), span.Run.Number, ErrIncomplete)
			}
			return nil
		}), nil
	}}
}
