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
	baseline, repair int64 // the last run of each kind that is delivered in full
}

// watcher follows a table's two topics, so that blows can be aimed.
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
	} else if n := len(w.chain.deliveries); n > 0 {
		switch last := w.chain.deliveries[n-1].begin; {
		case last.Replay:
		case last.Baseline:
			w.seen.baseline = last.Run
		case last.Repair:
			w.seen.repair = last.Run
		}
	}
}

func (w *watcher) now() sight {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seen
}

// blow is the evidence of where a kill landed.
type blow struct {
	command          string // the victim's
	begin            int64  // the BEGIN that was seen before the signal
	records, markers int64  // the topics' sizes, asked of the brokers after the death
}

// witness completes the evidence, unless a broker is away.
func (w *watcher) witness(ctx context.Context, command string, begin int64) (blow, bool) {
	ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
	defer cancel()
	ends, err := w.admin.ListEndOffsets(ctx, w.topic, w.topic+".runs")
	if errors.Join(err, ends.Error()) != nil || len(ends[w.topic]) != partitions || len(ends[w.topic+".runs"]) != 1 {
		return blow{}, false
	}
	b := blow{command: command, begin: begin, markers: ends[w.topic+".runs"][0].Offset}
	for _, end := range ends[w.topic] {
		b.records += end.Offset
	}
	return b, true
}

// count adds the blows whose delivery had no END yet, those of them with some but not all of its records sent, and the repairs.
func (w *watcher) count(to *score, blows []blow) {
	w.mu.Lock()
	defer w.mu.Unlock()
	byBegin := map[int64]delivery{}
	for _, d := range w.chain.deliveries {
		byBegin[d.begin.at] = d
		to.note(repairsSent, d.begin.Repair && d.end != nil && d.end.events() > 0)
	}
	for _, b := range blows {
		d := byBegin[b.begin]
		if d.end == nil || d.end.at < b.markers {
			continue
		}
		to[inside]++
		if b.records <= sum(d.begin.Offsets) || sum(d.end.Offsets) <= b.records {
			continue
		}
		to[partWay]++
		ofRun := b.command == "run" && !d.begin.Replay && !d.begin.Repair
		to.note(groupPartWay, ofRun && d.begin.grouped())
		to.note(partialPartWay, ofRun && d.begin.partial())
		to.note(repairPartWay, b.command == "repair" && d.begin.Repair)
	}
}
