package warehouse_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/schemas"
)

// vetted asks the sink all that a capture does before it stores a run.
func (f *feed) vetted(run sink.Run, current bool) error {
	ctx := f.t.Context()
	limits, err := f.Prepare(ctx, run.Table, true)
	must(f.t, err)
	gate := limits.Gate(&run.Run)
	if err := (sink.Mode{}).Each(ctx, &run, func(_ int64, _ schemas.Op, c schemas.Change) error { return gate(c) }); err != nil {
		return err
	}
	_, err = f.Prepare(ctx, run.Table, false)
	must(f.t, err)
	return f.Sink.(sink.Triable).Try(ctx, &run, current)
}

// refusesTwice expects the same of a run before it is stored and when it is delivered.
func (f *feed) refusesTwice(run sink.Run, parts ...string) {
	f.t.Helper()
	wantError(f.t, f.vetted(run, true), fault.ErrRefused, parts...)
	wantError(f.t, f.deliver(sink.Mode{}, run), fault.ErrRefused, parts...)
}

func (f *feed) takes(run sink.Run) {
	f.t.Helper()
	must(f.t, f.vetted(run, true))
	must(f.t, f.deliver(sink.Mode{}, run))
}

// leaving is a run after which the source has so many rows.
func (f *feed) leaving(rows int64, changes ...string) sink.Run {
	run := f.run(changes...)
	run.Rows = rows
	return run
}

// noise does not compress.
func noise(length int) string {
	random, text := rand.New(rand.NewPCG(1, 2)), make([]byte, length)
	for i := range text {
		text[i] = byte('A' + random.IntN(26))
	}
	return string(text)
}

func TestPostgresRejectedRows(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	db.exec(t, `CREATE TYPE mood AS ENUM ('up', 'down')`, `CREATE DOMAIN short AS text CHECK (length(VALUE) < 3)`)
	const partitioned = `(id int, v text) PARTITION BY LIST (v); CREATE TABLE @a PARTITION OF @ FOR VALUES IN ('a', 'b') `
	for i, c := range []struct{ table, good, bad, want string }{
		{`(id int, v mood)`, "up", "left", `, column "v"`},
		{`(id int, v mood[])`, "{up}", "{left}", `, column "v"`},
		{`(id int, v jsonb)`, "[1]", "[1", `, column "v"`},
		{`(id int, v short)`, "ab", "abc", `, column "v"`},
		{`(id int, v text CONSTRAINT fine CHECK (v <> 'no'), other int NOT NULL DEFAULT 1 CHECK (other IS NOT NULL))`, "yes", "no", `constraint "fine"`},
		{`(id int, v text, n int GENERATED ALWAYS AS (length(v)) STORED CONSTRAINT few CHECK (n < 3))`, "ab", "abc", `constraint "few"`},
		{`(id int, v text, n int GENERATED ALWAYS AS (v::int) STORED)`, "1", "x", `integer`},
		{partitioned, "a", "c", "no partition"},
		{partitioned + `; ALTER TABLE @a ADD CONSTRAINT own CHECK (v = 'a'); CREATE TABLE @z PARTITION OF @ DEFAULT`, "z", "b", `constraint "own"`},
		{partitioned + `PARTITION BY HASH (id); CREATE TABLE @h PARTITION OF @a FOR VALUES WITH (MODULUS 1, REMAINDER 0)`, "a", "c", "no partition"},
		{`(id int, v text); ALTER TABLE @ ALTER v SET STORAGE PLAIN`, noise(8000), noise(8200), "8160"},
		{`(id int, v text); CREATE INDEX big ON @ (v)`, strings.Repeat("a", 9000), noise(2800), `index "big"`},
		{`(id int, v text); CREATE INDEX lower ON @ (lower(v)) INCLUDE (id) WHERE id > 0`, noise(2600), noise(2800), `index "lower"`},
	} {
		name := fmt.Sprint("t", i)
		db.exec(t, strings.ReplaceAll("CREATE TABLE @ "+c.table, "@", name))
		f := db.feed(t, mirror(name), pair...)
		f.refusesTwice(f.run(">1|"+c.good, ">7|"+c.bad), "key 7", c.want)
		f.takes(f.run(">1|"+c.good, "7|"+c.bad+">"))
		f.refusesTwice(f.run("1|"+c.good+">1|"+c.bad), "key 1", c.want)
		db.want(t, "SELECT id, v FROM "+name, "1|"+c.good)
	}
}

