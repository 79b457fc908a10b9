package pipeline_test

import (
	"math"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/pipeline"
)

// slowSite has three runs, of 1,b 2,a 3,a in the end, in a broker of its own. While slow
// runs, a fetch from the topic is answered with no records and no error so many times in a row.
func slowSite(t *testing.T, s *site, suffix string) (slow func(times int64, do func() error) error) {
	fake, err := kfake.NewCluster(kfake.NumBrokers(1))
	must(t, err)
	t.Cleanup(fake.Close)
	s.brokers, s.kafka = fake.ListenAddrs(), "partitions: 1"
	var limit, asked atomic.Int64
	fake.ControlKey(int16(kmsg.Fetch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		fetch := request.(*kmsg.FetchRequest)
		if limit.Load() == 0 || len(fetch.Topics) != 1 || fetch.Topics[0].Topic != s.topic()+suffix || asked.Add(1)%(limit.Load()+1) == 0 {
			return nil, nil, false
		}
		response := fetch.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: fetch.Topics[0].Topic, Partitions: []kmsg.FetchResponseTopicPartition{{HighWatermark: 1000}}}}
		return response, nil, true
	})
	for _, rows := range []string{"1,a", "1,a 2,a 3,a", "1,b 2,a 3,a"} {
		s.csv(rows)
		s.run(anything)
	}
	return func(times int64, do func() error) error {
		s.top = "retry_for: 20s"
		if times == always {
			s.top = "retry_for: 100ms"
		}
		limit.Store(times)
		asked.Store(0)
		defer limit.Store(0)
		return do()
	}
}

const always = math.MaxInt32

func TestAnEmptyFetchIsNoProofThatRecordsAreGone(t *testing.T) {
	t.Parallel()
	for name, suffix := range map[string]string{"events": "", "markers": ".runs"} {
		t.Run("tail, "+name, func(t *testing.T) {
			s := csvSite(t)
			slow := slowSite(t, s, suffix)
			var ids []string
			tail := func() error {
				return s.open().Tail(t.Context(), pipeline.TailOptions{Table: "t"}, func(e pipeline.Event) error {
					ids = append(ids, e.ID)
					return nil
				})
			}
			fails(t, slow(always, tail), pipeline.ExitFailed, "no records at offset")
			must(t, slow(2, tail))
			equal(t, ids, []string{"1:1", "2:1", "2:2", "3:1"})
		})
		t.Run("recover, "+name, func(t *testing.T) {
			s := csvSite(t)
			slow := slowSite(t, s, suffix)
			s.loseState()
			var r pipeline.Recovered
			rebuild := func() (err error) {
				r, err = s.open().Recover(t.Context(), pipeline.RecoverOptions{Table: "t"})
				return err
			}
			fails(t, slow(always, rebuild), pipeline.ExitFailed, "no records at offset")
			equal(t, s.stateFiles(), nil)
			must(t, slow(2, rebuild))
			equal(t, []int64{r.Run, r.Rows}, []int64{3, 3})
			s.run()
		})
		t.Run("load, "+name, func(t *testing.T) {
			s := csvSite(t)
			s.database = testenv.Postgres(t)
			s.table += ", targets: [{connection: db, table: m, mode: mirror, via: kafka}]"
			slow := slowSite(t, s, suffix)
			load := func() error {
				_, err := s.open().Load(t.Context(), pipeline.LoadOptions{})
				return err
			}
			fails(t, slow(always, load), pipeline.ExitFailed, "no records at offset")
			must(t, slow(2, load))
			s.sql(`DO $$ BEGIN ASSERT (SELECT string_agg(id || ',' || v, ' ' ORDER BY id) FROM m) = '1,b 2,a 3,a'; END $$`)
		})
	}
}
