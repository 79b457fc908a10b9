package pipeline_test

import (
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fulldelta/fulldelta/pipeline"
)

// step is some SQL, then a run and its records. Values are checked in the first record.
type step struct {
	sql           string
	want          []string
	before, after row
}

func records(list ...string) []string { return list }

func TestComparison(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		columns, settings string
		steps             []step
	}{
		"NULL and the empty string differ": {"id int PRIMARY KEY, v text", "", []step{
			{sql: `INSERT INTO t VALUES (1, NULL)`, want: records("c 1")},
			{sql: `UPDATE t SET v = ''`, want: records("u 1"), before: row{"v": nil}, after: row{"v": ""}}, {},
			{sql: `UPDATE t SET v = NULL`, want: records("u 1"), before: row{"v": ""}, after: row{"v": nil}}, {}}},
		"text moves between columns": {"id int PRIMARY KEY, a text, b text", "", []step{
			{sql: `INSERT INTO t VALUES (1, 'ab', 'c')`, want: records("c 1")},
			{sql: `UPDATE t SET a = 'a', b = 'bc'`, want: records("u 1")}}},
		"digits move between key parts": {"a text, b text, PRIMARY KEY (a, b)", "", []step{
			{sql: `INSERT INTO t VALUES ('1', '23')`, want: records("c 1|23")},
			{sql: `INSERT INTO t VALUES ('12', '3')`, want: records("c 12|3")}}},
		"an empty key part is filled": {"a int, b text, PRIMARY KEY (a, b)", "", []step{
			{sql: `INSERT INTO t VALUES (1, '')`, want: records("c 1|")},
			{sql: `UPDATE t SET b = 'A'`, want: records("d 1|", "t 1|", "c 1|A")}}},
		"a deleted row returns": {"id int PRIMARY KEY, v text", "", []step{
			{sql: `INSERT INTO t VALUES (1, 'a'), (2, 'b')`, want: records("c 1", "c 2")},
			{sql: `DELETE FROM t WHERE id = 2`, want: records("d 2", "t 2")},
			{sql: `INSERT INTO t VALUES (2, 'b')`, want: records("c 2")}}},
		"collation and order do not matter": {`id text COLLATE "C" PRIMARY KEY`, "", []step{
			{sql: `INSERT INTO t VALUES ('a'), ('B'), ('a-b'), ('ab')`, want: records("c B", "c a", "c a-b", "c ab")},
			{sql: `ALTER TABLE t ALTER id TYPE text COLLATE "en-x-icu"; CLUSTER t USING t_pkey`},
			{sql: `DELETE FROM t; INSERT INTO t VALUES ('ab'), ('a-b'), ('B'), ('a')`}}},
		"text keys are not numbers": {"id text PRIMARY KEY", "", []step{
			{sql: `INSERT INTO t VALUES ('01'), ('1')`, want: records("c 01", "c 1")}}},
		"numbers are exact": {"id int PRIMARY KEY, v numeric", "", []step{
			{sql: `INSERT INTO t VALUES (1, 1.0), (2, 183.9382)`, want: records("c 1", "c 2")},
			{sql: `UPDATE t SET v = 1.00 WHERE id = 1`},
			{sql: `UPDATE t SET v = 183.9383 WHERE id = 2`, want: records("u 2"), before: row{"v": "183.9382"}, after: row{"v": "183.9383"}},
			{sql: `INSERT INTO t VALUES (3, 1E+30)`, want: records("c 3"), after: row{"v": "1" + strings.Repeat("0", 30)}},
			{sql: `INSERT INTO t VALUES (4, 1E-30)`, want: records("c 4"), after: row{"v": "0." + strings.Repeat("0", 29) + "1"}}}},
		"NaN equals NaN": {"id int PRIMARY KEY, v float8", "", []step{
			{sql: `INSERT INTO t VALUES (1, 'NaN')`, want: records("c 1")},
			{sql: `UPDATE t SET v = 'Infinity'::float8 - 'Infinity'`},
			{sql: `UPDATE t SET v = 'Infinity'`, want: records("u 1"), before: row{"v": "NaN"}, after: row{"v": math.Inf(1)}}}},
		"the first and the last year": {"id int PRIMARY KEY, a timestamp, b date", "", []step{
			{sql: `INSERT INTO t VALUES (1, '9999-12-31 23:59:59', '0001-01-01')`, want: records("c 1"), after: row{"a": "9999-12-31T23:59:59", "b": "0001-01-01"}}, {}}},
		"infinity is clamped": {"id int PRIMARY KEY, v timestamp", ", types: {v: {clamp: true}}", []step{
			{sql: `INSERT INTO t VALUES (1, 'infinity')`, want: records("c 1"), after: row{"v": "9999-12-31T23:59:59.999999"}}, {}}},
		"the server's time zone does not matter": {"id int PRIMARY KEY, a timestamp, b timestamptz, c tstzrange", "", []step{
			{sql: `INSERT INTO t VALUES (1, '2024-03-31 02:30', '2024-03-31 02:30Z', '[2024-03-31 02:30Z,)')`, want: records("c 1"),
				after: row{"a": "2024-03-31T02:30:00", "b": "2024-03-31T02:30:00Z"}},
			{sql: `DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET timezone = ''Europe/Berlin''', current_database()); END $$`}}},
		"an ignored column keeps its old image": {"id int PRIMARY KEY, v text, seen int", ", ignore: [seen]", []step{
			{sql: `INSERT INTO t VALUES (1, 'a', 1)`, want: records("c 1")},
			{sql: `UPDATE t SET seen = 2`},
			{sql: `UPDATE t SET v = 'b', seen = 3`, want: records("u 1"), before: row{"v": "a", "seen": int64(1)}, after: row{"v": "b", "seen": int64(3)}}}},
		"only compared columns count": {"id int PRIMARY KEY, v text, w text", ", compare: [v]", []step{
			{sql: `INSERT INTO t VALUES (1, 'a', 'a'), (2, 'a', 'a')`, want: records("c 1", "c 2")},
			{sql: `UPDATE t SET w = 'b'; UPDATE t SET v = 'b' WHERE id = 2`, want: records("u 2")}}},
		"columns change order": {"id int PRIMARY KEY, a text, b text", "", []step{
			{sql: `INSERT INTO t VALUES (1, 'a', 'b')`, want: records("c 1")},
			{sql: `CREATE TABLE u AS SELECT b, a, id FROM t; DROP TABLE t; ALTER TABLE u RENAME TO t; ALTER TABLE t ADD PRIMARY KEY (id)`}}},
		"a default is not a value": {"id int PRIMARY KEY, v text DEFAULT 'x'", "", []step{
			{sql: `INSERT INTO t VALUES (1)`, want: records("c 1")},
			{sql: `UPDATE t SET v = NULL`, want: records("u 1"), before: row{"v": "x"}, after: row{"v": nil}}}},
	} {
		t.Run(name, func(t *testing.T) {
			s := postgresSite(t, "CREATE TABLE t ("+c.columns+")")
			s.table += c.settings
			for _, step := range c.steps {
				s.sql(step.sql)
				events := s.run(step.want...)
				if len(events) > 0 {
					holds(t, events[0].Before, step.before)
					holds(t, events[0].After, step.after)
				}
			}
		})
	}
}

