package postgres_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
)

// racing has a table that shows the rows 1 and 2 in several ways. Planning gate() waits for an advisory lock.
const racing = `CREATE SCHEMA live; CREATE SCHEMA stage; CREATE SCHEMA early; CREATE SCHEMA late;
	CREATE TABLE live.t (id int); INSERT INTO live.t VALUES (1), (2);
	CREATE TABLE stage.t (id int); CREATE TABLE late.t (id int); CREATE TABLE early.spare (id int);
	CREATE VIEW live.v AS TABLE live.t; CREATE VIEW stage.v AS TABLE stage.t;
	CREATE MATERIALIZED VIEW live.m AS TABLE live.t;
	CREATE TABLE live.split (id int) PARTITION BY LIST (id);
	CREATE TABLE live.one PARTITION OF live.split FOR VALUES IN (1);
	CREATE TABLE live.two PARTITION OF live.split FOR VALUES IN (2); INSERT INTO live.split TABLE live.t;
	CREATE TABLE live.parent AS TABLE live.one; CREATE TABLE live.child () INHERITS (live.parent); INSERT INTO live.child VALUES (2);
	CREATE TABLE live.draft AS SELECT 9 AS id;
	CREATE FUNCTION public.gate() RETURNS bool IMMUTABLE LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN true; END';
	GRANT USAGE ON SCHEMA live, stage, early, late TO ` + reader + `;
	GRANT SELECT (id) ON live.t, stage.t, late.t, early.spare, live.v, stage.v, live.m, live.split, live.parent TO ` + reader + `;
	SET search_path = live;`

const (
	swap     = "ALTER SCHEMA live RENAME TO x; ALTER SCHEMA stage RENAME TO live; ALTER SCHEMA x RENAME TO stage;"
	loadSwap = "INSERT INTO stage.t TABLE live.t;" + swap
)

// changeInView runs sql after a read has fixed its view, and before it has a plan.
func (f *fixture) changeInView(s source.Relation, sql func()) ([]string, error) {
	const atGate = "wait_event = 'advisory'"
	first := f.hold("SELECT pg_advisory_xact_lock(1)")
	result := f.readLater(s)
	f.await(1, atGate)
	second := f.connect().PgConn()
	queued := second.Exec(f.Context(), "SELECT pg_advisory_lock(1)") // it comes between the read's two transactions
	f.await(2, atGate)
	first()
	f.must(queued.Close())
	f.await(1, atGate)
	sql()
	f.must(second.Close(f.Context()))
	return result()
}

// Each change leaves the source with the rows 1 and 2, as they were.
func TestChangeBehindAName(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		source source.Relation
		change string
	}{
		"swapped schemas":            {table("t"), loadSwap},
		"swapped under a query":      {query("SELECT * FROM t"), loadSwap},
		"swapped views":              {table("v"), loadSwap},
		"swapped, with both in use":  {query("SELECT * FROM live.t UNION ALL SELECT * FROM stage.t WHERE false"), loadSwap},
		"schema gone":                {table("t"), "INSERT INTO late.t TABLE t; ALTER SCHEMA live RENAME TO x"},
		"schema gone under a query":  {query("SELECT * FROM t"), "INSERT INTO late.t TABLE t; ALTER SCHEMA live RENAME TO x"},
		"shadowed by a new table":    {query("SELECT * FROM t"), "CREATE TABLE early.t AS TABLE t; GRANT SELECT ON early.t TO " + reader},
		"shadowed by a rename":       {query("SELECT * FROM t"), "INSERT INTO early.spare TABLE t; ALTER TABLE early.spare RENAME TO t"},
		"shadowed by SET SCHEMA":     {query("SELECT * FROM t"), "INSERT INTO stage.t TABLE t; ALTER TABLE stage.t SET SCHEMA early"},
		"partition attached":         {table("split"), "DELETE FROM draft; ALTER TABLE split ATTACH PARTITION draft FOR VALUES IN (9)"},
		"child adopted":              {table("parent"), "DELETE FROM draft; ALTER TABLE draft INHERIT parent"},
		"first child adopted":        {table("t"), "DELETE FROM draft; ALTER TABLE draft INHERIT t"},
		"child of a view's table":    {table("v"), "DELETE FROM draft; ALTER TABLE draft INHERIT t"},
		"child let go (unlocked)":    {table("parent"), "INSERT INTO parent TABLE child; ALTER TABLE child NO INHERIT parent"},
		"child dropped (unlocked)":   {table("parent"), "INSERT INTO parent TABLE child; DROP TABLE child"},
		"child reloaded (unlocked)":  {table("parent"), "TRUNCATE child; INSERT INTO child VALUES (2)"},
		"child rewritten (unlocked)": {table("split"), "CREATE INDEX i ON two (id); CLUSTER two USING i"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "")
			gated := c.source
			if gated.Query == "" {
				gated.Where = "public.gate()"
			} else {
				gated.Query = "SELECT * FROM (" + gated.Query + ") AS q WHERE public.gate()"
			}
			change := func() { f.exec(c.change) }
			moments := map[string]func() ([]string, error){
				"before the plan": func() ([]string, error) { return f.changeInView(gated, change) },
			}
			if !strings.Contains(name, "unlocked") { // a plan locks them
				moments["before the statement"] = func() ([]string, error) {
					scan, err := f.open(t.Context(), c.source)
					f.must(err)
					change()
					return f.drain(scan)
				}
			}
			f.pool(1, "role="+reader, "search_path=early,live,late") // who can lock nothing
			for moment, read := range moments {
				f.exec("DROP SCHEMA IF EXISTS live, stage, early, late, x CASCADE; DROP FUNCTION IF EXISTS public.gate;" + racing)
				if rows, err := read(); !errors.Is(err, fault.ErrTransient) && (err != nil || !slices.Equal(rows, []string{"1", "2"})) {
					t.Errorf("%s: got %q, %v", moment, rows, err)
				}
				f.wantRows(c.source, "1", "2")
			}
		})
	}
}

