package pipeline_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/pipeline"
)

func TestFlatEventsWithoutTombstones(t *testing.T) {
	s := postgresSite(t, `CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')`)
	envelope := s.kafka
	s.kafka += ", format: flat, tombstones: false"
	s.table += ", targets: [{connection: db, table: log, mode: changelog, via: kafka}]"
	s.run("c 1", "c 2")
	s.sql(`UPDATE t SET v = 'x' WHERE id = 1; DELETE FROM t WHERE id = 2`)
	events := s.run("u 1", "d 2")
	equal(t, []row{events[0].Before, events[0].After, events[1].Before}, []row{nil, {"id": int64(1), "v": "x"}, {"id": int64(2), "v": "b"}})

	_, err := s.open().Load(t.Context(), pipeline.LoadOptions{})
	must(t, err)
	s.sql(`DO $$ BEGIN ASSERT (SELECT string_agg(change_type || id || v, ' ' ORDER BY change_time, id) FROM log) = 'I1a I2b U1x D2b'; END $$`)
	equal(t, s.verify().TopicRun, 2)
	s.loseState()
	s.recover()
	s.run()

	s.kafka = envelope
	topicSite{site: s}.stops(pipeline.ExitConfig, "format: flat")
}

func TestEachCompression(t *testing.T) {
	s := csvSite(t)
	want := map[uint8]int{}
	for code, name := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		s.kafka = "partitions: 1, compression: " + name
		s.csv(numbered(100, name))
		want[uint8(code)] = len(s.run(anything))
	}
	got := map[uint8]int{}
	must(t, testenv.Records(t.Context(), s.brokers, s.topic(), func(r *kgo.Record) error {
		got[r.Attrs.CompressionType()]++
		return nil
	}))
	equal(t, got, want)
	equal(t, s.verify().TopicRun, 5)
}

func TestAReplayCarriesEachOfItsSchemas(t *testing.T) {
	s := csvSite(t)
	s.csv("1,a")
	s.run("c 1")
	s.write("t.csv", "id,v,w\n1,a,b\n")
	s.run("u 1")
	must(t, s.replay(pipeline.ReplayOptions{From: 1, Topic: s.name + ".again"}))
	events := s.events(s.name + ".again")
	equal(t, []row{events[0].After, events[1].After}, []row{{"id": "1", "v": "a"}, {"id": "1", "v": "a", "w": "b"}})
}
