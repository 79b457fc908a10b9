package pipeline_test

import (
	"strings"
	"testing"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/pipeline"
)

var allowSchemaChange = pipeline.RunOptions{Allow: pipeline.Allow{SchemaChange: true}}

func TestAnAddedColumn(t *testing.T) {
	t.Parallel()
	for _, framing := range []string{"registry", "single object"} {
		t.Run(framing, func(t *testing.T) {
			s := postgresSite(t, `CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT g, 'a' FROM generate_series(1, 300) g`)
			if s.top = "keep_snapshots: 1"; framing == "registry" {
				s.registry = testenv.Registry(t)
			}
			first := s.run(anything)[0]
			s.sql(`ALTER TABLE t ADD note text; UPDATE t SET note = 'n' WHERE id = 1`)
			update := s.run("u 1")[0]
			equal(t, []row{update.Before, update.After}, []row{{"id": int64(1), "v": "a", "note": nil}, {"id": int64(1), "v": "a", "note": "n"}})
			equal(t, []any{update.KeyBytes, update.Partition}, []any{first.KeyBytes, first.Partition})
			s.run()

			// Older runs keep their own schema.
			must(t, s.replay(pipeline.ReplayOptions{Snapshot: true, To: 1, Topic: s.name + ".old"}))
			equal(t, s.events(s.name + ".old")[0].After, first.After)
			must(t, s.replay(pipeline.ReplayOptions{From: 1}))
			equal(t, s.verify().TopicRun, 3)
			s.loseState()
			s.recover()
			s.run()
		})
	}
}

func TestAFilledColumnDoesNotFlood(t *testing.T) {
	s := postgresSite(t, `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 300)`)
	s.run(anything)
	s.sql(`ALTER TABLE t ADD note text NOT NULL DEFAULT ''; UPDATE t SET note = 'n' WHERE id = 7`)
	s.refuses(pipeline.ExitRefused, "update 300 of 300", "null_if", "--allow-updates")
	s.table += `, types: {note: {null_if: [""]}}`
	s.run("u 7")
}

func TestNewColumnsCanBeHeldOrRefused(t *testing.T) {
	s := csvSite(t)
	table := s.table
	s.csv("1,a")
	s.run("c 1")
	s.write("t.csv", "id,w,v\n1,new,b\n")
	s.table = table + ", new_columns: fail"
	s.refuses(pipeline.ExitRefused, `column "w" (string) is new`, "--allow-schema-change")
	s.table = table + ", new_columns: hold"
	equal(t, s.run("u 1")[0].After, row{"id": "1", "v": "b"})
	equal(t, strings.Contains(s.log.String(), "holding back new columns"), true)
	equal(t, s.runWith(allowSchemaChange, "u 1")[0].After, row{"id": "1", "v": "b", "w": "new"})
	s.run()
}

func TestWidenedColumns(t *testing.T) {
	s := postgresSite(t, `CREATE TABLE t (id int PRIMARY KEY, n int, f real, d numeric(5,2)); INSERT INTO t VALUES (1, 1, 0.1, 1.5), (2, 2, 2, 2)`)
	first := s.run("c 1", "c 2")[0]
	s.sql(`ALTER TABLE t ALTER id TYPE bigint, ALTER n TYPE bigint, ALTER f TYPE float8, ALTER d TYPE numeric(20,2)`)
	s.run()
	s.sql(`UPDATE t SET n = 1e12, d = 1e15 WHERE id = 1`)
	update := s.run("u 1")[0]
	holds(t, update.After, row{"n": int64(1e12), "d": "1000000000000000.00"})
	equal(t, update.KeyBytes, first.KeyBytes)
	s.sql(`INSERT INTO t (id) VALUES (1e12)`)
	s.refuses(pipeline.ExitRefused, "1000000000000")
}

func TestDroppedAndRetypedColumns(t *testing.T) {
	s := postgresSite(t, `CREATE TABLE t (id int PRIMARY KEY, v text, n bigint, d numeric(5,2)); INSERT INTO t VALUES (1, 'a', 1, 1), (2, 'b', 2, 2)`)
	s.run("c 1", "c 2")
	s.sql(`ALTER TABLE t DROP v, ALTER n TYPE int`)
	s.refuses(pipeline.ExitRefused, `column "v" is gone`, `"n" changes from long to int`, "--allow-schema-change")
	s.runWith(allowSchemaChange)
	s.sql(`ALTER TABLE t ADD v text; UPDATE t SET v = 'b' WHERE id = 2`)
	holds(t, s.run("u 2")[0].Before, row{"v": nil})
	equal(t, s.verify().TopicRun, 3) // key 1's old "a" does not come back

	// Without a registry, consumers could not see a new scale, even after a gap.
	s.sql(`ALTER TABLE t ALTER d TYPE numeric(6,3)`)
	_, err := s.try(allowSchemaChange)
	fails(t, err, pipeline.ExitRefused, "without a schema registry", "rename")
	table := s.table
	s.table = table + ", exclude: [d]"
	s.runWith(allowSchemaChange)
	s.table = table
	s.refuses(pipeline.ExitRefused, "without a schema registry")
	s.table = table + ", rename: {d: d3}"
	holds(t, s.run("u 1", "u 2")[0].After, row{"d3": "1.000"})
}

func TestAnotherKeyIsAlwaysRefused(t *testing.T) {
	s := csvSite(t)
	s.csv("1,a")
	s.run("c 1")
	for table, message := range map[string]string{"key: [id, v]": "was (id) and is now (id, v)", "key: id, types: {id: int}": "from string to int"} {
		s.table = "source: {file: t.csv}, " + table
		_, err := s.try(allowSchemaChange)
		fails(t, err, pipeline.ExitRefused, message, "new name")
	}
}

func TestTargetsFollowTheSchema(t *testing.T) {
	s := postgresSite(t, `CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2)`)
	s.table += ", targets: [{connection: db, table: direct, mode: mirror}, {connection: db, table: loaded, mode: mirror, via: kafka}]"
	s.run("c 1", "c 2")
	s.sql(`ALTER TABLE t ADD note text, ALTER n TYPE bigint; UPDATE t SET note = 'n', n = 1e12 WHERE id = 2`)
	s.run("u 2")
	_, err := s.open().Load(t.Context(), pipeline.LoadOptions{})
	must(t, err)
	for _, target := range []string{"direct", "loaded"} {
		s.sql(`DO $$ BEGIN ASSERT (SELECT array_agg((id, n, note)::text ORDER BY id) FROM ` + target + `) = ARRAY['(1,1,)', '(2,1000000000000,n)']; END $$`)
	}
}
