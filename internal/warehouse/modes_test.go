package warehouse_test

import (
	"strings"
	"testing"
	"time"

	"github.com/fulldelta/fulldelta/internal/sink"
)

var pair = []string{"id:int", "v:string"}

func TestChangelog(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		target := changelog("log")
		target.GeneratedKey = "n"
		f := db.feed(t, target, pair...)
		f.send(">2|b", ">1|a")
		f.send()
		f.send("1|a>1|c", "2|b>")
		db.want(t, `SELECT * FROM "log"`, "2|b|I|01:00:00|1", "1|a|I|01:00:00|2", "1|c|U|03:00:00|3", "2|b|D|03:00:00|4")

		target.Table, target.Keep = "last", "last_run"
		f = db.feed(t, target, pair...)
		f.send(">1|a")
		must(t, f.deliver(sink.Mode{}, f.run("1|a>1|b"), f.run("1|b>")))
		db.want(t, `SELECT * FROM "last"`, "1|b|U|02:00:00|2", "1|b|D|03:00:00|3")
		f.send()
		db.want(t, `SELECT * FROM "last"`)
		f.send(">1|z")
		db.want(t, `SELECT * FROM "last"`, "1|z|I|05:00:00|4")
	})
}

func TestGeneratedKeys(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		db.exec(t, `CREATE SEQUENCE "it's" START WITH 500`,
			`CREATE TABLE "own" ("n" BIGINT GENERATED ALWAYS AS IDENTITY (START WITH 70), "id" INTEGER, "op" CHAR(1), "at" DATE)`,
			`CREATE TABLE "max" ("n" DECIMAL(10,0), "id" INTEGER, "op" CHAR(1), "at" DATE)`, `INSERT INTO "max" ("n") VALUES (41)`)
		for table, want := range map[string][]string{"own": {"70", "71"}, "max": {"41", "42", "43"}, "seq": {"500", "501"}} {
			target := changelog(table)
			if target.GeneratedKey = "n"; table == "seq" {
				target.Sequence, target.Keep = "it's", "last_run"
			}
			f := db.feed(t, target, "id:int")
			must(t, f.deliver(sink.Mode{}, f.run(">1"), f.run(">2")))
			db.want(t, `SELECT "n" FROM "`+table+`"`, want...)
		}
		db.want(t, `SELECT "op", "at" FROM "own"`, "I|2024-03-01", "I|2024-03-01")
	})
}

func TestMirrorMarksAndPurges(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		target := mirror("m")
		target.OnDelete, target.Status, target.ChangeTime, target.PurgeAfter = "mark", "status", "at", new(3*time.Hour)
		f := db.feed(t, target, pair...)
		f.send(">1|a", ">2|b", ">3|c", ">4|d")
		f.send("1|a>1|NULL", "2|b>", "3|c>", ">4|d")
		db.want(t, `SELECT * FROM "m"`, "1|NULL|02:00:00|UPDATED", "2|b|02:00:00|DELETED", "3|c|02:00:00|DELETED", "4|d|01:00:00|NEW")
		f.send("2|b>", ">3|c")
		f.send()
		db.want(t, `SELECT * FROM "m" WHERE "id" IN (2, 3)`, "2|b|02:00:00|DELETED", "3|c|03:00:00|NEW")
		f.send()
		db.want(t, `SELECT "id" FROM "m"`, "1", "3", "4")
	})
}

func TestMapLeavesOtherColumns(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		db.exec(t, `CREATE TABLE "m" ("key" INTEGER, "price" INTEGER, "note" VARCHAR(9) DEFAULT 'none', "at" TIMESTAMP)`,
			`INSERT INTO "m" VALUES (1, 5, 'mine', NULL)`, `INSERT INTO "m" VALUES (2, 6, 'too', NULL)`,
			`CREATE TABLE "h" ("key" INTEGER, "price" INTEGER, "note" VARCHAR(9) DEFAULT 'none', "from" TIMESTAMP, "to" TIMESTAMP)`,
			`INSERT INTO "h" VALUES (1, 5, 'mine', '2024-03-01 00:00:00', '9999-12-31 00:00:00')`)
		m, h, c := mirror("m"), history("h"), changelog("c")
		m.OnDelete, m.ChangeTime = "keep", "at"
		m.Map = map[string]string{"id": "key", "cost": "price"}
		h.Map, c.Map = m.Map, m.Map
		columns := []string{"id:int", "note:string", "cost:int"}
		for _, f := range []*feed{db.feed(t, m, columns...), db.feed(t, h, columns...), db.feed(t, c, columns...)} {
			f.send("1|x|5>1|x|7", "2|x|6>2|y|6", "3|x|1>3|x|2")
			run := f.run("3|x|9>3|x|9")
			run.NoBefore = true
			must(t, f.deliver(sink.Mode{}, run))
			f.send("3|x|9>")
		}
		db.want(t, `SELECT * FROM "m"`, "1|7|mine|01:00:00", "2|6|too|NULL", "3|9|none|02:00:00")
		db.want(t, `SELECT * FROM "h"`, "1|5|mine|00:00:00|01:00:00", "1|7|mine|01:00:00|NULL", "3|2|none|01:00:00|02:00:00", "3|9|none|02:00:00|03:00:00")
		db.want(t, `SELECT "key", "price", "op" FROM "c"`, "1|7|U", "3|2|U", "3|9|U", "3|9|D")
	})
}

