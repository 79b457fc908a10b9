package pipeline_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/pipeline"
)

type row = testenv.Row

// threeRuns checks a first load, a load that change alters, and one with no change.
func threeRuns(s *site, change func()) {
	t := s.t
	s.run("c 1", "c 2", "c 3")
	change()
	events := s.run("u 1", "d 2", "t 2", "c 4")
	equal(t, events[0].Before, row{"id": int64(1), "day": "2010-10-13", "amount": "261.54"})
	equal(t, events[0].After, row{"id": int64(1), "day": "2010-10-13", "amount": "300.00"})
	equal(t, events[1].Before, row{"id": int64(2), "day": "2012-10-01", "amount": "199.99"})
	equal(t, events[1].After, nil)
	equal(t, []string{events[0].ID, events[1].ID, events[2].ID, events[3].ID}, []string{"2:1", "2:2", "2:2:t", "2:3"})
	equal(t, events[3].Source["name"], any(s.name))
	s.run()
	equal(t, testenv.Fold(s.events(s.topic())), map[string]row{
		"1": {"id": int64(1), "day": "2010-10-13", "amount": "300.00"},
		"3": {"id": int64(3), "day": nil, "amount": nil},
		"4": {"id": int64(4), "day": "2011-07-10", "amount": "-0.01"},
	})
}

func TestChangesReachAConsumer(t *testing.T) {
	t.Parallel()
	for _, framing := range []string{"registry", "single object"} {
		frame := func(s *site) *site {
			if framing == "registry" {
				s.registry = testenv.Registry(s.t)
			}
			return s
		}
		t.Run("postgres/"+framing, func(t *testing.T) {
			s := frame(postgresSite(t, `CREATE TABLE t (id int PRIMARY KEY, day date, amount numeric(10,2));
				INSERT INTO t VALUES (1, '2010-10-13', 261.54), (2, '2012-10-01', 199.99), (3, NULL, NULL)`))
			threeRuns(s, func() {
				s.sql(`UPDATE t SET amount = 300 WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (4, '2011-07-10', -0.01)`)
			})
		})
		t.Run("csv/"+framing, func(t *testing.T) {
			s := frame(csvSite(t))
			s.table += `, types: {id: int, day: date, amount: "decimal(10,2)"}`
			s.write("t.csv", "id,day,amount\n1,2010-10-13,261.54\n2,2012-10-01,199.99\n3,,\n")
			threeRuns(s, func() { s.write("t.csv", "id,day,amount\n4,2011-07-10,-0.01\n3,,\n1,2010-10-13,300\n") })
		})
	}
}

func numbered(n int, value string) string {
	rows := make([]string, n)
	for i := range rows {
		rows[i] = fmt.Sprintf("%05d,%s", i, value)
	}
	return strings.Join(rows, " ")
}

func TestKeysArePartitionedAsByJava(t *testing.T) {
	s := csvSite(t)
	s.csv(numbered(200, "a"))
	partitioner, used := kgo.StickyKeyPartitioner(nil).ForTopic(s.topic()), map[int32]bool{}
	for _, e := range s.run(anything) {
		equal(t, int(e.Partition), partitioner.Partition(&kgo.Record{Key: e.KeyBytes}, 3))
		used[e.Partition] = true
	}
	equal(t, len(used), 3)
}

func TestMarkers(t *testing.T) {
	s := csvSite(t)
	s.csv("1,a 2,b")
	s.run("c 1", "c 2")
	s.csv("1,x 3,c 4,d")
	s.runWith(pipeline.RunOptions{Batch: "tuesday"}, anything)
	type marker struct {
		Status, Batch, Kind             string
		Run                             int
		Inserts, Updates, Deletes, Rows int
	}
	var markers []marker
	must(t, testenv.Records(t.Context(), s.brokers, s.topic()+".runs", func(r *kgo.Record) error {
		markers = append(markers, marker{})
		return json.Unmarshal(r.Value, &markers[len(markers)-1])
	}))
	equal(t, markers, []marker{
		{"BEGIN", "", "run", 1, 0, 0, 0, 0}, {"END", "", "run", 1, 2, 0, 0, 2},
		{"BEGIN", "tuesday", "run", 2, 0, 0, 0, 0}, {"END", "tuesday", "run", 2, 2, 1, 1, 3},
	})
}

// fileOps returns the op of each event in one of the file sink's files.
func (s *site) fileOps(run int) string {
	s.t.Helper()
	f, err := os.Open(s.path("out", "t", fmt.Sprintf("%010d.avro", run)))
	must(s.t, err)
	defer f.Close()
	r, err := goavro.NewOCFReader(f)
	must(s.t, err)
	var ops strings.Builder
	for r.Scan() {
		event, err := r.Read()
		must(s.t, err)
		ops.WriteString(event.(map[string]any)["op"].(string))
	}
	must(s.t, r.Err())
	return ops.String()
}