func TestPostgresARowOfManyColumns(t *testing.T) {
	t.Parallel()
	columns := []string{"id:int"}
	for i := range 400 {
		columns = append(columns, fmt.Sprintf("c%d:string", i))
	}
	f := newPostgres(t).feed(t, changelog("c"), columns...)
	row := func(length int) string { return strings.Repeat("|"+noise(length), 400) }
	wantError(t, f.vetted(f.run(">1"+row(5), ">7"+row(22)), true), fault.ErrRefused, "key 7", "8160")
	must(t, f.vetted(f.run(">1"+row(100)), true)) // such values are kept outside the row
}

func TestPostgresATrialOfSeveralBatches(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	db.exec(t, `CREATE TABLE m (id int CHECK (id <> 45), v text)`)
	var changes []string
	for i := range 50 {
		changes = append(changes, fmt.Sprintf(">%d|%s", i, strings.Repeat("a", 100_000)))
	}
	f := db.feed(t, mirror("m"), pair...)
	wantError(t, f.vetted(f.run(changes...), true), fault.ErrRefused, "key 45")
	must(t, f.vetted(f.run(changes[:45]...), true))
}

func TestPostgresEncodings(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	for encoding, bad := range map[string]string{"LATIN1": "€", "WIN1252": "ł"} {
		address, err := url.Parse(server)
		must(t, err)
		name := testenv.Name(t)
		address.Path = "/" + name
		testenv.Exec(t, server, fmt.Sprintf("CREATE DATABASE %s TEMPLATE template0 ENCODING '%s' LOCALE 'C'", name, encoding))
		t.Cleanup(func() { testenv.Exec(t, server, "DROP DATABASE "+name+" WITH (FORCE)") })
		f := newDatabase(t, address.String(), false).feed(t, mirror("m"), pair...)
		f.refusesTwice(f.run(">1|ÿ", ">7|5 "+bad), `key 7, column "v"`, encoding)
		f.takes(f.run(">1|ÿ"))
	}
}

func TestPostgresATrialRefusesNothingThatWouldApply(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	db.exec(t, `CREATE TABLE fixed (id int, v text CHECK (v = upper(v)))`,
		`CREATE FUNCTION fix() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.v = upper(NEW.v); RETURN NEW; END $$`,
		`CREATE TRIGGER fix BEFORE INSERT ON fixed FOR EACH ROW EXECUTE FUNCTION fix()`,
		`CREATE TABLE legacy AS SELECT 1 AS id, 'a' AS v`, `ALTER TABLE legacy ADD CHECK (v <> 'a') NOT VALID`,
		`CREATE TABLE others (id int, v text, flag bool DEFAULT false, CHECK (flag OR v <> 'a'))`, `INSERT INTO others VALUES (1, 'b', true)`,
		`CREATE TABLE whole (id int, v text, CHECK (whole IS NOT NULL))`)
	for _, name := range []string{"fixed", "legacy", "others", "whole"} {
		f := db.feed(t, mirror(name), pair...)
		f.takes(f.run(">1|a"))
		if f.log.Len() > 0 {
			t.Error(name, f.log.String())
		}
	}
	f := db.feed(t, mirror("legacy"), pair...)
	f.options.LockWait = time.Second
	f.edit(mirror("legacy"))
	free := db.lock(t, "LOCK TABLE legacy, fulldelta_position IN EXCLUSIVE MODE")
	defer free()
	wantError(t, f.vetted(f.run("1|a>1|b", ">2|a"), true), fault.ErrRefused, "key 2")
}

func TestPostgresAPartitionForTheRunsTime(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	db.exec(t, `CREATE TABLE c (id int, v text, op text, at timestamp) PARTITION BY RANGE (at)`,
		`CREATE TABLE c1 PARTITION OF c FOR VALUES FROM (MINVALUE) TO ('2024-03-01 01:30')`)
	f := db.feed(t, changelog("c"), pair...)
	f.takes(f.run(">1|a"))
	deleted := f.run("1|a>")
	f.refusesTwice(deleted, "key 1", "no partition", "put the deleted row back")
	must(t, f.vetted(deleted, false))
}

func TestATrialOfAPlainTargetReadsNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		for name, key := range map[string]string{"numbered": "id:int", "named": "id:string"} {
			f := db.feed(t, mirror(name), key, "v:string")
			run, opened := f.run(">1|"+noise(4000)), 0
			open := run.Changes
			run.Changes = func(ctx context.Context) (schemas.Stream[schemas.Change], error) {
				opened++
				return open(ctx)
			}
			must(t, f.vetted(run, true))
			if opened != 1 {
				t.Errorf("%s: the changes were opened %d times, and not only for the gate", name, opened)
			}
			if name == "named" && !db.hana {
				f.refusesTwice(f.run(">"+noise(2800)+"|a"), `key "`+noise(100), `index "named_pkey"`)
			}
		}
	})
}

func TestARejectionThatOnlyTheWriteShows(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		db.exec(t, `CREATE TABLE "h" ("id" INTEGER, "v" VARCHAR(5), "from" TIMESTAMP, "to" TIMESTAMP, CHECK ("v" <> 'no' OR "to" IS NOT NULL))`)
		f := db.feed(t, history("h"), pair...)
		run := f.run(">1|a", ">2|a", ">3|no", ">4|a")
		must(t, f.vetted(run, true))
		wantError(t, f.deliver(sink.Mode{}, run), fault.ErrRefused, "run 1: key 3: ", "check constraint", `"producer repair"`)
		db.want(t, `SELECT * FROM "h"`)
	})
}

func TestARejectedDeleteIsNamed(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		db.exec(t, `CREATE TABLE "h" ("id" INTEGER, "v" VARCHAR(5), "from" TIMESTAMP, "to" TIMESTAMP, CHECK ("v" <> 'stay' OR "to" IS NULL))`,
			`CREATE TABLE "m" ("id" INTEGER, "v" VARCHAR(5), "status" VARCHAR(9), CHECK ("v" <> 'stay' OR "status" <> 'DELETED'))`)
		marked := mirror("m")
		marked.OnDelete, marked.Status = "mark", "status"
		named := []string{"key 3: ", "cannot take the row's delete", "correct the row that it holds"}

		h := db.feed(t, history("h"), pair...)
		h.send(">1|a", ">2|a", ">3|stay", ">4|a")
		wantError(t, h.deliver(sink.Mode{}, h.run("2|a>", "3|stay>", "4|a>")), fault.ErrRefused, named...)
		r := h.snapshot("1|b")
		_, err := h.repair(r)
		wantError(t, err, fault.ErrRefused, named...)
		db.exec(t, `UPDATE "h" SET "v" = 'go' WHERE "id" = 3`)
		h.mends(r, "had 4, +0[] ~1[1] -3[2 3 4], 0 stray")

		m := db.feed(t, marked, pair...)
		m.send(">1|a", ">2|a", ">3|stay", ">4|a")
		snapshot := m.run(">1|b")
		wantError(t, m.deliver(sink.Mode{Snapshot: true}, snapshot), fault.ErrRefused, named...)
		db.exec(t, `UPDATE "m" SET "v" = 'go' WHERE "id" = 3`)
		must(t, m.deliver(sink.Mode{Snapshot: true}, snapshot))
	})
}

func TestPostgresTheKeyIsFoundInFewStatements(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	db.exec(t, `CREATE TABLE m (id int PRIMARY KEY, v text)`, `CREATE SEQUENCE inserts`,
		`CREATE FUNCTION tick() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM nextval('inserts'); RETURN NULL; END $$`,
		`CREATE TRIGGER tick BEFORE INSERT ON m EXECUTE FUNCTION tick()`,
		`CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'not this one'; END $$`,
		`CREATE TRIGGER veto AFTER INSERT ON m FOR EACH ROW WHEN (NEW.id = 777) EXECUTE FUNCTION veto()`)
	var changes []string
	for i := range 1024 {
		changes = append(changes, fmt.Sprintf(">%d|a", i))
	}
	f := db.feed(t, mirror("m"), pair...)
	wantError(t, f.deliver(sink.Mode{}, f.run(changes...)), fault.ErrRefused, "key 777", "not this one")
	db.want(t, `SELECT last_value <= 24, (SELECT count(*) FROM m) FROM inserts`, "true|0")
}

