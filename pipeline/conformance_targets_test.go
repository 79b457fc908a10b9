package pipeline_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/fulldelta/fulldelta/pipeline"
)

func TestConformanceOnlyChangedRowsAreWritten(t *testing.T) {
	onEachRoute(t, func(d *depot) {
		d.targets = []string{"table: m, mode: mirror, change_time: at", "table: log, mode: changelog", "table: h, mode: history"}
		d.sync()
		d.sync()
		d.holds(`SELECT "id", "v", "at" FROM "m"`, "1,a,2024-01-01", "2,b,2024-01-01")
		d.change(2, "c")
		d.sync()
		d.sync()
		d.holds(`SELECT "id", "v", "at" FROM "m"`, "1,a,2024-01-01", "2,c,2024-01-03")
		d.holds(`SELECT "id", "change_time", "change_type", "v" FROM "log"`, "1,2024-01-01,I,a", "2,2024-01-01,I,b", "2,2024-01-03,U,c")
		d.holds(`SELECT "id", "valid_from", "v" FROM "h"`, "1,2024-01-01,a", "2,2024-01-01,b", "2,2024-01-03,c")
	})
}

// Only PostgreSQL tells which transaction last wrote a row.
func TestConformanceOnePercentRun(t *testing.T) {
	t.Parallel()
	for _, via := range []string{"", "kafka"} {
		t.Run("via "+via, func(t *testing.T) {
			d := newDepot(t, postgresEngine, via).withItems()
			d.exec(`INSERT INTO t SELECT n, 'v', 'w' FROM generate_series(3, 2000) n`)
			d.targets = []string{"table: m, mode: mirror", "table: log, mode: changelog", "table: h, mode: history", "table: part, mode: mirror, map: {w: w}"}
			written := func(want ...string) {
				t.Helper()
				const writes = `SELECT 'm' AS t, xmin::text AS tx FROM m UNION ALL SELECT 'log', xmin::text FROM log
					UNION ALL SELECT 'h', xmin::text FROM h UNION ALL SELECT 'part', xmin::text FROM part`
				d.exec(`CREATE TABLE seen AS SELECT DISTINCT tx FROM (` + writes + `) w`)
				d.sync()
				d.holds(`SELECT t, count(*) FROM (`+writes+`) w WHERE tx NOT IN (TABLE seen) GROUP BY t`, want...)
				d.exec(`DROP TABLE seen`)
			}
			d.sync()
			written()
			d.exec(`UPDATE t SET v = 'new' WHERE id % 100 = 0`)
			written("h,40", "log,20", "m,20")
		})
	}
}

func TestConformanceMapOfOneColumn(t *testing.T) {
	onEachRoute(t, func(d *depot) {
		d.exec(`CREATE TABLE "m" ("id" INTEGER PRIMARY KEY, "label" VARCHAR(20), "w" VARCHAR(20), "at" TIMESTAMP)`,
			`INSERT INTO "m" VALUES (1, 'old', 'theirs', NULL)`)
		d.targets = []string{"table: m, mode: mirror, map: {v: label}, change_time: at"}
		d.sync()
		d.holds(`SELECT * FROM "m"`, "1,a,theirs,2024-01-01", "2,b,NULL,2024-01-01")
		d.exec(`UPDATE "t" SET "w" = 'unmapped'`)
		d.remove(2)
		d.sync()
		d.holds(`SELECT * FROM "m"`, "1,a,theirs,2024-01-01", "2,b,NULL,2024-01-01")
		d.change(1, "new")
		d.sync()
		d.holds(`SELECT * FROM "m"`, "1,new,theirs,2024-01-03", "2,b,NULL,2024-01-01")
	})
}

func TestConformanceDeleteAndReturn(t *testing.T) {
	onEachRoute(t, func(d *depot) {
		const marked = `SELECT "id", "v", "record_status", "at" FROM "marked"`
		d.targets = []string{"table: removed, mode: mirror", "table: kept, mode: mirror, on_delete: keep",
			"table: marked, mode: mirror, on_delete: mark, change_time: at", "table: log, mode: changelog"}
		d.sync()
		d.remove(2)
		d.sync()
		d.change(1, "a2")
		d.sync()
		d.holds(`SELECT "id", "v" FROM "removed"`, "1,a2")
		d.holds(`SELECT "id", "v" FROM "kept"`, "1,a2", "2,b")
		d.holds(marked, "1,a2,UPDATED,2024-01-03", "2,b,DELETED,2024-01-02")
		d.holds(`SELECT "id", "v", "w" FROM "log" WHERE "change_type" = 'D'`, "2,b,y")

		d.add(2, "back")
		d.sync()
		d.holds(`SELECT "id", "v", "w" FROM "removed"`, "1,a2,x", "2,back,z")
		d.holds(`SELECT "id", "v", "w" FROM "kept"`, "1,a2,x", "2,back,z")
		d.holds(marked, "1,a2,UPDATED,2024-01-03", "2,back,NEW,2024-01-04")
	})
}

