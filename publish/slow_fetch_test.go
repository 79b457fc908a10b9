package publish_test

import (
	"errors"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// emptyFetches has the broker answer so many fetches from the data topic with no records and no error.
func emptyFetches(r *rig, logStart int64) (left *atomic.Int64) {
	left = new(atomic.Int64)
	r.fake.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		fetch := request.(*kmsg.FetchRequest)
		if len(fetch.Topics) != 1 || fetch.Topics[0].Topic != r.name || left.Add(-1) < 0 {
			return nil, nil, false
		}
		response := fetch.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: r.name, Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: 1000, LogStartOffset: logStart}}}}
		return response, nil, true
	})
	return left
}

func onePartitionRig(t *testing.T) *rig {
	t.Parallel()
	fake, err := kfake.NewCluster(kfake.NumBrokers(1))
	must(t, err)
	t.Cleanup(fake.Close)
	r := newRig(t, fake.ListenAddrs(), 1)
	r.fake = fake
	return r
}

// A record of someone else's that seemed gone would be counted as one of the delivery's, which would then never be sent.
func TestResumingCountsNoRecordThatItCouldNotRead(t *testing.T) {
	r := onePartitionRig(t)
	r.store(keys(0, 200), nil)
	r.interrupt(150)
	r.append(r.name, []byte("foreign"))
	sent, _ := r.ids(0)
	left := emptyFetches(r, 0)

	left.Store(math.MaxInt32)
	r.options.RetryFor = 100 * time.Millisecond
	if err := catchUp(t.Context(), r.open(), r.runs); !errors.Is(err, fault.ErrTransient) {
		t.Fatalf("the delivery ended with %v", err)
	}
	left.Store(0)
	got, _ := r.ids(0)
	equal(t, got, sent)

	left.Store(4)
	r.options.RetryFor = 30 * time.Second
	r.deliver()
	var want []string
	for _, w := range r.want {
		want = append(want, w.ID)
	}
	got, _ = r.ids(0)
	equal(t, got, want)
}

func TestAnEmptyFetchPassesOverOnlyWhatLiesBeforeTheLogsStart(t *testing.T) {
	r := onePartitionRig(t)
	r.store(keys(0, 50), nil)
	r.deliver()
	emptyFetches(r, 20).Store(2)
	equal(t, len(r.fold(1)), 30)
}
