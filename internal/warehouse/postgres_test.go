package warehouse_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/retry"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/stream"
	"github.com/fulldelta/fulldelta/schemas"
)

func TestPostgresOwnTypes(t *testing.T) {
	db := newPostgres(t)
	db.exec(t, `CREATE TYPE mood AS ENUM ('up', 'down')`, `CREATE DOMAIN code AS varchar(2) NOT NULL`,
		`CREATE TABLE m (id mood, j json, c code, a numeric(3,1)[], at timestamptz(0))`)
	target := mirror("m")
	target.ChangeTime = "at"
	f := db.feed(t, target, "id:string", "j:string", "c:string", "a:string")
	f.step += 900 * time.Millisecond
	f.send(`>up|{"a": 1}|x|{1.5}`, `>down|[]|y|NULL`)
	f.send(`>up|{"a": 1}|x|{1.5}`, `down|[]|y|NULL>`)
	wantError(t, f.deliver(sink.Mode{}, f.run(`>up|1|xyz|NULL`)), fault.ErrRefused, `column "c"`)
	wantError(t, f.deliver(sink.Mode{}, f.run(`>up|1|x|{1.55}`)), fault.ErrRefused, `key up, column "a"`)
	must(t, f.deliver(sink.Mode{Snapshot: true}, f.run(`>up|{"a": 1}|x|{1.5}`)))
	db.want(t, `SELECT * FROM m`, `up|{"a": 1}|x|{1.5}|01:00:00+00`)
}

func TestPostgresLongNames(t *testing.T) {
	db, long := newPostgres(t), strings.Repeat("ä", 40)
	f := db.feed(t, mirror("m"), "id:int", long+":string")
	f.send(">1|a")
	f.send(">1|b")
	db.want(t, `SELECT "`+long+`" FROM m`, "b")
	f = db.feed(t, mirror("two"), "id:int", long+"1:string", long+"2:string")
	wantError(t, f.deliver(sink.Mode{}, f.run()), fault.ErrRefused, "both go into")
	_, err := db.feed(t, mirror(long), pair...).Position(t.Context())
	wantError(t, err, fault.ErrConfig, "63 bytes")
}

func TestPostgresSmallRunsUseTheIndex(t *testing.T) {
	db := newPostgres(t)
	db.exec(t, `CREATE TABLE m AS SELECT i AS id, 'a' AS v FROM generate_series(1, 50000) i`,
		`CREATE TABLE h AS SELECT *, timestamp '2020-01-01' AS "from", NULL::timestamp AS "to" FROM m`, `ANALYZE m, h`)
	feeds := []*feed{db.feed(t, mirror("m"), pair...), db.feed(t, history("h"), pair...)}
	for _, f := range feeds {
		must(t, f.deliver(sink.Mode{Silent: true}, f.run()))
	}
	// The position is updated before and after a run, so a trigger can count the rows scanned in between.
	db.exec(t, `CREATE TABLE scans (target text, rows bigint)`,
		`CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO scans VALUES (NEW.target, pg_stat_get_xact_tuples_returned(NEW.target::regclass)); RETURN NEW; END $$`,
		`CREATE TRIGGER note AFTER UPDATE ON fulldelta_position FOR EACH ROW EXECUTE FUNCTION note()`)
	for _, f := range feeds {
		f.send("1|a>1|b", "2|a>", ">0|a")
	}
	db.want(t, `SELECT target, count(*), max(rows) - min(rows) < 100 FROM scans GROUP BY 1`, "m|2|true", "h|2|true")
}

