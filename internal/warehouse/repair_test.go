package warehouse_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/schemas"
)

// snapshot says that the last run has left these rows.
func (f *feed) snapshot(rows ...string) *sink.Repair {
	var inserts []string
	for _, row := range rows {
		inserts = append(inserts, ">"+row)
	}
	f.number, f.now = f.number-1, f.now.Add(-f.step)
	return &sink.Repair{After: f.position(), Snapshot: f.run(inserts...)}
}

func brief(d sink.Difference) string {
	return fmt.Sprintf("had %d, +%d%v ~%d%v -%d%v, %d stray", d.Had, d.Inserts, d.Samples[schemas.Insert], d.Updates, d.Samples[schemas.Update], d.Deletes, d.Samples[schemas.Delete], d.Strays)
}

func (f *feed) compare(r *sink.Repair) (sink.Difference, error) {
	return f.Sink.(sink.Comparable).Compare(f.t.Context(), r)
}

func (f *feed) repair(r *sink.Repair) (sink.Difference, error) {
	return f.Sink.(sink.Comparable).Repair(f.t.Context(), r, func(sink.Difference) error { return nil })
}

// mends expects a comparison and a repair to find the same, and nothing to be left after them.
func (f *feed) mends(r *sink.Repair, want string) {
	f.t.Helper()
	for _, do := range []func(*sink.Repair) (sink.Difference, error){f.compare, f.repair} {
		d, err := do(r)
		must(f.t, err)
		if brief(d) != want {
			f.t.Fatalf("found %s, want %s", brief(d), want)
		}
	}
	r.After, r.BeganEmpty = sink.Position{Mark: r.Snapshot.Mark()}, false
	f.wantAt(r.After)
	d, err := f.compare(r)
	if err != nil || d.Total() > 0 {
		f.t.Fatalf("after the repair: %s, %v", brief(d), err)
	}
}

func TestSurplusRows(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		for name, c := range map[string]struct {
			onDelete, before, want string
			lost, beganEmpty       bool
		}{
			"created":   {"delete", "", "had 2, +0[] ~0[] -1[9], 0 stray", false, false},
			"empty":     {"delete", "empty", "had 2, +0[] ~0[] -1[9], 0 stray", false, false},
			"filled":    {"delete", "filled", "had 2, +0[] ~0[] -0[], 1 stray", false, false},
			"shared":    {"delete", "shared", "had 2, +0[] ~0[] -0[], 1 stray", false, false},
			"lost":      {"delete", "", "had 2, +0[] ~0[] -0[], 1 stray", true, false},
			"on record": {"delete", "", "had 2, +0[] ~0[] -1[9], 0 stray", true, true},
			"keep":      {"keep", "", "had 2, +0[] ~0[] -0[], 0 stray", false, false},
		} {
			target := mirror(name)
			target.OnDelete = c.onDelete
			f := db.feed(t, target, pair...)
			if c.before == "empty" || c.before == "filled" {
				db.exec(t, `CREATE TABLE "`+name+`" ("id" INTEGER, "v" VARCHAR(5))`)
			}
			if c.before == "filled" {
				db.exec(t, `INSERT INTO "filled" VALUES (1, 'old')`)
			}
			f.send(">1|a")
			if c.before == "shared" {
				other := db.feed(t, target, pair...)
				other.options.Feed = "other"
				other.edit(target)
				other.send()
			}
			db.exec(t, `INSERT INTO "`+name+`" VALUES (9, 'x')`)
			if c.lost {
				db.exec(t, `DELETE FROM "fulldelta_position" WHERE "target" = '`+name+`'`)
			}
			r := f.snapshot("1|a")
			r.BeganEmpty = c.beganEmpty
			f.mends(r, c.want)
			if c.beganEmpty {
				db.exec(t, `INSERT INTO "`+name+`" VALUES (9, 'x')`)
				f.mends(r, c.want)
			}
		}
	})
}

