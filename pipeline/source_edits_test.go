package pipeline_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/fulldelta/fulldelta/internal/dev/hanatest"
	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/pipeline"
)

// twoHomes has the rows 1 and 2 in public.t, and 1 alone in other.t.
const twoHomes = `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2);
	CREATE SCHEMA other; CREATE TABLE other.t (id int PRIMARY KEY); INSERT INTO other.t VALUES (1);`

var oneDelete = pipeline.RunOptions{Allow: pipeline.Allow{MaxDeletes: new(int64(1))}}

func TestSourceThatLeadsElsewhere(t *testing.T) {
	t.Parallel()
	otherPath := func(s *site) { s.database = withParameter(s.t, s.database, "search_path", "other") }
	otherDatabase := func(s *site) {
		s.database = testenv.Postgres(s.t)
		s.sql(twoHomes + "DELETE FROM t WHERE id = 2")
	}
	for name, c := range map[string]struct {
		source string
		edit   func(*site)
	}{
		"where":                 {"table: t", func(s *site) { s.table = strings.Replace(s.table, "table: t", "table: t, where: id < 2", 1) }},
		"database":              {"table: t", otherDatabase},
		"database of a query":   {"query: TABLE public.t", otherDatabase},
		"search path":           {"table: t", otherPath},
		"search path of query":  {"query: TABLE t", otherPath},
		"search path of where":  {"schema: public, table: t, where: id IN (TABLE t)", otherPath},
		"table that shadows it": {"table: t", func(s *site) { s.sql("ALTER SCHEMA other RENAME TO postgres") }},
	} {
		t.Run(name, func(t *testing.T) {
			s := postgresSite(t, twoHomes)
			s.database = withParameter(t, s.database, "search_path", "postgres,public")
			s.table = "source: {connection: db, " + c.source + "}, key: id"
			s.run("c 1", "c 2")
			s.loseState()
			s.recover()
			c.edit(s)
			s.refuses(pipeline.ExitRefused, "has been edited", "--max-deletes 1")
			s.runWith(oneDelete, "d 2", "t 2")
			s.sql("INSERT INTO t VALUES (0)")
			s.run(anything)
			s.sql("DELETE FROM t WHERE id = 0")
			s.run(anything)
		})
	}
}

func TestWhatIsNoEdit(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]string{"table": "table: t", "query": "query: TABLE t"} {
		t.Run(name, func(t *testing.T) {
			s := postgresSite(t, twoHomes+"INSERT INTO t VALUES (3); INSERT INTO other.t VALUES (2)")
			s.table = "source: {connection: db, " + source + "}, key: id"
			s.run("c 1", "c 2", "c 3")
			s.sql("ALTER SCHEMA public RENAME TO old; ALTER SCHEMA other RENAME TO public")
			s.run("d 3", "t 3")
			s.sql("DELETE FROM t WHERE id = 2")
			s.database = withParameter(t, strings.Replace(s.database, "127.0.0.1", "localhost", 1), "search_path", "public,old")
			s.run("d 2", "t 2")
		})
	}
	t.Run("file", func(t *testing.T) {
		s := csvSite(t)
		s.csv("1,a 2,b")
		s.run("c 1", "c 2")
		s.write("u.csv", "id,v\n1,a\n")
		s.table = "source: {file: u.csv}, key: id"
		s.run("d 2", "t 2")
	})
}

// stripMarkers writes the markers again as a release did that kept nothing of the source in them.
func (s *site) stripMarkers() {
	ctx, topic := s.t.Context(), s.topic()+".runs"
	var markers []*kgo.Record
	must(s.t, testenv.Records(ctx, s.brokers, topic, func(r *kgo.Record) error {
		var fields map[string]json.RawMessage
		must(s.t, json.Unmarshal(r.Value, &fields))
		delete(fields, "source")
		delete(fields, "witness")
		value, err := json.Marshal(fields)
		markers = append(markers, &kgo.Record{Topic: topic, Key: r.Key, Value: value, Headers: r.Headers})
		return err
	}))
	topics := s.topics()
	topics.drop(topic)
	topics.create(topic, 1, map[string]*string{"retention.ms": new("-1")})
	must(s.t, topics.client.ProduceSync(ctx, markers...).FirstErr())
}

func TestEditAfterRecoveryFromOlderMarkers(t *testing.T) {
	s := postgresSite(t, twoHomes)
	s.run("c 1", "c 2")
	s.stripMarkers()
	s.loseState()
	s.recover()
	table, database := s.table, s.database
	s.table = "source: {connection: db, table: t, where: id < 2}"
	s.refuses(pipeline.ExitRefused, "has been edited")
	s.table, s.database = table, withParameter(t, database, "search_path", "other")
	s.refuses(pipeline.ExitRefused, "has been edited")
	s.database = database
	s.sql("DELETE FROM t WHERE id = 2")
	s.run("d 2", "t 2")
}

func TestComparisonTableThatLeadsElsewhere(t *testing.T) {
	s := postgresSite(t, twoHomes+"CREATE TABLE m AS TABLE t; CREATE TABLE other.m AS TABLE t; INSERT INTO other.m VALUES (3)")
	s.table = "source: {connection: db, schema: public, table: t}, compare_to: {connection: db, table: m, when: always}"
	s.run()
	s.database = withParameter(t, s.database, "search_path", "other")
	_, err := s.open().Plan(t.Context(), pipeline.PlanOptions{})
	fails(t, err, pipeline.ExitRefused, `"compare_to" has been edited`)
	s.refuses(pipeline.ExitRefused, `"compare_to" has been edited`)
	s.runWith(oneDelete, "d 3", "t 3")
	s.sql("UPDATE m SET id = 4 WHERE id = 3")
	s.run("d 4", "t 4")
}

func TestAnotherCurrentSchemaInHANA(t *testing.T) {
	t.Parallel()
	for name, source := range map[string]string{"table": "table: T", "query": "query: SELECT * FROM T"} {
		t.Run(name, func(t *testing.T) {
			s := csvSite(t)
			s.database, s.table = hanatest.Start(t, hanatest.Options{}).URL, "source: {connection: db, "+source+"}, key: ID"
			hanatest.Exec(t, s.database, "CREATE TABLE T (ID INT)", "INSERT INTO T VALUES (1)", "INSERT INTO T VALUES (2)",
				"CREATE SCHEMA OTHER", "CREATE TABLE OTHER.T (ID INT)", "INSERT INTO OTHER.T VALUES (1)")
			s.run("c 1", "c 2")
			s.database = withParameter(t, s.database, "defaultSchema", "OTHER")
			s.refuses(pipeline.ExitRefused, "has been edited")
			s.runWith(oneDelete, "d 2", "t 2")
		})
	}
}