func TestConformancePurge(t *testing.T) {
	onEachRoute(t, func(d *depot) {
		d.targets = []string{"table: m, mode: mirror, on_delete: mark, purge_after: 2d"}
		d.sync()
		d.remove(2)
		d.sync()
		d.sync()
		d.holds(`SELECT "id", "record_status" FROM "m"`, "1,NEW", "2,DELETED")
		d.day++
		d.sync()
		d.holds(`SELECT "id", "record_status" FROM "m"`, "1,NEW")
	})
}

func TestConformanceHistory(t *testing.T) {
	onEachRoute(t, func(d *depot) {
		d.targets = []string{"table: h, mode: history, current_flag: now, generated_key: n",
			"table: inclusive, mode: history, end_offset: 1s, open_end: null, valid_from: since, valid_to: until",
			"table: purged, mode: history, on_delete: purge"}
		d.sync()
		d.change(2, "c")
		d.sync()
		d.remove(2)
		d.sync()
		d.holds(`SELECT "id" FROM "h" WHERE "now" = TRUE`, "1")
		d.add(2, "d")
		d.sync()
		d.holds(`SELECT "id", "v", "valid_from", "valid_to", "now" FROM "h"`,
			"1,a,2024-01-01,9999-12-31 23:59:59,true",
			"2,b,2024-01-01,2024-01-02,false", "2,c,2024-01-02,2024-01-03,false", "2,d,2024-01-04,9999-12-31 23:59:59,true")
		d.holds(`SELECT COUNT(DISTINCT "n") FROM "h"`, "4")
		d.holds(`SELECT "v", "since", "until" FROM "inclusive" WHERE "id" = 2`,
			"b,2024-01-01,2024-01-01 23:59:59", "c,2024-01-02,2024-01-02 23:59:59", "d,2024-01-04,NULL")
		d.holds(`SELECT "id", "v" FROM "purged"`, "1,a", "2,d")
	})
}

func TestConformanceKeyFromASequence(t *testing.T) {
	onEachRoute(t, func(d *depot) {
		d.exec(`CREATE SEQUENCE "log::Keys" START WITH 500`)
		d.targets = []string{`table: log, mode: changelog, generated_key: n, sequence: "log::Keys"`}
		d.sync()
		d.change(1, "c")
		d.sync()
		d.holds(`SELECT "n", "change_type" FROM "log"`, "500,I", "501,I", "502,U")
	})
}

func TestConformanceTargetThatWasDownCatchesUp(t *testing.T) {
	onEachRoute(t, func(d *depot) {
		d.targets = []string{"table: near, mode: mirror", "connection: other, table: last, mode: changelog, keep: last_run",
			"connection: other, table: h, mode: history"}
		d.sync()
		down, err := url.Parse(d.url)
		must(d.t, err)
		down.Host = closedPort(d.t)
		d.other, d.noRetries = down.String(), true
		for _, v := range []string{"c", "d"} {
			d.change(2, v)
			if code := pipeline.ExitCode(d.trySync()); code != pipeline.ExitFailed {
				d.t.Fatalf("exit code %d", code)
			}
			d.holds(`SELECT "id", "v" FROM "near"`, "1,a", "2,"+v)
		}
		d.other, d.noRetries = "", false
		d.change(1, "e")
		d.sync()
		d.holds(`SELECT "v", "valid_from" FROM "h"`, "a,2024-01-01", "b,2024-01-01", "c,2024-01-02", "d,2024-01-03", "e,2024-01-04")
		// Runs that are caught up together count as one, or nobody could have read the earlier ones.
		d.holds(`SELECT "v", "change_time" FROM "last"`, "c,2024-01-02", "d,2024-01-03", "e,2024-01-04")
		d.change(1, "f")
		d.sync()
		d.holds(`SELECT "v" FROM "last"`, "f")
		d.sync()
		d.holds(`SELECT "v" FROM "last"`)
	})
}

func TestConformanceTargetThatLacksAColumn(t *testing.T) {
	onEachRoute(t, func(d *depot) {
		d.exec(`CREATE TABLE "narrow" ("id" INTEGER PRIMARY KEY, "v" VARCHAR(20))`, `INSERT INTO "narrow" VALUES (1, 'old')`)
		d.targets = []string{"table: narrow, mode: mirror"}
		fails(d.t, d.trySync(), pipeline.ExitRefused, "narrow", `"w"`)
		d.holds(`SELECT * FROM "narrow"`, "1,old")
	})
}