func TestKeysWithSeveralRows(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		db.exec(t, `CREATE TABLE "m" ("id" INTEGER, "v" VARCHAR(5), "rows" INTEGER)`,
			`CREATE TABLE "h" ("id" INTEGER, "v" VARCHAR(5), "from" TIMESTAMP, "to" TIMESTAMP, "status" VARCHAR(9))`)
		marked := history("h")
		marked.OnDelete, marked.Status = "mark", "status"
		m, h := db.feed(t, mirror("m"), pair...), db.feed(t, marked, pair...)
		for table, f := range map[string]*feed{`"m"`: m, `"h"`: h} {
			f.send(">1|a", ">2|b", ">3|c", ">4|d")
			f.send()
			db.exec(t, `INSERT INTO `+table+` SELECT * FROM `+table+` WHERE "id" IN (1, 3)`, `INSERT INTO `+table+` ("v") VALUES ('null')`)
			f.mends(f.snapshot("1|a", "2|b", "4|e"), "had 7, +0[] ~2[1 4] -2[3], 1 stray")
		}
		db.want(t, `SELECT "id", "v" FROM "m"`, "1|a", "2|b", "4|e", "NULL|null")
		db.want(t, `SELECT "id", "v", "from" FROM "h" WHERE "to" IS NULL`, "1|a|02:00:00", "2|b|01:00:00", "4|e|02:00:00", "NULL|null|NULL")

		mapped := mirror("m")
		mapped.Map = map[string]string{"v": "v"}
		m.edit(mapped)
		db.exec(t, `INSERT INTO "m" VALUES (2, 'b', 7)`)
		_, err := m.repair(m.snapshot("1|a", "2|b", "4|e"))
		wantError(t, err, fault.ErrDamaged, "several current rows for key 2")
	})
}

func TestMarksAndFlagsAreCompared(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		m, h := mirror("m"), history("h")
		m.OnDelete, m.Status, h.OnDelete, h.Status, h.CurrentFlag = "mark", "status", "mark", "status", "now"
		f := db.feed(t, m, pair...)
		f.send(">1|a", ">2|b")
		f.send("2|b>")
		db.exec(t, `UPDATE "m" SET "status" = 'DELETED'`)
		f.mends(f.snapshot("1|a"), "had 0, +1[1] ~0[] -0[], 0 stray")
		db.want(t, `SELECT * FROM "m"`, "1|a|NEW", "2|b|DELETED")

		f = db.feed(t, h, pair...)
		f.send(">1|a", ">2|b")
		f.send()
		db.exec(t, `UPDATE "h" SET "status" = 'DELETED' WHERE "id" = 1`, `UPDATE "h" SET "now" = FALSE WHERE "id" = 2`)
		f.mends(f.snapshot("1|a", "2|b"), "had 2, +0[] ~2[1 2] -0[], 0 stray")
		db.want(t, `SELECT * FROM "h"`, "1|a|01:00:00|NULL|true|NEW", "2|b|01:00:00|NULL|true|NEW")
	})
}

func TestComparingChangesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		f := db.feed(t, mirror("m"), "id:int", "n:int")
		first := f.run(">1|1", ">2|2")
		d, err := f.compare(f.snapshot("1|1", "2|2"))
		if err != nil || brief(d) != "had 0, +2[1 2] ~0[] -0[], 0 stray" {
			t.Fatal(brief(d), err)
		}
		db.want(t, db.pick("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", "SELECT TABLE_NAME FROM SYS.TABLES WHERE SCHEMA_NAME = CURRENT_SCHEMA"))
		must(t, f.deliver(sink.Mode{}, first))

		f.table = tableOf(t, "id:int", "n:long", "new:string")
		f.run()
		r := f.snapshot("1|1|NULL", "2|2|x", "3|9000000000|y")
		before := db.rows(t, `SELECT * FROM "fulldelta_position"`)
		_, err = f.compare(r)
		must(t, err)
		db.want(t, `SELECT * FROM "m"`, "1|1", "2|2")
		refused := errors.New("too many")
		_, err = f.Sink.(sink.Comparable).Repair(t.Context(), r, func(sink.Difference) error { return refused })
		wantError(t, err, refused)
		db.want(t, `SELECT "id", "n" FROM "m"`, "1|1", "2|2")
		db.want(t, `SELECT * FROM "fulldelta_position"`, before...)

		db.exec(t, `ALTER TABLE "m" DROP `+db.pick(`"new"`, `("new")`), `DELETE FROM "fulldelta_position"`)
		for _, do := range []func(*sink.Repair) (sink.Difference, error){f.compare, f.repair} {
			r.BeganEmpty = true
			_, err = do(r)
			wantError(t, err, sink.ErrMoved)
		}
		r.After = f.position()
		f.mends(r, "had 2, +1[3] ~1[2] -0[], 0 stray")
	})
}

