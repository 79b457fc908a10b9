package publish

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/publish/internal/broker"
	"github.com/fulldelta/fulldelta/publish/internal/ledger"
	"github.com/fulldelta/fulldelta/schemas"
)

// Survey is what a repair has found of a topic, whatever has become of its markers.
type Survey struct {
	Spans   []Span        // to fold
	At      sink.Position // as the markers have it
	Highest int64         // the newest run that a marker or a record names

	// Anew says that the markers cannot be trusted. Spans is then one that covers
	// every record, and Adopt makes that the first of new markers.
	Anew bool
	// Lost says that the topic is not what its consumers hold, so that it needs a snapshot.
	Lost bool

	topic *Topic
	left  ledger.Remains
}

// NewSurvey changes nothing. known is the stored runs, for the schemas of records whose
// markers are lost. With distrust, it takes even markers that seem sound for lost.
func NewSurvey(ctx context.Context, t *Topic, known []schemas.Run, distrust bool) (*Survey, error) {
	s := &Survey{topic: t}
	v, err := t.look(ctx, t.whole)
	if err == nil && !distrust {
		err = s.trust(ctx, v)
	}
	if errors.Is(err, sink.ErrRepair) || err == nil && distrust {
		err = s.salvage(ctx, known)
	}
	return s, err
}

// trust goes by the markers, unless they fail to tell of all records, or of records that are gone.
func (s *Survey) trust(ctx context.Context, v standing) error {
	t := s.topic
	starts, err := t.brokers.Offsets(ctx, t.name, len(v.ends), broker.Start)
	if err != nil {
		return err
	}
	var begins []*ledger.Begin
	for _, e := range v.chain {
		begins, s.Highest = append(begins, e.Begin), max(s.Highest, e.Begin.Run)
	}
	covered := v.ends
	if len(begins) > 0 {
		covered = begins[0].Offsets
	}
	if open := v.chain.Open(); open != nil && open.Begin.Anew || len(begins) > 0 && lostSince(begins, v.chain.Position().Mark, starts) {
		return sink.ErrRepair
	}
	if err := refuseUnmarked(ctx, t, starts, covered, broker.Anonymous); err != nil {
		return err
	}
	if err := checkMarked(ctx, t, t.whole, v); err != nil {
		return err
	}
	s.At = v.chain.Position()
	s.Spans, err = t.Spans(ctx)
	return err
}

// lostSince reports whether records are gone that no complete snapshot has made up for.
func lostSince(begins []*ledger.Begin, at sink.Mark, starts []int64) bool {
	needed, lost := make([]int64, len(starts)), false
	for i, b := range begins {
		if b.Lost {
			lost = true
		} else if snapshot := b.Mode().Snapshot && !b.Replay && b.Run <= at.Run; snapshot || b.Anew || i == 0 && b.Follows < 0 {
			copy(needed, b.Offsets)
			lost = false
		}
	}
	for p := range starts {
		lost = lost || starts[p] > needed[p]
	}
	return lost
}

// salvage describes all records as one span, from the markers that are left and the records themselves.
func (s *Survey) salvage(ctx context.Context, known []schemas.Run) error {
	t := s.topic
	*s = Survey{topic: t, Anew: true}
	runs, err := t.brokers.Size(ctx, t.name+runsSuffix)
	if err == nil && runs.Partitions > 0 {
		s.left, err = t.whole.Salvage(ctx)
	}
	if err != nil {
		return err
	}
	starts, ends, err := edges(ctx, t)
	if err != nil {
		return err
	}
	var at sink.Mark
	var reached []int64
	if end := s.left.End; end != nil {
		at, reached = end.Position, end.Offsets
	}
	s.Lost = lostSince(s.left.Begins, at, starts) || t.checkEnds(ends, reached) != nil
	begin := &ledger.Begin{Anew: true, From: 1, Format: t.cluster.options.Format, Tombstones: t.cluster.options.Tombstones}
	begin.Encodings, err = s.encodings(ctx, known)
	if err != nil {
		return err
	}
	found, err := scan(ctx, t, begin, starts, ends)
	if err != nil {
		return err
	}
	used := found.partitions(len(ends))
	if len(reached) > 0 && len(reached) <= len(ends) {
		used = len(reached)
	}
	s.Lost, s.Highest = s.Lost || found.opaque, found.highest
	for _, b := range s.left.Begins {
		s.Highest = max(s.Highest, b.Run)
	}
	begin.Run = max(found.highest, 1)
	begin.Encodings = slices.DeleteFunc(begin.Encodings, func(e ledger.Encoding) bool { return e.From > begin.Run })
	if len(begin.Encodings) == 0 { // no run is stored
		return nil
	}
	s.Spans = []Span{{Closed: true, Starts: starts[:used], Ends: ends[:used], since: starts[:used], until: ends, begin: begin,
		Run: schemas.Run{Number: begin.Run, Table: begin.Encoding(begin.Run).Table}}}
	return nil
}