func TestConformanceValueThatWouldChange(t *testing.T) {
	cases := []struct{ column, from, to, fits, changes string }{
		{"cut", "VARCHAR(20)", "VARCHAR(3)", "'abc'", "'abcd'"},
		{"spaces", "VARCHAR(20)", "VARCHAR(3)", "'abc'", "'abc  '"},
		{"rounded", "DECIMAL(10,4)", "DECIMAL(10,2)", "1.25", "1.255"},
		{"fraction", "DECIMAL(10,4)", "INTEGER", "2", "2.5"},
		{"large", "BIGINT", "INTEGER", "7", "3000000000"},
		{"noon", "TIMESTAMP", "DATE", "'2024-05-06 00:00:00'", "'2024-05-06 12:00:00'"},
	}
	var from, to, fitting string
	for _, c := range cases {
		from, to, fitting = from+fmt.Sprintf(", %q %s", c.column, c.from), to+fmt.Sprintf(", %q %s", c.column, c.to), fitting+", "+c.fits
	}
	onEachRoute(t, func(d *depot) {
		d.exec(`CREATE TABLE "s" ("id" INTEGER PRIMARY KEY`+from+`)`, `CREATE TABLE "tight" ("id" INTEGER PRIMARY KEY`+to+`)`,
			`INSERT INTO "s" VALUES (1`+fitting+`)`)
		d.source, d.targets = "source: {connection: db, table: s}", []string{"table: tight, mode: mirror"}
		d.sync()
		d.exec(`INSERT INTO "s" VALUES (2` + fitting + `)`)
		for _, c := range cases {
			d.exec(fmt.Sprintf(`INSERT INTO "s" ("id", %q) VALUES (4711, %s)`, c.column, c.changes))
			fails(d.t, d.trySync(), pipeline.ExitRefused, "tight", `"`+c.column+`"`, "4711")
			d.holds(`SELECT "id" FROM "tight"`, "1")
			if d.via != "" {
				return // the run is in the topic, and load stays before it
			}
			d.exec(`DELETE FROM "s" WHERE "id" = 4711`)
		}
		d.sync()
		d.holds(`SELECT "id" FROM "tight"`, "1", "2")
	})
}

func TestConformanceNamesAreJustNames(t *testing.T) {
	onEachRoute(t, func(d *depot) {
		name := func(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }
		const table, key, value = `x"; DROP TABLE "t"; --`, `the 'key' ?`, `/BIC/"v" $1 %s`
		d.exec(fmt.Sprintf(`CREATE TABLE %s (%s INTEGER PRIMARY KEY, %s VARCHAR(20))`, name(table), name(key), name(value)),
			`INSERT INTO `+name(table)+` VALUES (1, 'it''s')`)
		d.source = fmt.Sprintf("source: {connection: db, table: %q}", table)
		for _, mode := range []string{"mirror, change_time", "changelog, generated_key", "history, current_flag"} {
			d.targets = append(d.targets, fmt.Sprintf(`table: %q, mode: %s: 'a "b" c'`, table+mode[:3], mode))
		}
		d.sync()
		d.exec(`UPDATE ` + name(table) + ` SET ` + name(value) + ` = 'new'`)
		d.sync()
		from := `SELECT ` + name(key) + `, ` + name(value) + ` FROM `
		d.holds(from+name(table+"mir"), "1,new")
		d.holds(from+name(table+"cha"), "1,it's", "1,new")
		d.holds(from+name(table+"his"), "1,it's", "1,new")
		d.holds(`SELECT "id" FROM "t"`, "1", "2")
	})
}

func TestAColumnThatAnotherTableTookOverKeepsItsValues(t *testing.T) {
	s := postgresSite(t, "CREATE TABLE t (id int PRIMARY KEY, v text, price int); INSERT INTO t VALUES (1, 'a', 5)")
	const target = "targets: [{connection: db, table: m, mode: mirror"
	s.table += ", " + target + "}]"
	s.run("c 1")
	s.table += ", exclude: price}\n  prices: {source: {connection: db, table: t}, columns: [id, price], " + target + ", map: {price: price}}]"
	for _, sql := range []string{"UPDATE t SET price = 6", "UPDATE t SET v = 'b'"} {
		s.sql(sql)
		_, err := s.open().Run(t.Context(), pipeline.RunOptions{Allow: pipeline.Allow{SchemaChange: true}})
		must(t, err)
	}
	postgresEngine.open(t, s.database).holds("SELECT id, v, price FROM m", "1,b,6")
}
