//go:build unix

package soak

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// sight is how far both topics have come.
type sight struct {
	records, markers int64
	open             int64 // the offset of the open delivery's BEGIN, or -1
	position         int64
}

// watcher follows both topics, so that blows can be aimed.
type watcher struct {
	topic string
	admin *kadm.Client

	mu    sync.Mutex
	chain chain
	seen  sight
}

func connect(t *testing.T, brokers []string, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(brokers...), kgo.MetadataMinAge(100*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func watch(t *testing.T, brokers []string, topic string) *watcher {
	client := connect(t, brokers, kgo.ConsumeTopics(topic, topic+".runs"), kgo.FetchMaxWait(500*time.Millisecond))
	w := &watcher{topic: topic, admin: kadm.NewClient(connect(t, brokers)), seen: sight{open: -1}}
	go func() {
		for t.Context().Err() == nil {
			client.PollFetches(t.Context()).EachRecord(w.add)
		}
	}()
	return w
}

func (w *watcher) add(record *kgo.Record) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if record.Topic == w.topic {
		w.seen.records++
		return
	}
	_ = w.chain.add(record) // the checker reads the markers again, and fails on a bad one
	w.seen.markers, w.seen.position, w.seen.open = record.Offset+1, w.chain.position, -1
	if begin := w.chain.open(); begin != nil {
		w.seen.open = begin.at
	}
}

func (w *watcher) now() sight {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen
}

// blow is the evidence of where a kill landed.
type blow struct {
	begin            int64 // the BEGIN that was seen before the signal
	records, markers int64 // the topics' sizes, asked of the brokers after the death
}

// witness completes the evidence, unless a broker is away.
func (w *watcher) witness(ctx context.Context, begin int64) (blow, bool) {
	ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
	defer cancel()
	ends, err := w.admin.ListEndOffsets(ctx, w.topic, w.topic+".runs")
	if errors.Join(err, ends.Error()) != nil || len(ends[w.topic]) != partitions || len(ends[w.topic+".runs"]) != 1 {
		return blow{}, false
	}
	b := blow{begin: begin, markers: ends[w.topic+".runs"][0].Offset}
	for _, end := range ends[w.topic] {
		b.records += end.Offset
	}
	return b, true
}

// landed counts the blows whose delivery had no END yet, and those of them with some but not all of its records sent.
func landed(blows []blow, deliveries []delivery) (inside, partWay int) {
	byBegin := map[int64]delivery{}
	for _, d := range deliveries {
		byBegin[d.begin.at] = d
	}
	for _, b := range blows {
		if d := byBegin[b.begin]; d.end != nil && d.end.at >= b.markers {
			if inside++; sum(d.begin.Offsets) < b.records && b.records < sum(d.end.Offsets) {
				partWay++
			}
		}
	}
	return inside, partWay
}

func (w *watcher) landed(blows []blow) (inside, partWay int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return landed(blows, w.chain.deliveries)
}
