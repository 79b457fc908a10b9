package publish

import (
	"bytes"
	"context"
	"errors"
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

// scan reads all events, and tries them against the encodings of a BEGIN.
func scan(ctx context.Context, t *Topic, begin *ledger.Begin, starts, ends []int64) (scanned, error) {
	found := scanned{keys: make([][][]byte, len(ends))}
	var frames framer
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
			fits, err := place(begin, &frames, run, r.Value)
			found.opaque = found.opaque || !fits
			return err
		})
		if err != nil {
			return found, err
		}
	}
	return found, nil
}

// place reports whether a value has its run's encoding, or the next. That then begins earlier
// than was known, as when the runs before a recovery are missing.
func place(begin *ledger.Begin, frames *framer, run int64, value []byte) (fits bool, err error) {
	if err := frames.use(begin.Encoding(run), begin.Format); err != nil || len(value) == 0 || bytes.HasPrefix(value, frames.value) {
		return true, err
	}
	i := slices.IndexFunc(begin.Encodings, func(e ledger.Encoding) bool { return e.From > run })
	if i < 1 {
		return false, nil
	}
	next, err := newFraming(&begin.Encodings[i], begin.Format)
	if err != nil || !bytes.HasPrefix(value, next.value) {
		return false, err
	}
	begin.Encodings[i].From = run
	if begin.Encodings[i-1].From == run {
		begin.Encodings, *frames = slices.Delete(begin.Encodings, i-1, i), framer{}
	}
	return true, nil
}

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