func TestEveryTypeIsComparedAndSampled(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		for i, c := range [][3]string{
			{"string", `a "b"`, `"a \"b\""`}, {"boolean", "true"}, {"long", "-7"}, {"double", "0.1"}, {"bytes", `\x00ff`}, {"decimal(6,2)", "1.50"}, {"decimal", "0.25"},
			{"date", "2024-01-02"}, {"time", "03:04:05"}, {"timestamp", "2024-01-02T03:04:05.5"}, {"timestamptz", "2024-01-02T03:04:05Z"},
			{"uuid", "123e4567-e89b-12d3-a456-426614174000"},
		} {
			f := db.feed(t, mirror(fmt.Sprint("m", i)), "id:"+c[0], "v:"+c[0])
			f.send(">" + c[1] + "|" + c[1])
			key := c[1]
			if c[2] != "" {
				key = c[2]
			}
			d, err := f.compare(f.snapshot(c[1] + "|" + c[1]))
			if err != nil || d.Total() > 0 {
				t.Errorf("%s: %s, %v", c[0], brief(d), err)
			}
			d, err = f.compare(f.snapshot())
			if err != nil || brief(d) != "had 1, +0[] ~0[] -1["+key+"], 0 stray" {
				t.Errorf("%s: %s, %v", c[0], brief(d), err)
			}
		}
	})
}

func TestTypesWithoutEquality(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		if !db.hana {
			db.exec(t, `CREATE TYPE size AS ENUM ('1', '2', '3')`)
		}
		db.exec(t, `CREATE TABLE "m" `+db.pick(`("id" size, "v" json)`, `("id" NVARCHAR(1), "v" NCLOB)`))
		f := db.feed(t, mirror("m"), "id:string", "v:string")
		f.send(">1|[1]", ">2|NULL", ">3|[3]")
		f.mends(f.snapshot("1|[1]", "2|[2]"), `had 3, +0[] ~1["2"] -1["3"], 0 stray`)
		db.want(t, `SELECT * FROM "m"`, "1|[1]", "2|[2]")
	})
}

func TestTrace(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		db.exec(t, `CREATE TABLE "days" ("id" INTEGER, "op" CHAR(1), "at" DATE)`)
		for table, want := range map[string]time.Time{"c": dayOne.Add(2*time.Hour + 2*time.Millisecond), "days": {}, "shared": {}} {
			f := db.feed(t, changelog(table), "id:int")
			trace := func(want time.Time) {
				got, err := f.Sink.(sink.Traceable).Trace(t.Context())
				if err != nil || !got.Time.Equal(want) {
					t.Errorf("%s: got %v, %v; want %v", table, got, err, want)
				}
			}
			trace(time.Time{})
			f.step += time.Millisecond
			f.send(">1")
			last := f.run(">2")
			must(t, f.deliver(sink.Mode{}, last))
			if table == "shared" {
				db.exec(t, `UPDATE "fulldelta_position" SET "feed" = 'other' WHERE "target" = 'shared'`)
			} else {
				db.exec(t, `DELETE FROM "fulldelta_position" WHERE "target" = '`+table+`'`)
			}
			trace(want)
			must(t, f.deliver(sink.Mode{Silent: true}, sink.Run{Run: last.Run}))
			f.wantAt(afterRun(2))
		}
	})
}
