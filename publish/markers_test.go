package publish_test

import (
	"bytes"
	"errors"
	"math"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
)

func TestLosingBeginAndLateEndAreIgnored(t *testing.T) {
	r := fakeRig(t)
	runs := r.name + ".runs"
	r.store(keys(0, 50), nil)
	r.deliver()
	r.store(keys(0, 400), nil)
	r.interrupt(300)
	markers := r.raw(runs) // BEGIN 1, END 1, BEGIN 2
	r.append(runs, markers[1].Value)
	r.append(runs, bytes.ReplaceAll(markers[2].Value, []byte("id-2"), []byte("loser")))
	at, err := r.open().Position(t.Context())
	must(t, err)
	equal(t, at, sink.Position{Mark: r.runs[0].Mark(), Open: &sink.Unfinished{From: 2, To: r.runs[1].Mark()}})
	r.deliver()
	for _, m := range markers {
		r.append(runs, m.Value)
	}
	r.check()
	r.storeMixed(100)
	r.deliver()
	r.check()
}

func TestLoserOfAClaimSendsNothing(t *testing.T) {
	r := fakeRig(t)
	r.store(keys(0, 50), nil)
	winner := r.open()
	// A writer asks for its producer id between reading the markers and appending BEGIN.
	r.fake.ControlKey(int16(kmsg.InitProducerID), func() func(kmsg.Request) (kmsg.Response, error, bool) {
		var raced atomic.Bool
		return func(kmsg.Request) (kmsg.Response, error, bool) {
			if !raced.Swap(true) {
				r.fake.SleepControl(func() {
					if err := catchUp(t.Context(), winner, r.runs); err != nil {
						t.Error(err)
					}
				})
			}
			return nil, nil, false
		}
	}())
	if err := r.open().Deliver(t.Context(), &sink.Delivery{Runs: r.runs}); !errors.Is(err, sink.ErrMoved) {
		t.Errorf("the loser's delivery ended with %v", err)
	}
	equal(t, len(r.raw(r.name+".runs")), 3)
	r.check()
}

// Position reads the tail and Spans all markers, among which are old ones repeated and foreign records.
func TestTailGivesTheSamePositionAsAllMarkers(t *testing.T) {
	r := fakeRig(t)
	runs := r.name + ".runs"
	var lowest atomic.Int64
	r.onRequest(func(request kmsg.Request) {
		if fetch, ok := request.(*kmsg.FetchRequest); ok && len(fetch.Topics) > 0 && fetch.Topics[0].Topic == runs {
			lowest.Store(min(lowest.Load(), fetch.Topics[0].Partitions[0].FetchOffset))
		}
	})
	for run := 1; run <= 30; run++ {
		r.store(keys(0, 2), nil)
		want := sink.Position{Mark: r.runs[run-1].Mark()}
		if run%3 == 2 {
			r.interrupt(1)
			want = sink.Position{Mark: r.runs[run-2].Mark(), Open: &sink.Unfinished{From: int64(run), To: want.Mark}}
		} else {
			r.deliver()
		}
		markers := r.raw(runs)
		for range r.random.IntN(10) {
			r.append(runs, markers[max(0, len(markers)-1-r.random.IntN(30))].Value)
		}
		r.append(runs, []byte("foreign"))

		lowest.Store(math.MaxInt64)
		tail, err := r.open().Position(t.Context())
		must(t, err)
		equal(t, tail, want)
		if run > 20 && lowest.Load() == 0 {
			t.Errorf("all %d markers were read", len(markers))
		}
		spans, err := r.open().Spans(t.Context())
		must(t, err)
		equal(t, []any{len(spans), spans[run-1].Closed}, []any{run, want.Open == nil})
		if want.Open != nil {
			spans = spans[:run-1]
		}
		equal(t, spans[len(spans)-1].Position, tail.Mark)
	}
	r.check()
}

func TestPositionTellsAFaultOfTheTopicFromOneOfTheCluster(t *testing.T) {
	r := fakeRig(t)
	r.store(keys(0, 2), nil)
	r.deliver()
	crowded := &kgo.Record{Topic: r.name + ".runs", Headers: make([]kgo.RecordHeader, 500_000)}
	client, err := kgo.NewClient(kgo.SeedBrokers(r.options.Brokers...), kgo.ProducerBatchMaxBytes(2<<20))
	must(t, err)
	defer client.Close()
	must(t, client.ProduceSync(t.Context(), crowded).FirstErr())
	_, err = r.open().Position(t.Context())
	if !errors.Is(err, sink.ErrTopic) || !errors.Is(err, fault.ErrDamaged) || !strings.Contains(err.Error(), "partition 0: the batch at offset 2 is not Fulldelta's") {
		t.Errorf("a batch past the limit gave %v", err)
	}

	r.options.Brokers, r.options.TLS = testenv.Kafka(t), &sink.TLS{}
	_, err = r.open().Position(t.Context())
	if errors.Is(err, sink.ErrTopic) || !errors.Is(err, fault.ErrConfig) {
		t.Errorf("TLS on a plain port gave %v", err)
	}
}