func TestPostgresKeysThatWouldMerge(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	db.exec(t, `CREATE EXTENSION citext`, `CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false)`)
	for i, c := range []struct {
		target              sink.Target
		column, other, held string
	}{
		{mirror(""), "citext PRIMARY KEY", "AB", ""},
		{mirror(""), "char(4)", "ab ", "ab"},
		{mirror(""), "text COLLATE blind PRIMARY KEY", "AB", ""},
		{sink.Target{Mode: "mirror", OnDelete: "mark", Status: "status"}, "text COLLATE blind", "AB", ""},
		{history(""), "citext", "AB", ""},
	} {
		c.target.Table = fmt.Sprint("t", i)
		db.exec(t, fmt.Sprintf(`CREATE TABLE %s (id %s, v text, status text, "from" timestamp, "to" timestamp)`, c.target.Table, c.column))
		f, other := db.feed(t, c.target, "id:string", "v:string"), fmt.Sprintf("%q", c.other)
		twins := f.leaving(3, ">ab|1", ">x|1", ">"+c.other+"|2")
		wantError(t, f.vetted(twins, false), fault.ErrRefused, `keys "ab" and `+other)
		f.refusesTwice(twins, `keys "ab" and `+other)
		f.takes(f.leaving(2, ">ab|1", ">x|1"))

		late := f.leaving(3, ">"+c.other+"|2")
		must(t, f.vetted(late, false)) // a pending run may delete the row
		f.refusesTwice(late, "new key "+other, `with key "ab"`)
		_, err := f.repair(f.snapshot("ab|1", "x|1", c.other+"|2"))
		wantError(t, err, fault.ErrRefused, `"ab"`, other)

		f.takes(f.leaving(2, "x|1>x|2", "ab|1>", ">"+c.other+"|3"))
		db.want(t, `SELECT id::text, v FROM `+c.target.Table+` WHERE "to" IS NULL AND status IS DISTINCT FROM 'DELETED'`, cmp.Or(c.held, c.other)+"|3", "x|2")
		f.takes(f.leaving(2, ">x|3")) // its row is there already, as after a position was put back
	}
}

func TestGeneratedColumnsAreLeftOut(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		db.exec(t, `CREATE TABLE "m" ("id" INTEGER PRIMARY KEY, "n" INTEGER, "twice" INTEGER GENERATED ALWAYS AS ("n" * 2)`+db.pick(" STORED", "")+")")
		f := db.feed(t, mirror("m"), "id:int", "n:int", "twice:int")
		f.takes(f.run(">1|1|2", ">2|2|4"))
		f.takes(f.run("1|1|2>1|5|10", "2|2|4>", ">3|3|6"))
		db.exec(t, `UPDATE "m" SET "n" = 0 WHERE "id" = 3`)
		_, err := f.repair(f.snapshot("1|5|10", "3|3|6"))
		must(t, err)
		f.position()
		db.want(t, `SELECT * FROM "m"`, "1|5|10", "3|3|6")
		if f.log.Len() > 0 {
			t.Error(f.log.String())
		}
	})
}

func TestPostgresIdentitiesAreWritten(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	db.exec(t, `CREATE TABLE m (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY, v text)`)
	f := db.feed(t, mirror("m"), "id:int", "n:int", "v:string")
	f.takes(f.run(">10|50|a", ">20|60|a"))
	f.takes(f.run("10|50|a>10|50|b", "20|60|a>", ">30|70|a"))
	f.takes(f.run("30|70|a>30|71|a"))
	db.want(t, `SELECT * FROM m`, "10|50|b", "30|71|a")
}

func TestPostgresARejectionAmongSeveralTargets(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	db.exec(t, `CREATE TABLE parent (id int PRIMARY KEY, v text)`,
		`CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent, v text CONSTRAINT fine CHECK (v <> 'no'))`)
	parent, child := db.feed(t, mirror("parent"), pair...), db.feed(t, mirror("child"), "id:int", "parent:int", "v:string")
	parent.send(">1|a")
	child.send(">1|1|a")
	share := func(f *feed, changes ...string) *sink.Share {
		return &sink.Share{To: f.Sink, After: f.position(), Steps: []sink.Step{{Run: f.run(changes...)}}}
	}
	both := &sink.Together{Shares: []*sink.Share{share(parent, "1|a>", ">2|a"), share(child, "1|1|a>1|2|a", ">7|2|no")}}
	err := parent.Sink.(sink.Joinable).DeliverTogether(t.Context(), both)
	wantError(t, err, fault.ErrRefused, `run 2: key 7: "public"."child"`, `"fine"`)
	if about, ok := errors.AsType[*sink.ShareError](err); !ok || about.Index != 1 {
		t.Errorf("the error is not the child's: %#v", about)
	}
	db.want(t, `SELECT * FROM parent`, "1|a")
}
