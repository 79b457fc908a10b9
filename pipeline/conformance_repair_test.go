package pipeline_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/pipeline"
)

const currentVersions = `SELECT "id", "v" FROM "h" WHERE "valid_to" > '9000-01-01 00:00:00'`

// needsRepair expects exit 10, with repair as the one remedy.
func (d *depot) needsRepair(err error, message ...string) {
	d.t.Helper()
	fails(d.t, err, pipeline.ExitDamaged, message...)
	equal(d.t, fault.Remedy(err), []string{"producer repair t -c " + d.path("producer.yaml")})
}

func (d *depot) tryVerify() error {
	p := d.configure().open()
	defer p.Close()
	_, err := p.Verify(d.t.Context(), pipeline.VerifyOptions{Targets: true})
	return err
}

// repair returns what each target got, as "m +1 ~2 -3", and expects all of them to be right afterwards.
func (d *depot) repair() (written []string) {
	d.t.Helper()
	p := d.configure().open()
	defer p.Close()
	results, err := p.Repair(d.t.Context(), pipeline.RepairOptions{Table: "t"})
	must(d.t, err)
	for _, s := range results[0].Sinks {
		if _, table, is := strings.Cut(s.Sink, ":"); is && s.Total() > 0 {
			written = append(written, fmt.Sprintf("%s +%d ~%d -%d", table, s.Inserts, s.Updates, s.Deletes))
		}
	}
	must(d.t, d.tryVerify())
	return written
}

func TestConformanceRepairWritesWhatSomeoneHasSpoiled(t *testing.T) {
	onEachRoute(t, func(d *depot) {
		d.add(3, "c")
		d.targets = []string{"table: m, mode: mirror, change_time: at", "table: marked, mode: mirror, on_delete: mark", "table: kept, mode: mirror, on_delete: keep",
			"table: part, mode: mirror, on_delete: delete, map: {v: v}", "table: h, mode: history", "table: log, mode: changelog"}
		d.sync()
		d.sync()
		for _, table := range []string{`"m"`, `"marked"`, `"kept"`, `"part"`, `"h"`} {
			d.exec(`UPDATE `+table+` SET "v" = 'wrong' WHERE "id" = 1`, `DELETE FROM `+table+` WHERE "id" = 2`)
			if table != `"h"` {
				d.exec(`INSERT INTO ` + table + ` ("id") VALUES (9)`)
			}
		}
		d.exec(`INSERT INTO "h" ("id", "valid_from") VALUES (9, '2023-01-01 00:00:00')`)
		const all, two = "1 rows are missing, 1 differ and 1 are surplus (keys such as 2, 1, 9)", "1 rows are missing, 1 differ and 0 are surplus (keys such as 2, 1)"
		const differs = ": it differs from run 2: "
		d.needsRepair(d.tryVerify(), "db:m"+differs+all, "db:part"+differs+all, "db:h"+differs+all, "db:marked"+differs+two, "db:kept"+differs+two)
		equal(d.t, d.repair(), []string{"m +1 ~1 -1", "marked +1 ~1 -0", "kept +1 ~1 -0", "part +1 ~1 -1", "h +1 ~1 -1"})
		d.holds(`SELECT "id", "v", "at" FROM "m"`, "1,a,2024-01-02", "2,b,2024-01-02", "3,c,2024-01-01")
		d.holds(`SELECT "id", "v" FROM "marked"`, "1,a", "2,b", "3,c", "9,NULL")
		d.holds(`SELECT "id", "v", "valid_from" FROM "h"`, "1,a,2024-01-02", "1,wrong,2024-01-01", "2,b,2024-01-02", "3,c,2024-01-01", "9,NULL,2023-01-01")
		d.holds(currentVersions, "1,a", "2,b", "3,c")
		d.holds(logRows, "1,I,a", "2,I,b", "3,I,c")
	})
}

func TestConformanceATargetTooNarrowForItsRunDiffers(t *testing.T) {
	onEachRoute(t, func(d *depot) {
		d.change(1, "long")
		create := func(width int) { d.exec(fmt.Sprintf(`CREATE TABLE "m" ("id" INTEGER, "v" VARCHAR(%d))`, width)) }
		create(9)
		d.targets = []string{"table: m, mode: mirror, map: {v: v}"}
		d.sync()
		d.exec(`DROP TABLE "m"`)
		create(1)
		d.exec(`INSERT INTO "m" VALUES (2, 'b')`)
		err := d.tryVerify()
		fails(d.t, err, pipeline.ExitDamaged, "it differs from run 1", `key 1, column "v"`, `alter that column, or correct the value in the source; then run "producer repair t`)
		equal(d.t, fault.Remedy(err), nil)
		d.exec(`DROP TABLE "m"`)
		create(9)
		d.exec(`INSERT INTO "m" VALUES (2, 'b')`)
		equal(d.t, d.repair(), []string{"m +1 ~0 -0"})
	})
}