func TestFilesNeedNoServer(t *testing.T) {
	s := csvSite(t)
	s.brokers, s.top = nil, "files: {dir: out}"
	many := numbered(20_000, "a") // several blocks
	for _, rows := range []string{many, "00000,b " + many[len("00000,a 00001,a "):] + " x,new", ""} {
		if rows != "" {
			s.csv(rows)
		}
		_, err := s.try(pipeline.RunOptions{})
		must(t, err)
	}
	equal(t, []string{s.fileOps(1), s.fileOps(2), s.fileOps(3)}, []string{strings.Repeat("c", 20_000), "udc", ""})
}

func TestOneTablesFailureDoesNotStopTheOthers(t *testing.T) {
	s := csvSite(t)
	s.top = "parallel: 2\ndefaults: {key: [id]}"
	s.table += "}\n  twice: {source: {file: twice.csv}}\n  gone: {source: {file: gone.csv}"
	s.csv("1,a")
	s.write("twice.csv", "id\n1\n1\n")
	var results []pipeline.Result
	s.sends(func() (err error) {
		results, err = s.open().Run(t.Context(), pipeline.RunOptions{})
		fails(t, err, pipeline.ExitMixed, "twice: ", "gone: ")
		return nil
	}, "c 1")
	var got []string
	for _, r := range results {
		got = append(got, fmt.Sprint(r.Table, " ", r.Status, " ", r.Code))
	}
	equal(t, got, []string{"t ok 0", "twice refused 5", "gone failed 4"})

	_, err := s.open().Run(t.Context(), pipeline.RunOptions{Tables: []string{"twise"}})
	fails(t, err, pipeline.ExitConfig, `did you mean "twice"?`)
}

func TestShapeSettings(t *testing.T) {
	s := postgresSite(t, `CREATE TABLE t (id int PRIMARY KEY, a text, secret text, made text, shop int);
		INSERT INTO t VALUES (1, 'x', 's', '20240131', 1), (2, 'y', 's', '00000000', 1), (3, 'z', 's', '', 2)`)
	s.table = `source: {connection: db, table: t, where: "shop = 1"}, rename: {a: b}, exclude: [secret, shop], deletes: false,
		types: {made: {type: date, format: "%Y%m%d", null_if: ["00000000"]}}`
	s.table = strings.ReplaceAll(s.table, "\n\t\t", " ")
	events := s.run("c 1", "c 2")
	equal(t, events[0].After, row{"id": int64(1), "b": "x", "made": "2024-01-31"})
	equal(t, events[1].After, row{"id": int64(2), "b": "y", "made": nil})
	s.sql(`DELETE FROM t WHERE id = 2; UPDATE t SET secret = 'other'`)
	s.run()
	s.sql(`INSERT INTO t VALUES (2, 'back', 's', '00000000', 1)`)
	equal(t, s.run("u 2")[0].Before["b"], any("y"))
}

func TestQuerySource(t *testing.T) {
	s := postgresSite(t, `CREATE TABLE t (id int, shop text); INSERT INTO t VALUES (1, 'a'), (2, 'a'), (3, 'b')`)
	s.table = `source: {connection: db, query: "SELECT shop, count(*) AS n FROM t GROUP BY shop"}, key: [shop]`
	s.run("c a", "c b")
	s.sql(`INSERT INTO t VALUES (4, 'b')`)
	equal(t, s.run("u b")[0].After, row{"shop": "b", "n": int64(2)})
}

func TestServersThatCannotBeReached(t *testing.T) {
	t.Parallel()
	t.Run("kafka", func(t *testing.T) {
		s := csvSite(t)
		s.csv("1,a")
		s.top, s.brokers = "retry_for: 0s", []string{closedPort(t)}
		_, err := s.try(pipeline.RunOptions{})
		fails(t, err, pipeline.ExitFailed, "t: kafka", s.brokers[0], "nothing was stored")
		equal(t, s.stateFiles(), nil)
	})
	t.Run("postgres", func(t *testing.T) {
		s := csvSite(t)
		s.top, s.table, s.database = "retry_for: 0s", "source: {connection: db, table: t}", "postgres://u:hunter2@"+closedPort(t)+"/db"
		s.refuses(pipeline.ExitFailed, "refused")
	})
	t.Run("missing table", func(t *testing.T) {
		postgresSite(t, `CREATE TABLE tt (id int)`).refuses(pipeline.ExitConfig, `no table "t"`, "tt")
	})
}
