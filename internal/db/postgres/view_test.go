package postgres_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
)

const (
	waiting = "wait_event_type = 'Lock'"
	ours    = "application_name = 'fulldelta'"
	endless = "SELECT generate_series(1, 2000000000) AS id"

	// big has 3,200 blocks, enough for three streams.
	big = `CREATE UNLOGGED TABLE big (id int, v int, pad text) WITH (fillfactor = 10, autovacuum_enabled = off);
		INSERT INTO big SELECT g, g, repeat('x', 300) FROM generate_series(1, 6400) AS g;`
)

// hold runs sql in another session's open transaction, and returns its commit.
func (f *fixture) hold(sql string) func() {
	conn := f.connect().PgConn()
	f.must(conn.Exec(f.Context(), "BEGIN;"+sql).Close())
	return func() { f.must(conn.Exec(f.Context(), "COMMIT").Close()) }
}

func TestReloadIsNotAnEmptyTable(t *testing.T) {
	f := newFixture(t, orders+`CREATE VIEW front AS TABLE orders;
		CREATE TABLE other AS TABLE orders; GRANT SELECT ON front TO `+reader+`; GRANT SELECT (id, note) ON other TO `+reader)
	const truncate = "TRUNCATE orders; INSERT INTO orders VALUES (3, 'new')"
	for _, c := range []struct {
		role, reload string
		source       source.Relation
	}{
		{"none", truncate, table("orders")},
		{"none", truncate, query("SELECT * FROM orders")},
		{reader, truncate, table("front")},
		{reader, "TRUNCATE other; INSERT INTO other VALUES (3, 'new')", table("other")},
		{"none", "DROP TABLE other; CREATE TABLE other AS TABLE orders", table("other")},
	} {
		f.pool(1, "role="+c.role)
		commit := f.hold(c.reload)
		result := f.readLater(c.source)
		f.await(1, waiting)
		commit()
		if rows, err := result(); err != nil || !slices.Equal(rows, []string{"3|new"}) {
			t.Errorf("%+v: got %q, %v", c, rows, err)
		}
	}
}

// The TRUNCATE queues while the first transaction holds the table, so it gets
// its lock between the two transactions.
func TestReloadJustBeforeTheSnapshot(t *testing.T) {
	f := newFixture(t, orders+`CREATE TABLE gate (id int); GRANT SELECT ON gate TO `+reader+`; GRANT SELECT (id, note) ON orders TO `+reader)
	for role, want := range map[string]error{"none": nil, reader: fault.ErrTransient} {
		f.pool(1, "role="+role)
		openGate := f.hold("LOCK gate")
		result := f.readLater(query("SELECT id, note FROM orders WHERE NOT EXISTS (TABLE gate)"))
		f.await(1, waiting)
		loader := f.connect().PgConn()
		reload := loader.Exec(t.Context(), "BEGIN; TRUNCATE orders; INSERT INTO orders VALUES (3, 'new')")
		f.await(2, waiting)
		openGate()
		f.must(reload.Close())
		f.await(1, waiting)
		f.must(loader.Exec(t.Context(), "COMMIT").Close())
		if rows, err := result(); !errors.Is(err, want) || err == nil && !slices.Equal(rows, []string{"3|new"}) {
			t.Errorf("role %s: got %q, %v; want error %v", role, rows, err, want)
		}
	}
}

func TestReloadBehindAFunction(t *testing.T) {
	f := newFixture(t, orders+`CREATE FUNCTION hidden() RETURNS TABLE (id int) LANGUAGE plpgsql
		AS 'BEGIN RETURN QUERY SELECT o.id FROM orders o; END'`)
	for _, reload := range []string{
		"TRUNCATE orders; INSERT INTO orders VALUES (3, 'new')",
		"DROP TABLE orders; CREATE TABLE orders AS SELECT 3 AS id; CREATE TABLE next (id int)",
		"INSERT INTO next VALUES (3); ALTER TABLE orders RENAME TO last; ALTER TABLE next RENAME TO orders",
	} {
		scan, err := f.open(t.Context(), query("SELECT * FROM hidden()"))
		f.must(err)
		f.exec(reload)
		if rows, err := f.drain(scan); !errors.Is(err, fault.ErrTransient) || !strings.Contains(err.Error(), "public.orders") {
			t.Errorf("%s: got %q, %v", reload, rows, err)
		}
		f.wantRows(query("SELECT * FROM hidden()"), "3")
	}
}

func TestRangesShareOneSnapshot(t *testing.T) {
	f := newFixture(t, big)
	f.shape.Exclude = []string{"pad"}
	for _, c := range []struct {
		pool, parallel, streams int
		where                   string
	}{{4, 8, 3, "true"}, {4, 2, 2, "id % 2 = 0 OR v % 3 = 0 -- some"}, {2, 3, 2, "true"}, {1, 3, 1, "true"}, {4, 0, 1, "true"}} {
		f.pool(c.pool)
		want := f.column("SELECT id || '|' || v FROM big WHERE " + c.where)
		commit := f.hold("UPDATE big SET v = v + 1 WHERE id % 5 = 0")
		s := source.Relation{Table: "big", Where: c.where, Parallel: c.parallel}
		scan, err := f.openThen(s, commit) // after the snapshot, before the other connections join it
		f.must(err)
		f.exec("WITH gone AS (DELETE FROM big WHERE id % 50 = 0 RETURNING *) INSERT INTO big SELECT id + 10000, v, pad FROM gone")
		if got, err := f.drain(scan); err != nil || len(scan.Streams) != c.streams || !slices.Equal(got, want) {
			t.Errorf("%+v: %d streams, %d rows of %d, equal %t, error %v", c, len(scan.Streams), len(got), len(want), slices.Equal(got, want), err)
		}
	}
}

