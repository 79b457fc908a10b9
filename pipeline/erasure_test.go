package pipeline_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/internal/dev/unpack"
	"github.com/fulldelta/fulldelta/pipeline"
)

// The steps are those of docs/security.md. One person's row is deleted, and another's name overwritten.
func TestErasingAPersonsData(t *testing.T) {
	testenv.RequireServers(t)
	t.Parallel()
	for name, cleanTopic := range map[string]func(topicSite, func() bool){
		"by compaction": func(s topicSite, clean func() bool) {
			s.set(s.topic(), "min.compaction.lag.ms", "0")
			s.set(s.topic(), "max.compaction.lag.ms", "1")
			s.replaySnapshot()
			s.sql(`UPDATE t SET name = 'closes the segment' WHERE id = 'other1'`)
			s.succeeds()
			for deadline := time.Now().Add(time.Minute); !clean() && time.Now().Before(deadline); {
				time.Sleep(200 * time.Millisecond)
			}
		},
		"by a new topic": func(s topicSite, _ func() bool) {
			s.drop(s.topic())
			_, err := s.tryRepair(pipeline.RepairOptions{})
			must(s.t, err)
		},
	} {
		t.Run(name, func(t *testing.T) { erase(t, cleanTopic) })
	}
}

func (s topicSite) replaySnapshot() {
	_, err := s.open().Replay(s.t.Context(), pipeline.ReplayOptions{Table: "t", Snapshot: true})
	must(s.t, err)
}

func erase(t *testing.T, cleanTopic func(topicSite, func() bool)) {
	s := postgresSite(t, `CREATE TABLE t (id text PRIMARY KEY, name text);
		INSERT INTO t SELECT 'other' || n, 'someone' FROM generate_series(1, 100) n; INSERT INTO t VALUES ('a', 'PERSON one'), ('1', 'PERSON two')`)
	s.top, s.kafka = maskSecret+"\nfiles: files", "partitions: 1"
	s.table += `, mask: {id: hash}, targets: [{connection: db, table: mirror, mode: mirror, via: kafka}, {connection: db, table: marked, mode: mirror, on_delete: mark},
    {connection: db, table: history, mode: history}, {connection: db, table: changelog, mode: changelog}]`
	topics := s.topics()
	holders := func() string {
		places := map[string]string{"state": unpack.Files(t, s.path("state")), "files": unpack.Files(t, s.path("files")),
			"topic": unpack.Topic(t, s.brokers, s.topic()), "markers": unpack.Topic(t, s.brokers, topics.runsTopic()), "log": s.log.String()}
		for _, table := range []string{"mirror", "marked", "history", "changelog", "fulldelta_position"} {
			places[table] = unpack.Table(t, s.database, table)
		}
		maps.DeleteFunc(places, func(_, text string) bool { return !strings.Contains(text, "PERSON") })
		return strings.Join(slices.Sorted(maps.Keys(places)), " ")
	}
	runAndLoad := func(o pipeline.RunOptions) {
		_, err := s.try(o)
		must(t, err)
		_, err = s.open().Load(t.Context(), pipeline.LoadOptions{})
		must(t, err)
	}
	prune := func() {
		usual := s.top
		s.top += "\nkeep_runs: 1\nkeep_snapshots: 1"
		_, err := s.open().Prune(t.Context(), []string{"t"})
		must(t, err)
		s.top = usual
	}
	runAndLoad(pipeline.RunOptions{})
	equal(t, holders(), "changelog files history marked mirror state topic")

	s.sql(`DELETE FROM t WHERE id = 'a'; UPDATE t SET name = NULL WHERE id = '1'`)
	runAndLoad(pipeline.RunOptions{Full: true})
	runAndLoad(pipeline.RunOptions{Full: true})
	prune()
	equal(t, holders(), "changelog files history marked state topic") // so pruning alone is not enough
	runAndLoad(pipeline.RunOptions{Full: true, Compact: true})
	prune()
	equal(t, holders(), "changelog files history marked topic")

	cleanTopic(topics, func() bool { return !strings.Contains(unpack.Topic(t, s.brokers, s.topic()), "PERSON") })
	files, err := filepath.Glob(s.path("files", "t", "*.avro"))
	must(t, err)
	for _, file := range files {
		must(t, os.Remove(file))
	}
	s.sql(fmt.Sprintf(`DELETE FROM marked WHERE id = '%[1]s'; DELETE FROM changelog WHERE id IN ('%[1]s', '%[2]s');
		DELETE FROM history WHERE id IN ('%[1]s', '%[2]s') AND valid_to < '9999-01-01'`, hashOfA, hashOf1))
	equal(t, holders(), "")

	s.sql(`INSERT INTO t VALUES ('b', 'the feed goes on')`)
	runAndLoad(pipeline.RunOptions{})
	_, err = s.open().Verify(t.Context(), pipeline.VerifyOptions{Topic: true, Targets: true})
	must(t, err)
	equal(t, holders(), "")
}