func TestSnapshots(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		db.exec(t, `CREATE TABLE "m" ("id" INTEGER, "v" VARCHAR(5))`, `INSERT INTO "m" VALUES (1, 'old')`, `INSERT INTO "m" VALUES (9, 'stray')`)
		f := db.feed(t, mirror("m"), pair...)
		must(t, f.deliver(sink.Mode{Snapshot: true}, f.run(">1|a", ">2|b")))
		db.want(t, `SELECT * FROM "m"`, "1|a", "2|b", "9|stray")
		if log := f.log.String(); !strings.Contains(log, "first_run") || !strings.Contains(log, "rows=1") {
			t.Errorf("no warning of one stray row: %s", log)
		}
		must(t, f.deliver(sink.Mode{Snapshot: true}, f.run(">2|c")))
		must(t, f.deliver(sink.Mode{Silent: true}, f.run(">3|d")))
		db.want(t, `SELECT * FROM "m"`, "2|c")
		if at := f.position(); at.Run != 3 {
			t.Errorf("position %+v after a silent run 3", at)
		}

		f = db.feed(t, history("h"), pair...)
		f.send(">1|a", ">2|b")
		must(t, f.deliver(sink.Mode{Snapshot: true}, f.run(">2|b")))
		db.want(t, `SELECT * FROM "h"`, "1|a|01:00:00|02:00:00", "2|b|01:00:00|NULL")
	})
}

func TestHistory(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		const open = "9999-12-31 23:59:59"
		target := history("h")
		target.OpenEnd, target.EndOffset = new(time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)), time.Second
		target.CurrentFlag, target.GeneratedKey, target.OnDelete, target.Status = "now", "n", "mark", "status"
		f := db.feed(t, target, pair...)
		for _, change := range []string{">1|a", "1|a>1|b", "1|b>", "1|b>", ">1|c", ">1|c"} {
			f.send(change)
		}
		db.want(t, `SELECT * FROM "h"`, "1|a|01:00:00|01:59:59|false|NEW|1", "1|b|02:00:00|02:59:59|false|DELETED|2", "1|c|05:00:00|"+open+"|true|NEW|3")

		target = history("p")
		target.OnDelete = "purge"
		f = db.feed(t, target, pair...)
		must(t, f.deliver(sink.Mode{}, f.run(">1|a", ">2|a"), f.run("1|a>1|b"), f.run("1|b>")))
		db.want(t, `SELECT * FROM "p"`, "2|a|01:00:00|NULL")
	})
}

func TestHistoryWithinOneTick(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		db.exec(t, `CREATE TABLE "h" ("id" INTEGER, "v" VARCHAR(5), "from" DATE, "to" DATE NOT NULL, "now" CHAR(1), PRIMARY KEY ("id", "from"))`)
		target := history("h")
		target.OpenEnd, target.EndOffset, target.CurrentFlag = new(time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)), time.Second, "now"
		f := db.feed(t, target, pair...)
		f.send(">1|a", ">2|a", ">3|a")
		f.send("1|a>1|b", "2|a>")
		f.now = f.now.AddDate(0, 0, 5)
		f.send("1|b>1|c", "3|a>")
		f.send("1|c>")
		f.send(">1|d")
		f.now = f.now.AddDate(0, 0, -3) // the clock goes back
		f.send("1|d>1|e", ">3|b")
		db.want(t, `SELECT * FROM "h"`, "1|b|2024-03-01|2024-03-05|N", "1|e|2024-03-06|9999-12-31|Y", "3|a|2024-03-01|2024-03-05|N", "3|b|2024-03-06|9999-12-31|Y")
	})
}
