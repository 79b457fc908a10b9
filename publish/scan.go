package publish

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/publish/internal/broker"
	"github.com/fulldelta/fulldelta/publish/internal/ledger"
	"github.com/fulldelta/fulldelta/schemas"
)

// runOf returns the run that a record's id names, or 0 if it has none of ours.
func runOf(r *broker.Record) int64 {
	number, _, _ := bytes.Cut(r.ID, []byte(":"))
	run, _ := strconv.ParseInt(string(number), 10, 64)
	return max(run, 0)
}

// edges returns the first offset and the end of each of the data topic's partitions.
func edges(ctx context.Context, t *Topic) (starts, ends []int64, err error) {
	data, err := t.brokers.Size(ctx, t.name)
	if err != nil {
		return nil, nil, err
	}
	starts, err = t.brokers.Offsets(ctx, t.name, data.Partitions, broker.Start)
	if err != nil {
		return nil, nil, err
	}
	ends, err = t.brokers.Offsets(ctx, t.name, data.Partitions, broker.End)
	return starts, ends, err
}

// checkMarked refuses events that came after the last marker's delivery: the markers
// are then an old copy, and their runs would be sent a second time.
func checkMarked(ctx context.Context, t *Topic, markers *ledger.Ledger, v standing) error {
	last := v.chain.Last()
	if last == nil {
		return nil
	}
	from := slices.Clone(last.Begin.Offsets)
	for p := range from {
		if last.End != nil {
			from[p] = last.End.Offsets[p]
		} else {
			from[p] = max(from[p], v.ends[p]-1) // the rest may be a whole table
		}
	}
	unmarked := refuseUnmarked(ctx, t, from, v.ends, last.Begin.Producer)
	if !errors.Is(unmarked, sink.ErrRepair) {
		return unmarked
	}
	// They may be those of a delivery that has begun since the markers were read.
	now, err := markers.Read(ctx)
	if err != nil || now.Last() != nil && now.Last().BeginAt != last.BeginAt {
		return err
	}
	return unmarked
}

// refuseUnmarked looks between the offsets for an event that another delivery than one's has sent. Each has a producer id.
func refuseUnmarked(ctx context.Context, t *Topic, from, to []int64, one broker.Producer) error {
	for p := range min(len(from), len(to)) {
		err := schemas.Each(ctx, t.brokers.Read(t.name, p, from[p], to[p]), func(r *broker.Record) error {
			if runOf(r) > 0 && r.Producer != one.ID && r.Producer != broker.Anonymous.ID {
				return unmarked(t.name, p, r)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func unmarked(topic string, partition int, r *broker.Record) error {
	return sink.NeedsRepair("topic %s has an event of run %d at offset %d of partition %d that its markers do not tell of", topic, runOf(r), r.Offset, partition)
}

// scanned is what a topic's records say of themselves.
type scanned struct {
	highest int64
	opaque  bool       // some have a schema that is not known
	keys    [][][]byte // a few of each partition's
}

const scannedKeys = 32

// scan reads all events, and gives each of their runs that one of a BEGIN's encodings which its records have.
func scan(ctx context.Context, t *Topic, begin *ledger.Begin, starts, ends []int64) (scanned, error) {
	found := scanned{keys: make([][][]byte, len(ends))}
	runs, err := newPlacer(begin)
	if err != nil {
		return found, err
	}
	for p := range ends {
		err := schemas.Each(ctx, t.brokers.Read(t.name, p, starts[p], ends[p]), func(r *broker.Record) error {
			run := runOf(r)
			found.highest = max(found.highest, run)
			if run == 0 || len(begin.Encodings) == 0 {
				return nil
			}
			if len(found.keys[p]) < scannedKeys {
				found.keys[p] = append(found.keys[p], bytes.Clone(r.Key))
			}
			if len(r.Value) > 0 && !runs.place(run, r.Value) {
				found.opaque = true
			}
			return nil
		})
		if err != nil {
			return found, err
		}
	}
	begin.Encodings = runs.encodings()
	return found, nil
}

// placer finds each run's encoding among the known ones. Their first runs are
// only a guess where the state has lost runs, as it has before a recovery.
type placer struct {
	known    []ledger.Encoding
	prefixes [][]byte      // of each one's values
	placed   map[int64]int // a run's, as an index of known
}

func newPlacer(begin *ledger.Begin) (*placer, error) {
	p := &placer{known: begin.Encodings, placed: map[int64]int{}}
	for i := range p.known {
		frames, err := newFraming(&p.known[i], begin.Format)
		if err != nil {
			return nil, err
		}
		p.prefixes = append(p.prefixes, frames.value)
	}
	return p, nil
}

// place reports whether a value has a known encoding, and the same as the rest of its run.
func (p *placer) place(run int64, value []byte) bool {
	if i, seen := p.placed[run]; seen {
		return bytes.HasPrefix(value, p.prefixes[i])
	}
	guess := len(p.known) - 1
	for guess > 0 && p.known[guess].From > run {
		guess--
	}
	for n := range p.known {
		if i := (guess + n) % len(p.known); bytes.HasPrefix(value, p.prefixes[i]) {
			p.placed[run] = i
			return true
		}
	}
	return false
}

// encodings returns the known ones, corrected by the runs that have been placed.
func (p *placer) encodings() (all []ledger.Encoding) {
	from := map[int64]int{}
	for i, e := range p.known {
		from[e.From] = i
	}
	maps.Copy(from, p.placed)
	for _, run := range slices.Sorted(maps.Keys(from)) {
		e := p.known[from[run]]
		e.From = run
		all = append(all, e)
	}
	return slices.CompactFunc(all, sameEncoding)
}

func sameEncoding(a, b ledger.Encoding) bool { return a.Table.Equal(b.Table) && a.ValueID == b.ValueID }

// partitions returns over how many the keys were spread, which is fewer than there are in a topic that has grown.
func (s scanned) partitions(all int) int {
	for n := all; n > 0; n-- {
		partition, fits := broker.Partitioner(n), true
		for p, keys := range s.keys {
			fits = fits && !slices.ContainsFunc(keys, func(key []byte) bool { return partition(key) != p })
		}
		if fits {
			return n
		}
	}
	return all
}
