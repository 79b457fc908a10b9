package pipeline_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/pipeline"
)

// A bucket has no lock, so a run can begin its delivery at any step of a repair.
func TestRepairLeavesARivalsDeliveryAlone(t *testing.T) {
	requests := repairBesideARun(t, 0)
	if requests == 0 {
		t.Fatal("the repair has not asked for offsets")
	}
	for n := range requests {
		t.Run(fmt.Sprint("at request ", n+1), func(t *testing.T) { repairBesideARun(t, n+1) })
	}
}

// repairBesideARun has a run send all but its END, as a repair asks for offsets the nth time. With 0, it only counts those requests.
func repairBesideARun(t *testing.T, n int64) (requests int64) {
	s := csvSite(t)
	fake, err := kfake.NewCluster(kfake.NumBrokers(1))
	must(t, err)
	t.Cleanup(fake.Close)
	s.brokers, s.kafka = fake.ListenAddrs(), "partitions: 1"
	s.csv("1,a")
	_, err = s.try(pipeline.RunOptions{})
	must(t, err)
	s.csv("1,b")

	rival := s.open()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var asked, produced atomic.Int64
	fake.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) {
		if produced.Add(1) != 3 { // BEGIN, the event, END
			return nil, nil, false
		}
		stop()
		return nil, context.Canceled, true
	})
	fake.ControlKey(int16(kmsg.ListOffsets), func(kmsg.Request) (kmsg.Response, error, bool) {
		if asked.Add(1) == n {
			fake.SleepControl(func() {
				_ = os.Remove(s.path("state", s.name, "t", "lock")) // if it stays, the rival sends nothing, which fails below
				_, _ = rival.Run(ctx, pipeline.RunOptions{})
			})
		}
		return nil, nil, false
	})
	r, err := s.tryRepair(pipeline.RepairOptions{})
	if n == 0 {
		must(t, err)
		return asked.Load()
	}
	if produced.Load() < 3 {
		t.Fatal("the rival has not got as far as its END")
	}
	if err != nil && r.Code != pipeline.ExitBusy {
		t.Errorf("the repair ends with %d: %v", r.Code, err)
	}
	must(t, testenv.Records(t.Context(), s.brokers, s.topic()+".runs", func(marker *kgo.Record) error {
		if strings.Contains(string(marker.Value), `"cut"`) {
			t.Error("the rival's delivery was cut")
		}
		return nil
	}))
	_, err = s.try(pipeline.RunOptions{})
	must(t, err)
	equal(t, brief(s.events(s.topic())), []string{"c 1", "u 1"})
	return asked.Load()
}
