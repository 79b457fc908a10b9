package pipeline_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/pipeline"
)

// topicSite is a site whose topics are tampered with.
type topicSite struct {
	*site
	client *kgo.Client
	admin  *kadm.Client
}

func (s *site) topics() topicSite {
	client, err := kgo.NewClient(kgo.SeedBrokers(s.brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond))
	must(s.t, err)
	s.t.Cleanup(client.Close)
	return topicSite{s, client, kadm.NewClient(client)}
}

func newTopicSite(t *testing.T) topicSite {
	s := csvSite(t)
	s.csv("1,a 2,b")
	return s.topics()
}

// twoRuns publishes two runs, and leaves key 3 for the next.
func (s topicSite) twoRuns() topicSite {
	s.run("c 1", "c 2")
	s.csv("1,x 2,b")
	s.run("u 1")
	s.csv("1,x 2,b 3,c")
	return s
}

func (s topicSite) runsTopic() string { return s.topic() + ".runs" }

// settle waits for a broker to act on what the controller has acknowledged.
func (s topicSite) settle(done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("the broker has not taken the change")
		}
	}
}

func (s topicSite) drop(topics ...string) {
	for _, topic := range topics {
		_, err := s.admin.DeleteTopic(s.t.Context(), topic)
		must(s.t, err)
		s.settle(func() bool {
			known, err := s.admin.ListTopics(s.t.Context(), topic)
			return err == nil && errors.Is(known[topic].Err, kerr.UnknownTopicOrPartition)
		})
	}
}