func TestConformanceLostPositionsAndEmptiedTables(t *testing.T) {
	onEachRoute(t, func(d *depot) {
		d.targets = []string{"table: m, mode: mirror", "table: h, mode: history", "table: log, mode: changelog"}
		d.sync()
		d.exec(`DELETE FROM "m"`, `UPDATE "fulldelta_position" SET "notes" = 'x' WHERE "target" = 'h'`, `DELETE FROM "fulldelta_position" WHERE "target" = 'log'`)
		d.change(1, "c")
		fails(d.t, d.trySync(), pipeline.ExitDamaged, "has been emptied since run 1", `delete it and then run "producer repair"`, "db:log")
		d.exec(`DELETE FROM "fulldelta_position" WHERE "target" = 'h'`)
		equal(d.t, d.repair(), []string{"m +2 ~0 -0", "h +0 ~1 -0"})
		d.remove(2)
		d.sync()
		d.holds(mirrorRows, "1,c")
		d.holds(currentVersions, "1,c")
		d.holds(logRows, "1,I,a", "1,U,c", "2,D,b", "2,I,b")
	})
}

func TestConformancePositionFromAnOldCopy(t *testing.T) {
	onEachRoute(t, func(d *depot) {
		save := func(table string) { d.exec(fmt.Sprintf(`CREATE TABLE "old %s" AS (SELECT * FROM "%[1]s")`, table)) }
		putBack := func(table string) {
			d.exec(`DELETE FROM "`+table+`"`, fmt.Sprintf(`INSERT INTO "%s" SELECT * FROM "old %[1]s"`, table))
		}
		right := func() {
			d.t.Helper()
			d.holds(mirrorRows, "1,e", "2,b")
			d.holds(logRows, "1,I,a", "1,U,c", "1,U,d", "1,U,e", "2,I,b")
			d.holds(`SELECT "v", "valid_from" FROM "h"`, "a,2024-01-01", "b,2024-01-01", "c,2024-01-02", "d,2024-01-03", "e,2024-01-04")
		}
		tables := []string{"fulldelta_position", "m", "h", "log"}
		d.targets = []string{"table: m, mode: mirror", "table: h, mode: history", "table: log, mode: changelog, start: beginning"}
		d.sync()
		for _, table := range tables {
			save(table)
		}
		for _, v := range []string{"c", "d"} {
			d.change(1, v)
			d.sync()
		}
		putBack("fulldelta_position")
		d.change(1, "e")
		d.needsRepair(d.trySync(), "db:h", "db:log")
		d.repair()
		right()

		for _, table := range tables {
			putBack(table)
		}
		d.sync()
		right()
	})
}

func TestConformanceALockedTargetHoldsUpNoOther(t *testing.T) {
	onEachRoute(t, func(d *depot) {
		d.targets, d.lockWait = []string{"table: m, mode: mirror", "table: log, mode: changelog"}, "200ms"
		d.sync()
		tx, err := d.db.BeginTx(d.t.Context(), nil)
		must(d.t, err)
		_, err = tx.ExecContext(d.t.Context(), `UPDATE "m" SET "v" = 'mine' WHERE "id" = 1`)
		must(d.t, err)
		d.change(1, "c")
		fails(d.t, d.trySync(), pipeline.ExitFailed, `db:m: "m"`, "gave up after 200ms of waiting for a lock")
		d.holds(logRows, "1,I,a", "1,U,c", "2,I,b")
		must(d.t, tx.Rollback())
		d.sync()
		d.holds(mirrorRows, "1,c", "2,b")
	})
}

// Only PostgreSQL has these.
func TestConformanceTargetThatHidesRowsOrRefuses(t *testing.T) {
	t.Parallel()
	for _, via := range []string{"", "kafka"} {
		t.Run("via "+via, func(t *testing.T) {
			d := newDepot(t, postgresEngine, via).withItems()
			user := testenv.Name(t)
			d.exec(`CREATE ROLE `+user+` LOGIN PASSWORD 'p'`, `CREATE SCHEMA dwh AUTHORIZATION `+user)
			t.Cleanup(func() { testenv.Exec(t, d.url, `DROP OWNED BY `+user+`; DROP ROLE `+user) })
			other, err := url.Parse(d.url)
			must(t, err)
			other.User = url.UserPassword(user, "p")
			d.other, d.targets = other.String(), []string{"connection: other, schema: dwh, table: m, mode: mirror", "table: m, mode: mirror"}
			d.sync()
			// A role's settings count from its next login, which a pooler would spare it.
			logOut := `SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = '` + user + `'`
			barred := "not permitted to log in"
			if poolerAsked() {
				barred = "no such user"
			}
			for i, c := range []struct{ damage, want, undo string }{
				{`ALTER TABLE dwh.m ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY few ON dwh.m USING (id = 1)`,
					"row-level security", `CREATE POLICY every ON dwh.m USING (true)`},
				{`CREATE POLICY stay ON dwh.m AS RESTRICTIVE FOR DELETE USING (id = 1)`, "row-level security", `ALTER ROLE ` + user + ` BYPASSRLS`},
				{`ALTER ROLE ` + user + ` SET default_transaction_read_only = on`, "read-only", `ALTER ROLE ` + user + ` RESET ALL`},
				{`ALTER ROLE ` + user + ` NOLOGIN`, barred, `ALTER ROLE ` + user + ` LOGIN`},
			} {
				testenv.Exec(t, d.url, c.damage)
				d.exec(logOut, `DELETE FROM t WHERE id > 1`)
				d.add(10+i, "new")
				want := []string{"1,a", fmt.Sprint(10+i, ",new")}
				fails(t, d.trySync(), pipeline.ExitConfig, "other:dwh.m", c.want)
				d.holds(mirrorRows, want...)
				d.exec(c.undo, logOut)
				d.sync()
				d.holds(`SELECT id, v FROM dwh.m`, want...)
			}
		})
	}
}
