package testenv

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// stallLimit turns a broker that has gone quiet into an error rather than a hung test.
const stallLimit = time.Minute

// Records calls visit for each record of a topic, up to the end offsets at the
// time of the call, at read_uncommitted. A topic that does not exist has none.
func Records(ctx context.Context, brokers []string, topic string, visit func(*kgo.Record) error) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.FetchIsolationLevel(kgo.ReadUncommitted()),
		kgo.KeepControlRecords(), kgo.FetchMaxWait(200*time.Millisecond), kgo.MetadataMinAge(100*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	from, until, err := unread(ctx, kadm.NewClient(client), topic)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("listing the offsets of %s: %w", topic, err)
	}
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: from})
	for len(until) > 0 {
		poll, cancel := context.WithTimeout(ctx, stallLimit)
		fetches := client.PollFetches(poll)
		cancel()
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading %s up to the offsets %v: %w", topic, until, err)
		}
		for record := range fetches.RecordsAll() {
			end := until[record.Partition]
			if record.Offset+1 >= end {
				delete(until, record.Partition)
			}
			if record.Offset >= end || record.Attrs.IsControl() {
				continue
			}
			if err := visit(record); err != nil {
				return fmt.Errorf("%s, partition %d, offset %d: %w", topic, record.Partition, record.Offset, err)
			}
		}
	}
	return nil
}

// unread returns the first and the end offset of each partition that has records.
func unread(ctx context.Context, admin *kadm.Client, topic string) (from map[int32]kgo.Offset, until map[int32]int64, err error) {
	starts, err := admin.ListStartOffsets(ctx, topic)
	if err = errors.Join(err, starts.Error()); err != nil {
		return nil, nil, err
	}
	ends, err := admin.ListEndOffsets(ctx, topic)
	if err = errors.Join(err, ends.Error()); err != nil {
		return nil, nil, err
	}
	from, until = map[int32]kgo.Offset{}, map[int32]int64{}
	for partition, end := range ends[topic] {
		if start := starts[topic][partition].Offset; start < end.Offset {
			from[partition], until[partition] = kgo.NewOffset().At(start), end.Offset
		}
	}
	return from, until, nil
}