func (s topicSite) create(topic string, partitions int32, settings map[string]*string) {
	_, err := s.admin.CreateTopic(s.t.Context(), partitions, -1, settings, topic)
	must(s.t, err)
	s.settle(func() bool {
		ends, err := s.admin.ListEndOffsets(s.t.Context(), topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == int(partitions)
	})
}

func (s topicSite) set(topic, name, value string) {
	altered, err := s.admin.AlterTopicConfigs(s.t.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
	must(s.t, err)
	must(s.t, altered[0].Err)
	s.settle(func() bool {
		described, err := s.admin.DescribeTopicConfigs(s.t.Context(), topic)
		must(s.t, err)
		for _, c := range described[0].Configs {
			if c.Key == name {
				return c.MaybeValue() == value
			}
		}
		return false
	})
}

// intrude appends a foreign record to partition 0, and returns its offset.
func (s topicSite) intrude(topic string) int64 {
	record, err := s.client.ProduceSync(s.t.Context(), &kgo.Record{Topic: topic, Key: []byte("k"), Value: []byte("foreign")}).First()
	must(s.t, err)
	return record.Offset
}

// stops expects a run to be stored, but to end with an exit code and a message, and to send the topic nothing.
func (s topicSite) stops(code int, message ...string) pipeline.Result {
	s.t.Helper()
	count := func() (n int) {
		must(s.t, testenv.Records(s.t.Context(), s.brokers, s.topic(), func(*kgo.Record) error { n++; return nil }))
		return n
	}
	records := count()
	r, err := s.try(pipeline.RunOptions{})
	fails(s.t, err, code, append(message, "the changes are stored")...)
	equal(s.t, count(), records)
	return r
}

// trim deletes a partition's records before an offset.
func (s topicSite) trim(topic string, partition int32, before int64) {
	deleted, err := s.admin.DeleteRecords(s.t.Context(), kadm.Offsets{topic: {partition: {Topic: topic, Partition: partition, At: before}}})
	must(s.t, errors.Join(err, deleted.Error()))
}

func (s topicSite) succeeds() pipeline.Result {
	s.t.Helper()
	r, err := s.try(pipeline.RunOptions{})
	must(s.t, err)
	return r
}

func (s topicSite) refills() {
	s.t.Helper()
	s.run("c 1", "u 1", "c 2", "c 3")
	s.addsUp()
}

func (s topicSite) movesToANewTopic() {
	s.t.Helper()
	s.kafka += `, topic: "{name}.new"`
	s.succeeds()
	equal(s.t, s.folded(s.name+".new"), "1,x 2,b 3,c")
}

func TestDataTopicDeletedOrRecreated(t *testing.T) {
	s := newTopicSite(t).twoRuns()
	s.drop(s.topic())
	s.stops(pipeline.ExitDamaged, "does not exist", "producer repair t")
	s.create(s.topic(), 1, nil)
	s.stops(pipeline.ExitDamaged, "has 1 partitions", "producer repair t")
	s.drop(s.topic())
	s.create(s.topic(), 3, nil)
	s.stops(pipeline.ExitDamaged, "ends at offset 0", "producer repair t")

	s.drop(s.topic(), s.runsTopic())
	s.refills()
}

func TestRunsTopicDeleted(t *testing.T) {
	t.Parallel()
	for start, want := range map[string][]string{
		"beginning": {"c 1", "u 1", "c 1", "u 1", "c 2", "c 2", "c 3"},
		"snapshot":  {"c 1", "u 1", "r 1", "c 2", "r 2", "r 3"},
		"now":       {"c 1", "u 1", "c 2"},
		"":          nil,
	} {
		t.Run(start, func(t *testing.T) {
			s := newTopicSite(t).twoRuns()
			s.drop(s.runsTopic())
			s.stops(pipeline.ExitDamaged, "holds data", "producer repair t")
			if start == "" {
				s.drop(s.topic())
				s.refills()
				return
			}
			s.kafka += ", start: " + start
			s.succeeds()
			equal(t, brief(s.events(s.topic())), want)
			s.run()
			s.verify()
		})
	}
}

func TestRunsTopicMustKeepItsMarkers(t *testing.T) {
	s := newTopicSite(t)
	s.create(s.runsTopic(), 2, nil)
	s.refuses(pipeline.ExitConfig, "has 2 partitions", "create it again with one")
	s.drop(s.runsTopic())
	s.create(s.runsTopic(), 1, map[string]*string{"retention.ms": new("-1")})
	s.twoRuns()
	for _, c := range [][3]string{{"retention.ms", "86400000", "-1"}, {"retention.bytes", "1000000000", "-1"}, {"cleanup.policy", "compact", "delete"}} {
		s.set(s.runsTopic(), c[0], c[1])
		s.stops(pipeline.ExitConfig, c[0]+"="+c[1], "set it to "+c[2])
		s.set(s.runsTopic(), c[0], c[2])
	}
	s.run("c 3")
}

func TestForeignRecordInTheRunsTopic(t *testing.T) {
	s := newTopicSite(t).twoRuns()
	offset := s.intrude(s.runsTopic())
	s.run("c 3")
	if log := s.log.String(); !strings.Contains(log, "not a marker") || !strings.Contains(log, fmt.Sprint("offset=", offset)) {
		t.Errorf("the log is %q", log)
	}
	s.loseState()
	equal(t, s.recover().Run, 3)
	equal(t, s.verify().TopicRun, 3)
}

func TestForeignRecordInTheDataTopic(t *testing.T) {
	s := newTopicSite(t).twoRuns()
	message := []string{fmt.Sprintf("offset %d of partition 0", s.intrude(s.topic())), "--skip-foreign"}
	for _, run := range []int64{2, 3} { // first it is the newest record, and then it lies between runs
		_, err := s.open().Verify(t.Context(), pipeline.VerifyOptions{Topic: true})
		fails(t, err, pipeline.ExitDamaged, message...)
		verified, err := s.open().Verify(t.Context(), pipeline.VerifyOptions{Topic: true, SkipForeign: true})
		must(t, err)
		equal(t, verified[0].TopicRun, run)

		s.loseState()
		_, err = s.open().Recover(t.Context(), pipeline.RecoverOptions{Table: "t"})
		fails(t, err, pipeline.ExitDamaged, message...)
		_, err = s.open().Recover(t.Context(), pipeline.RecoverOptions{Table: "t", SkipForeign: true})
		must(t, err)
		equal(t, s.succeeds().Total(), 3-run)
		equal(t, strings.Count(s.log.String(), "something else has written"), 1)
	}
}

func (s topicSite) withRegistry() *srfake.Registry {
	registry := srfake.New()
	s.t.Cleanup(registry.Close)
	s.registry, s.top = registry.URL(), "retry_for: 2s"
	return registry
}

// registryAnswers fails the requests for subjects with this ending. Consumers can still fetch schemas.
func registryAnswers(registry *srfake.Registry, ending string, status int) {
	registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		matches := r.Method == http.MethodPost && strings.Contains(r.URL.Path, ending)
		if matches {
			http.Error(w, fmt.Sprintf(`{"error_code":%d,"message":"not today"}`, status), status)
		}
		return matches
	})
}

func TestRegistryDown(t *testing.T) {
	s := newTopicSite(t)
	registry := s.withRegistry()
	s.registry = "http://" + closedPort(t)
	s.refuses(pipeline.ExitFailed, "schema registry", "nothing was stored")
	s.registry = registry.URL()
	s.twoRuns()
	registryAnswers(registry, "", http.StatusServiceUnavailable)
	s.sends(func() error {
		r, err := s.try(pipeline.RunOptions{})
		fails(t, err, pipeline.ExitFailed, "schema registry", "the next run delivers them")
		equal(t, r.Run, 3)
		return nil
	})
	registry.ClearInterceptors()
	s.csv("1,x 2,b 3,d")
	s.run("c 3", "u 3")
}