func TestRangesDoNotQueueBehindATruncate(t *testing.T) {
	f := newFixture(t, big)
	var wait func() error
	scan, err := f.openThen(source.Relation{Table: "big", Parallel: 3}, func() {
		wait = f.connect().PgConn().Exec(t.Context(), "TRUNCATE big").Close
		f.await(1, waiting)
	})
	f.must(err)
	if rows, err := f.drain(scan); err != nil || len(rows) != 6400 {
		t.Errorf("got %d rows, %v", len(rows), err)
	}
	f.must(wait())
}

func TestFailureIsNeverTheEnd(t *testing.T) {
	f := newFixture(t, "")
	rows, err := f.read(query("SELECT g AS id, 1/(g - 5000) FROM generate_series(1, 9000) AS g"))
	if len(rows) != 4999 || err == nil || !strings.Contains(err.Error(), "division by zero") {
		t.Errorf("got %d rows, %v", len(rows), err)
	}
	scan, err := f.open(t.Context(), query(endless))
	f.must(err)
	stream := scan.Streams[0]
	_, ok, err := stream.Next(t.Context())
	f.must(err)
	f.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND " + ours)
	for ok {
		_, ok, err = stream.Next(t.Context())
	}
	if _, _, again := stream.Next(t.Context()); !errors.Is(err, fault.ErrTransient) || !errors.Is(again, fault.ErrTransient) {
		t.Errorf("got %v, then %v", err, again)
	}
}

// Unlike a server that is stopped, a network sends no last message.
func TestConnectionCutMidRead(t *testing.T) {
	f := newFixture(t, "")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	f.must(err)
	server, err := new(net.Dialer).DialContext(t.Context(), "tcp", f.conn.PgConn().Conn().RemoteAddr().String())
	f.must(err)
	go func() {
		client, err := listener.Accept()
		if _ = listener.Close(); err == nil {
			go func() { _, _ = io.Copy(server, client) }()
			_, _ = io.CopyN(client, server, 1<<20)
			_ = client.Close()
		}
		_ = server.Close()
	}()
	address, err := url.Parse(f.url)
	f.must(err)
	address.Host = listener.Addr().String()
	f.url = address.String()
	f.pool(1)
	if rows, err := f.read(query(endless)); len(rows) == 0 || !errors.Is(err, fault.ErrTransient) || errors.Is(err, io.EOF) {
		t.Errorf("got %d rows, %v", len(rows), err)
	}
}

func TestManySourcesOnASmallPool(t *testing.T) {
	f := newFixture(t, big)
	f.pool(3)
	var results []func() ([]string, error)
	for range 8 {
		own := *f
		results = append(results, own.readLater(source.Relation{Table: "big", Parallel: 3}))
	}
	for _, result := range results {
		if rows, err := result(); err != nil || len(rows) != 6400 {
			t.Errorf("got %d rows, %v", len(rows), err)
		}
	}
}

func TestRoleTimeoutsDoNotCutTheRead(t *testing.T) {
	f := newFixture(t, "")
	f.pool(1, "statement_timeout=500", "idle_in_transaction_session_timeout=500")
	scan, err := f.openThen(query("SELECT 1 AS id FROM pg_sleep(0.6)"), func() { time.Sleep(600 * time.Millisecond) })
	f.must(err)
	if rows, err := f.drain(scan); err != nil || len(rows) != 1 {
		t.Errorf("got %q, %v", rows, err)
	}
	conn, err := f.db.Acquire(t.Context())
	f.must(err)
	defer conn.Release()
	var timeout string
	if err := conn.QueryRow(t.Context(), "SHOW statement_timeout").Scan(&timeout); err != nil || timeout != "500ms" {
		t.Errorf("the session was left with %q, %v", timeout, err)
	}
}

func TestCancelAndClose(t *testing.T) {
	f := newFixture(t, orders)
	f.pool(1)
	commit := f.hold("LOCK orders")
	for state, s := range map[string]source.Relation{
		waiting:                  table("orders"),
		"wait_event = 'PgSleep'": query("SELECT 1 AS id FROM pg_sleep(3600)"),
	} {
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan error, 1)
		go func() {
			scan, err := f.open(ctx, s)
			if err == nil {
				_, err = f.drain(scan)
			}
			done <- err
		}()
		f.await(1, state)
		cancel()
		if err := <-done; !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", state, err)
		}
		f.await(0, state)
	}
	commit()

	scan, err := f.open(t.Context(), query(endless))
	f.must(err)
	_, _, err = scan.Streams[0].Next(t.Context())
	f.must(err)
	scan.Close()
	if _, _, err := scan.Streams[0].Next(t.Context()); err == nil {
		t.Error("a closed stream looks complete")
	}
	f.wantRows(table("orders"), "1|a", "2|;--")
}