// holds checks some of a row's fields.
func holds(t *testing.T, got, want row) {
	t.Helper()
	for field, value := range want {
		if v, ok := got[field]; !ok || v != value {
			t.Errorf("%s is %#v, want %#v, in %v", field, v, value, got)
		}
	}
}

func TestNamesThatAvroForbids(t *testing.T) {
	s := postgresSite(t, `CREATE TABLE t (id int PRIMARY KEY, "/BIC/A" text, "_BIC_A" text, "1X" text); INSERT INTO t VALUES (1, 'a', 'b', 'c')`)
	first := s.run("c 1")[0].After
	equal(t, len(first), 4)
	holds(t, first, row{"_BIC_A": "b", "_1X": "c"})
	s.sql(`UPDATE t SET "/BIC/A" = 'x'`)
	equal(t, slices.Sorted(maps.Keys(s.run("u 1")[0].After)), slices.Sorted(maps.Keys(first)))
}

func TestBadRowsAreRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ rows, message string }{
		"duplicate key": {`(100, 'A7', NULL), (100, 'A7', NULL)`, `key (100, "A7") appears twice`},
		"NULL key":      {`(100, NULL, NULL)`, `key (100, NULL), column "b"`},
		"infinity":      {`(100, 'A7', 'infinity')`, `key (100, "A7"), column "v"`},
	} {
		t.Run(name, func(t *testing.T) {
			s := postgresSite(t, `CREATE TABLE t (a int, b text, v date); INSERT INTO t VALUES `+c.rows)
			s.table += ", key: [a, b]"
			s.refuses(pipeline.ExitRefused, c.message)
			s.sql(`DELETE FROM t; INSERT INTO t VALUES (1, 'x', NULL)`)
			s.run("c 1|x")
			s.sql(`INSERT INTO t VALUES ` + c.rows)
			s.refuses(pipeline.ExitRefused, c.message)
		})
	}
}