func TestSchemasSwappedAndSwappedBack(t *testing.T) {
	f := newFixture(t, racing+"INSERT INTO stage.t VALUES (7)")
	scan, err := f.open(t.Context(), query("SELECT id + 0 AS id FROM live.t"))
	f.must(err)
	f.exec(swap)
	_, _, err = scan.Streams[0].Next(t.Context())
	f.must(err)
	f.exec(swap)
	if _, err := f.drain(scan); !errors.Is(err, fault.ErrTransient) {
		t.Errorf("got %v", err)
	}
}

func TestRangesOfSwappedSchemas(t *testing.T) {
	f := newFixture(t, "CREATE SCHEMA live; CREATE SCHEMA stage; SET search_path = live;"+big+"CREATE TABLE stage.big AS TABLE big")
	scan, err := f.openThen(source.Relation{Schema: "live", Table: "big", Parallel: 3}, func() { f.exec(swap) })
	f.must(err)
	if rows, err := f.drain(scan); len(scan.Streams) != 3 || !errors.Is(err, fault.ErrTransient) {
		t.Errorf("got %d rows in %d streams, %v", len(rows), len(scan.Streams), err)
	}
}

// What cannot mislead a statement that has begun must not cost a long read.
func TestHarmlessChangesDuringARead(t *testing.T) {
	f := newFixture(t, racing)
	for _, change := range []string{
		"GRANT SELECT ON ALL TABLES IN SCHEMA live TO PUBLIC; GRANT USAGE ON SCHEMA live TO PUBLIC; ANALYZE",
		"CREATE TABLE three (id int); ALTER TABLE split ATTACH PARTITION three FOR VALUES IN (3)",
		swap,
	} {
		scan, err := f.open(t.Context(), source.Relation{Schema: "live", Table: "split"})
		f.must(err)
		_, _, err = scan.Streams[0].Next(t.Context())
		f.must(err)
		f.exec(change)
		if rest, err := f.drain(scan); err != nil || len(rest) != 1 {
			t.Errorf("%s: got %q, %v", change, rest, err)
		}
	}
	f.exec("BEGIN; ALTER SCHEMA stage RENAME TO undone; ROLLBACK")
	f.hold("ALTER SCHEMA stage RENAME TO uncommitted")
	f.wantRows(source.Relation{Schema: "stage", Table: "t"}, "1", "2")
}

func TestConcurrentDetachAndRefresh(t *testing.T) {
	f := newFixture(t, racing)
	for name, sql := range map[string]string{
		"split": "ALTER TABLE live.split DETACH PARTITION live.two CONCURRENTLY",
		"m":     "REFRESH MATERIALIZED VIEW live.m",
	} {
		scan, err := f.open(t.Context(), source.Relation{Schema: "live", Table: name})
		f.must(err)
		change := f.connect().PgConn().Exec(t.Context(), sql)
		f.await(1, waiting)
		if rows, err := f.drain(scan); err != nil || !slices.Equal(rows, []string{"1", "2"}) {
			t.Errorf("%s: got %q, %v", sql, rows, err)
		}
		f.must(change.Close())
	}
}

func TestLockWait(t *testing.T) {
	f := newFixture(t, orders+`CREATE FUNCTION hidden() RETURNS TABLE (id int) LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT o.id FROM orders o; END'`)
	f.exec("BEGIN; LOCK orders")
	for _, s := range []source.Relation{table("orders"), query("SELECT * FROM hidden()")} {
		s.LockWait = 900 * time.Millisecond
		f.wantError(s, fault.ErrTransient, fmt.Sprintf(`a lock on "orders", held by process %d`, f.conn.PgConn().PID()))
	}
}
