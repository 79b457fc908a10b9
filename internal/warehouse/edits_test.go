package warehouse_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
)

// asFirstReleased takes from the notes what the first release did not write.
func (db database) asFirstReleased(t *testing.T) {
	db.exec(t, `UPDATE fulldelta_position SET notes = (notes::jsonb - '{empty,settings,time,statuses,writer,latest}'::text[])::text`)
}

func TestEditsOfATargetThatHasNoRecordOfItsSettings(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	named := func(target sink.Target) sink.Target {
		target.ChangeType, target.ChangeTime = "change_type", "change_time"
		return target
	}
	versions, moved, wiping, marked := history(""), history(""), changelog(""), mirror("marked")
	versions.ValidFrom, versions.ValidTo, moved.ValidFrom = "valid_from", "valid_to", "valid_from"
	wiping.ChangeType, wiping.ChangeTime, wiping.Keep = "", "", "last_run"
	for i, c := range []struct {
		was, now sink.Target
		want     string
	}{
		{named(changelog("")), mirror(""), "written as a changelog,"},
		{named(changelog("")), history(""), "written as a changelog,"},
		{changelog(""), mirror(""), "written as a changelog or history"},
		{versions, mirror(""), "written as a history"},
		{mirror(""), wiping, "written as a mirror"},
		{versions, moved, `"valid_to" back`},
	} {
		c.was.Table, c.now.Table = fmt.Sprint("t", i), fmt.Sprint("t", i)
		f := db.feed(t, c.was, pair...)
		f.send(">1|a")
		db.asFirstReleased(t)
		f.edit(c.now)
		wantError(t, f.deliver(sink.Mode{}, f.run("1|a>1|b")), fault.ErrConfig, c.want)
		f.edit(c.was)
		f.send("1|a>1|b")
	}

	marked.OnDelete, marked.Status = "mark", "record_status"
	f := db.feed(t, marked, pair...)
	f.send(">1|a")
	f.send("1|a>")
	db.asFirstReleased(t)
	f.edit(mirror("marked"))
	f.send()
	f.send(">1|a")
	db.want(t, `SELECT * FROM marked`, "1|a|NULL")
}

func TestOwnColumnsFollowAnEdit(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		db.exec(t, `CREATE SEQUENCE "low"`, `CREATE SEQUENCE "high" START WITH 70`,
			`CREATE TABLE "h" ("id" INTEGER, "v" VARCHAR(5), "from" TIMESTAMP, "to" TIMESTAMP, "a" CHAR(1), "b" CHAR(1), "n" INTEGER, "other" TIMESTAMP)`,
			`CREATE TABLE "m" ("id" INTEGER, "v" VARCHAR(5), "a" VARCHAR(9), "b" VARCHAR(9), "at" TIMESTAMP)`)
		h := history("h")
		h.OpenEnd, h.CurrentFlag, h.GeneratedKey = new(time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC)), "a", "n"
		f := db.feed(t, h, pair...)
		f.send(">1|a", ">2|b")
		f.send("1|a>1|c")
		h.OpenEnd, h.CurrentFlag, h.Sequence = nil, "b", "low"
		f.edit(h)
		run := f.run("2|b>2|d")
		wantError(t, f.deliver(sink.Mode{}, run), fault.ErrConfig, "restart the sequence")
		h.Sequence = "high"
		f.edit(h)
		must(t, f.deliver(sink.Mode{}, run))
		db.want(t, `SELECT "v", "to", "a", "b" FROM "h"`, "a|02:00:00|NULL|N", "c|NULL|NULL|Y", "b|03:00:00|NULL|N", "d|NULL|NULL|Y")
		h.ValidTo = "other"
		f.edit(h)
		wantError(t, f.deliver(sink.Mode{}, f.run()), fault.ErrConfig, `"valid_to" back`)

		m := mirror("m")
		f = db.feed(t, m, pair...)
		f.send(">1|a", ">2|b", ">3|c")
		m.OnDelete, m.Status = "mark", "a"
		f.edit(m)
		f.send("2|b>", "3|c>")
		m.Status, m.ChangeTime, m.PurgeAfter = "b", "at", new(time.Hour)
		f.edit(m)
		f.send(">2|b")
		db.want(t, `SELECT * FROM "m"`, "1|a|NEW|NEW|NULL", "2|b|NULL|NEW|03:00:00", "3|c|DELETED|DELETED|03:00:00")
		f.send()
		db.want(t, `SELECT "id" FROM "m"`, "1", "2")
		m.Map = map[string]string{"id": "a"}
		f.edit(m)
		wantError(t, f.deliver(sink.Mode{}, f.run()), fault.ErrConfig, `have their key in column "id"`)
	})
}

func TestMapNamesAColumnOfALaterRun(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		target := mirror("m")
		target.Map = map[string]string{"v": "label"}
		f := db.feed(t, target, "id:int")
		first := f.run(">1", ">2")
		f.table = tableOf(t, pair...)
		must(t, f.deliver(sink.Mode{}, first, f.run("1|NULL>1|a")))
		db.want(t, `SELECT "id", "label" FROM "m"`, "1|a", "2|NULL")
	})
}

func TestTheTimeIsPutBack(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		stamped := mirror("m")
		stamped.ChangeTime = "at"
		for _, target := range []sink.Target{history("h"), stamped} {
			f := db.feed(t, target, pair...)
			f.send(">1|a", ">2|a", ">3|a")
			f.now = f.now.AddDate(400, 0, 0)
			f.send("1|a>1|b", "2|a>2|b", "3|a>")
			f.send("2|b>2|c")
			if !db.hana && target.Mode == "history" {
				db.asFirstReleased(t)
			}
			f.now = dayOne.Add(time.Millisecond)
			f.send() // as a repair does
			f.now = dayOne.Add(time.Hour)
			f.send()
			f.send("1|b>1|d")
			f.wantAt(afterRun(6))
		}
		db.want(t, `SELECT * FROM "h"`, "1|a|01:00:00|02:00:00", "1|b|02:00:00|03:00:00", "1|d|03:00:00|NULL",
			"2|a|01:00:00|02:00:00", "2|c|02:00:00|NULL", "3|a|01:00:00|02:00:00")
		db.want(t, `SELECT * FROM "m"`, "1|d|03:00:00", "2|c|02:00:00")
	})
}

func TestGeneratedKeysShowAnOldPosition(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		target := changelog("c")
		target.ChangeTime, target.GeneratedKey = "", "n"
		f := db.feed(t, target, pair...)
		f.send(">1|a")
		db.exec(t, `CREATE TABLE "copy" AS (SELECT * FROM "fulldelta_position")`)
		f.send(">2|b")
		db.exec(t, `DELETE FROM "fulldelta_position"`, `INSERT INTO "fulldelta_position" SELECT * FROM "copy"`)
		if at := f.position(); at.Run != 0 || !at.HasData || !strings.Contains(f.log.String(), "old copy") {
			t.Errorf("position %+v, log %s", at, &f.log)
		}
		wantError(t, f.Deliver(t.Context(), &sink.Delivery{After: afterRun(1), Runs: []sink.Run{f.run(">2|b")}}), sink.ErrMoved)
	})
}

// A position that only we have written is believed without a look at the rows.
func TestPostgresLaterRowsOfOthersAreNoOldPosition(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	f := db.feed(t, changelog("c"), pair...)
	f.send(">1|a")
	db.exec(t, `INSERT INTO c VALUES (9, 'x', 'I', '2030-01-01')`)
	f.send(">2|b")
	f.wantAt(afterRun(2))
}