func TestMisspeltColumnsAreRefusedBeforeReading(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"key", "compare", "ignore"} {
		t.Run(setting, func(t *testing.T) {
			s := postgresSite(t, `CREATE VIEW t AS SELECT 1/g AS id, 1 AS amount FROM generate_series(0, 1) g`) // a read would fail
			if s.table += ", " + setting + ": [amuont]"; setting != "key" {
				s.table += ", key: [id]"
			}
			s.refuses(pipeline.ExitConfig, `did you mean "amount"?`)
		})
	}
}

func TestAFailedReadIsNoDelete(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{"too few cells": "id,v\n1,a\n2", "open quote": "id,v\n1,a\n2,\"b", "no rows": "id,v\n"} {
		t.Run(name, func(t *testing.T) {
			s := csvSite(t)
			s.csv("1,a 2,b 3,c")
			s.run("c 1", "c 2", "c 3")
			s.write("t.csv", text)
			s.refuses(pipeline.ExitRefused)
		})
	}
	const big = `CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT g, md5(g::text) FROM generate_series(1, 3000) g`
	t.Run("dropped connection", func(t *testing.T) {
		s := postgresSite(t, big)
		s.run(anything)
		s.dropping(140_000, 100) // near the end, where no guard would notice
		s.top = "retry_for: 0s"
		s.refuses(pipeline.ExitFailed)
	})
	t.Run("a retried read starts over", func(t *testing.T) {
		s := postgresSite(t, big)
		s.run(anything)
		s.sql(`UPDATE t SET v = 'x' WHERE id = 7`)
		s.dropping(140_000, 2)
		s.run("u 7")
	})
}

func TestMassDeletes(t *testing.T) {
	s := csvSite(t)
	s.csv(numbered(1000, "a"))
	s.run(anything)
	s.csv(numbered(749, "a"))
	s.refuses(pipeline.ExitRefused, "251 of 1000 rows", `"00749", "00750"`, "max_delete_percent", "--allow-deletes")
	s.csv(numbered(750, "a"))
	equal(t, len(s.run(anything)), 2*250)
	s.csv("")
	s.refuses(pipeline.ExitRefused, "empty", "--allow-deletes")
	equal(t, len(s.runWith(pipeline.RunOptions{Allow: pipeline.Allow{Deletes: true}}, anything)), 2*750)
	s.run()
}

func TestTwoRunsAtOnce(t *testing.T) {
	s := csvSite(t)
	s.csv(numbered(500, "a"))
	var codes [2]int
	events := s.sends(func() error {
		var group sync.WaitGroup
		for i, p := range []*pipeline.Pipeline{s.open(), s.open()} {
			group.Go(func() {
				_, err := p.Run(t.Context(), pipeline.RunOptions{})
				codes[i] = pipeline.ExitCode(err)
			})
		}
		group.Wait()
		return nil
	}, anything)
	equal(t, len(events), 500)
	if sum := codes[0] + codes[1]; sum != 0 && sum != pipeline.ExitBusy {
		t.Errorf("exit codes %v", codes)
	}
}