// encodings lists the ways in which the topic's records may have been written, each with its first run.
func (s *Survey) encodings(ctx context.Context, known []schemas.Run) (all []ledger.Encoding, err error) {
	var chain ledger.Chain
	for _, b := range s.left.Begins {
		all, chain = append(all, b.Encodings...), ledger.Chain{{Begin: b}}
	}
	for i, run := range known {
		if i > 0 && run.Table.Equal(known[i-1].Table) {
			continue
		}
		e, err := s.topic.cluster.encoding(ctx, s.topic.name, chain, run.Table, true)
		if errors.Is(err, errIncompatible) || errors.Is(err, errUnregistered) { // so no record has that schema
			continue
		} else if err != nil {
			return nil, err
		}
		e.From = run.Number
		all = append(all, e)
	}
	slices.SortStableFunc(all, func(a, b ledger.Encoding) int { return cmp.Compare(a.From, b.From) })
	all = slices.CompactFunc(all, func(a, b ledger.Encoding) bool { return a.From == b.From })
	all = slices.CompactFunc(all, sameEncoding)
	if len(all) > 0 {
		all[0].From = 1
	}
	return all, nil
}

// Adopt writes new markers for the survey's span, and creates the topics if need be. held is the
// run whose snapshot the records add up to. With nil, the topic takes nothing until a repair is sent.
func (s *Survey) Adopt(ctx context.Context, held *sink.Run) error {
	t, span := s.topic, s.Spans[0]
	if err := t.checkTopics(ctx, true); err != nil {
		return err
	}
	if len(span.Ends) == 0 { // the data topic has just been created
		created, _, err := edges(ctx, t)
		if err != nil {
			return err
		}
		span.Starts, span.Ends = created, created
	}
	run := cmp.Or(held, &sink.Run{Run: span.Run})
	b, mode := *span.begin, sink.Mode{Replay: true}
	b.Head, b.Time, b.Origin, b.Source, b.Lost = ledger.NewHead(mode, &run.Run, span.Starts), run.Time, run.Origin, run.Source, s.Lost
	if err := s.describeSchemas(ctx, &b); err != nil {
		return err
	}
	end := &ledger.End{Head: ledger.NewHead(mode, &run.Run, span.Ends), NeedsRepair: held == nil}
	if held != nil {
		end.Position, end.Rows, end.Checksum = held.Mark(), held.Rows, held.Checksum
	}
	if err := t.whole.Restart(ctx, s.left, &b, end); err != nil {
		return err
	}
	t.forget()
	s.At = sink.Position{Mark: end.Position}
	return nil
}

// describeSchemas completes a BEGIN whose encodings were only looked up.
func (s *Survey) describeSchemas(ctx context.Context, b *ledger.Begin) (err error) {
	t, last := s.topic, b.Encoding(b.Run)
	if t.cluster.registry != nil && last.KeyID == 0 {
		from := last.From
		*last, err = t.cluster.encoding(ctx, t.name, nil, last.Table, false)
		if err != nil {
			return err
		}
		last.From = from
	}
	b.KeySchema, b.ValueSchema = last.Table.KeySchema().Text, last.Table.ValueSchema(b.Format).Text
	for i, e := range b.Encodings[:len(b.Encodings)-1] {
		b.Encodings[i].ValueSchema = e.Table.ValueSchema(b.Format).Text
	}
	b.Producer, err = t.brokers.NewProducer(ctx, t.name)
	return err
}

// Abandon closes the open delivery as it stands. The topic then takes nothing until a repair is sent.
func (s *Survey) Abandon(ctx context.Context) error {
	s.At.Open = nil
	return s.topic.cut(ctx, s.Spans[len(s.Spans)-1], nil, true)
}