// A run much larger than its table is applied after the connection is lost in the middle of it.
func TestPostgresLargeRunSurvivesALostConnection(t *testing.T) {
	db := newPostgres(t)
	f := db.feed(t, history("h"), pair...)
	f.Sink = db.open(history("h"), sink.TargetOptions{Feed: "f", Retry: retry.Policy{For: time.Minute}})
	f.send(">0|a")
	db.exec(t, "ANALYZE h")
	many := []string{"0|a>0|b"}
	for i := range 30_000 {
		many = append(many, fmt.Sprintf(">%d|x", i+1))
	}
	run, seen := f.run(many...), 0
	open := run.Changes
	run.Changes = func(ctx context.Context) (schemas.Stream[schemas.Change], error) {
		changes, err := open(ctx)
		return stream.Map(changes, func(c schemas.Change) (schemas.Change, error) {
			if seen++; seen == 10_000 {
				db.want(t, "SELECT id, v FROM h", "0|a")
				db.want(t, `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
					WHERE datname = current_database() AND application_name = 'fulldelta' AND xact_start IS NOT NULL`, "true")
			}
			return c, nil
		}), err
	}
	must(t, f.deliver(sink.Mode{}, run))
	db.want(t, `SELECT count(*), count("to") FROM h`, "30002|1")
}

// BenchmarkRepair mends a mirror of 5 million rows, of which 1% are wrong.
func BenchmarkRepair(b *testing.B) {
	const rows = 5_000_000
	db := newPostgres(b)
	f := db.feed(b, mirror("m"), "id:long", "name:string")
	f.send()
	db.exec(b, fmt.Sprintf("INSERT INTO m SELECT n, 'customer ' || n FROM generate_series(1, %d) n", rows), "ANALYZE m")
	r, codec := f.snapshot(), schemas.NewCodec(f.table)
	r.Snapshot.Changes = func(context.Context) (schemas.Stream[schemas.Change], error) {
		return &customers{codec: codec, rows: rows}, nil
	}
	for b.Loop() {
		b.StopTimer()
		db.exec(b, "UPDATE m SET name = 'wrong' WHERE id % 100 = 0")
		b.StartTimer()
		d, err := f.repair(r)
		if err != nil || d.Total() != rows/100 {
			b.Fatal(brief(d), err)
		}
	}
}

type customers struct {
	codec      *schemas.Codec
	rows, last int64
}

func (c *customers) Close() error { return nil }

func (c *customers) Next(context.Context) (schemas.Change, bool, error) {
	c.last++
	row, err := c.codec.Encode([]schemas.Value{{Int: c.last}, {Bytes: fmt.Append(nil, "customer ", c.last)}})
	return schemas.Change{Key: row.Key, After: row.Value}, c.last <= c.rows, err
}

// BenchmarkFirstLoad reports a mirror's first load as a multiple of a plain COPY into the same table.
func BenchmarkFirstLoad(b *testing.B) {
	const rows = 2_000_000
	db := newPostgres(b)
	f := db.feed(b, mirror("m"), "id:long", "name:string", "amount:decimal(12,2)", "day:date", "seen:timestamp")
	var text bytes.Buffer
	changes := make([]schemas.Change, rows)
	for i := range changes {
		line := fmt.Sprintf("%d|customer %d|%d.%02d|2024-03-%02d|2024-03-01T10:11:%02d", i, i%9973, i%100_000, i%100, 1+i%28, i%60)
		changes[i] = f.change(">" + line)
		text.WriteString(line + "\n")
	}
	conn, err := pgconn.Connect(b.Context(), db.url)
	must(b, err)
	defer conn.Close(b.Context())
	_, err = f.Prepare(b.Context(), f.table, false)
	must(b, err)
	timed := func(load func() error) time.Duration {
		db.exec(b, "TRUNCATE m")
		start := time.Now()
		must(b, load())
		return time.Since(start)
	}
	var plain, ours time.Duration
	for b.Loop() {
		plain += timed(func() error {
			_, err := conn.CopyFrom(b.Context(), bytes.NewReader(text.Bytes()), "COPY m FROM STDIN (DELIMITER '|')")
			return err
		})
		run := f.run()
		run.Changes = func(context.Context) (schemas.Stream[schemas.Change], error) {
			return &changeStream{changes: changes}, nil
		}
		ours += timed(func() error { return f.deliver(sink.Mode{}, run) })
	}
	db.want(b, "SELECT count(*) FROM m", fmt.Sprint(rows))
	b.ReportMetric(float64(ours)/float64(plain), "x-COPY")
}
