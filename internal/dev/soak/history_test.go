//go:build unix

package soak

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"strconv"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
)

// change is what an event says. A tombstone's is zero.
type change struct {
	run, seq          int64
	op, before, after string
}

// record is one of the data topic, small enough to hold a million.
type record struct {
	change
	id, key string
	replay  int64  // the offset of its replay's BEGIN, or -1
	bytes   uint32 // the value's checksum
}

// history is all that a soak published of one table, and the rows that it must add up to.
type history struct {
	table string
	chain
	partitions [partitions][]record
	files      map[int64][]change // by run
	source     map[string]string
	commits    []commit            // that made it
	baselines  []map[string]string // the source, as it was held for each
}

// reads counts the runs by what their markers say that they have read.
func (h *history) reads() map[string]int {
	counts := map[string]int{}
	for _, d := range h.deliveries {
		switch b := d.begin; {
		case b.Replay:
		case b.Repair:
			counts["repair"]++
		case b.Baseline:
			counts["baseline"]++
		case b.grouped():
			counts["group "+cmp.Or(b.Covered.Read, "full")]++
		default:
			counts[cmp.Or(b.Covered.Read, "full")]++
		}
	}
	return counts
}

func (h *history) String() string {
	kinds, originals, replayed := map[string]int{}, 0, 0
	for _, d := range h.deliveries {
		kinds[d.begin.Kind]++
	}
	for _, records := range h.partitions {
		for _, r := range records {
			if r.replay < 0 {
				originals++
			} else {
				replayed++
			}
		}
	}
	return fmt.Sprintf("%s: %d runs %v, %d replays, %d snapshots, %d ignored markers; %d original and %d replayed records; %d files; %d rows in the source",
		h.table, kinds["run"], h.reads(), kinds["replay"], kinds["snapshot"], h.ignored, originals, replayed, len(h.files), len(h.source))
}

func (s *soak) collect(ctx context.Context, of *table) (h *history, err error) {
	h = &history{table: of.name, baselines: of.baselines}
	if h.source, err = readSource(ctx, s.database, of.name); err != nil {
		return nil, err
	}
	if h.commits, err = readJournal(ctx, s.database, of.name); err != nil {
		return nil, err
	}
	if h.files, err = readFiles(filepath.Join(s.dir, "files", of.name)); err != nil {
		return nil, err
	}
	if err := testenv.Records(ctx, s.brokers, of.topic+".runs", h.add); err != nil {
		return nil, err
	}
	return h, h.readTopic(ctx, s.brokers, of.topic)
}

// readTopic reads twice, since a decoded event has neither its bytes nor the replay header's value.
func (h *history) readTopic(ctx context.Context, brokers []string, topic string) error {
	err := testenv.Stream(ctx, brokers, "", topic, func(e testenv.Event) error {
		if want := len(h.partitions[e.Partition]); e.Offset != int64(want) {
			return fmt.Errorf("offset %d has vanished", want)
		}
		h.partitions[e.Partition] = append(h.partitions[e.Partition],
			record{change: change{e.Run, e.Seq, e.Op, rowText(e.Before), rowText(e.After)}, id: e.ID, key: e.KeyText, replay: -1})
		return nil
	})
	if err != nil {
		return err
	}
	return testenv.Records(ctx, brokers, topic, func(raw *kgo.Record) (err error) {
		r := &h.partitions[raw.Partition][raw.Offset]
		r.bytes = crc32.ChecksumIEEE(raw.Value)
		for _, header := range raw.Headers {
			if header.Key == "fulldelta.replay" {
				r.replay, err = strconv.ParseInt(string(header.Value), 10, 64)
			}
		}
		return err
	})
}

func readFiles(dir string) (map[int64][]change, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	files := map[int64][]change{}
	for _, entry := range entries {
		var run int64
		if _, err := fmt.Sscanf(entry.Name(), "%d.avro", &run); err != nil {
			continue
		}
		if files[run], err = readFile(filepath.Join(dir, entry.Name())); err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Name(), err)
		}
	}
	return files, nil
}

func readFile(path string) (changes []change, err error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	reader, err := goavro.NewOCFReader(f)
	if err != nil {
		return nil, err
	}
	for reader.Scan() {
		datum, err := reader.Read()
		if err != nil {
			return nil, err
		}
		event := datum.(map[string]any)
		source := event["source"].(map[string]any)
		changes = append(changes, change{source["run"].(int64), source["seq"].(int64), event["op"].(string), image(event["before"]), image(event["after"])})
	}
	return changes, reader.Err()
}

func image(union any) string {
	row, _ := branch(union).(map[string]any)
	for name, value := range row {
		row[name] = branch(value)
	}
	return rowText(row)
}

// branch takes off the map in which goavro wraps a union's value.
func branch(value any) any {
	if union, ok := value.(map[string]any); ok {
		for _, inner := range union {
			return inner
		}
	}
	return value
}