func TestRegistryRefusesASchema(t *testing.T) {
	s := newTopicSite(t)
	registry := s.withRegistry()
	registryAnswers(registry, "-value", http.StatusConflict)
	s.refuses(pipeline.ExitRefused, s.topic()+"-value", "not today", "relax the subject's compatibility")
	equal(t, registry.SubjectExists(s.topic()+"-key"), false)
	registry.ClearInterceptors()
	s.run("c 1", "c 2")
}

func TestRegistryWiped(t *testing.T) {
	s := newTopicSite(t)
	registry := s.withRegistry()
	s.twoRuns()
	var backup []sr.SubjectSchema
	for _, ending := range []string{"-key", "-value"} {
		schema, _ := registry.GetSchema(s.topic()+ending, 1)
		backup = append(backup, schema)
	}
	registry.Reset()
	s.stops(pipeline.ExitDamaged, "restore the registry")
	s.storeOnly() // a run that waits is delivered before the sinks are checked
	s.stops(pipeline.ExitDamaged, "restore the registry")
	equal(t, registry.SubjectExists(s.topic()+"-key"), false)
	for _, b := range backup {
		registry.SeedSchema(b.Subject, b.Version, b.ID, b.Schema)
	}
	s.run("c 3")
	registry.Reset()
	s.stops(pipeline.ExitDamaged, `publish to a new "topic"`)
	s.movesToANewTopic()
}

func TestRegistryAddedOrRemoved(t *testing.T) {
	t.Parallel()
	for _, had := range []string{"with", "without"} {
		t.Run(had, func(t *testing.T) {
			s := newTopicSite(t)
			was, other := testenv.Registry(t), ""
			if had == "without" {
				was, other = other, was
			}
			s.registry = was
			s.twoRuns()
			s.registry = other
			s.stops(pipeline.ExitConfig, "was written "+had+` a "schema_registry"`, `put that back, or publish to a new "topic"`)
			s.registry = was
			s.run("c 3")
			s.registry = other
			s.movesToANewTopic()
		})
	}
}

// incompressible returns n letters, so that the broker sees an event at its full size.
func incompressible(seed uint64, n int) string {
	random, text := rand.New(rand.NewPCG(seed, 0)), make([]byte, n)
	for i := range text {
		text[i] = 'a' + byte(random.IntN(26))
	}
	return string(text)
}

func TestEventOverTheTopicsSizeLimit(t *testing.T) {
	s := newTopicSite(t)
	s.create(s.topic(), 1, map[string]*string{"max.message.bytes": new("10000")})
	s.csv("1,a 7," + incompressible(1, 11000))
	s.refuses(pipeline.ExitRefused, `key "7"`, "takes 10000", "max.message.bytes", `"exclude"`)
	s.csv("1,a 7," + incompressible(1, 6000))
	s.run("c 1", "c 7")
	s.csv("1,a 7," + incompressible(2, 6000)) // each image fits, but not both
	s.refuses(pipeline.ExitRefused, `key "7"`, "max.message.bytes")
	s.set(s.topic(), "max.message.bytes", "20000")
	s.run("u 7")
}

func TestEventOverTheLimitOfANewTopic(t *testing.T) {
	testenv.RequireServers(t)
	s := newTopicSite(t)
	s.csv("1,a 7," + incompressible(1, 1100<<10))
	s.refuses(pipeline.ExitRefused, `key "7"`, `"exclude"`)
	s.table += ", exclude: [v]"
	s.run("c 1", "c 7")
}

// Our limit is an estimate, which must never be above the broker's.
func TestLargestEventIsAccepted(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]string{"short key": "7", "long key": incompressible(3, 20_000)} {
		t.Run(name, func(t *testing.T) {
			const limit = 100_000
			s := newTopicSite(t)
			s.create(s.topic(), 1, map[string]*string{"max.message.bytes": new(strconv.Itoa(limit))})
			sized := func(n int) { s.csv("0,a " + key + "," + incompressible(1, n) + " zz,a") }
			sized(limit)
			_, err := s.try(pipeline.RunOptions{})
			fails(t, err, pipeline.ExitRefused)
			needs, err := strconv.Atoi(regexp.MustCompile(`needs (\d+) bytes`).FindStringSubmatch(err.Error())[1])
			must(t, err)
			largest := limit - (needs - limit)
			sized(largest + 1)
			s.refuses(pipeline.ExitRefused, fmt.Sprint("needs ", limit+1))
			sized(largest)
			equal(t, len(s.run(anything)), 3)
			equal(t, len(s.sends(func() error { return s.replay(pipeline.ReplayOptions{Snapshot: true}) }, anything)), 3)
			s.csv("0,a zz,a")
			s.run("d "+key, "t "+key)
			equal(t, len(s.sends(func() error { return s.replay(pipeline.ReplayOptions{From: 1}) }, anything)), 5)
		})
	}
}
