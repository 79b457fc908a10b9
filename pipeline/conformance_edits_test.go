package pipeline_test

import (
	"testing"

	"github.com/fulldelta/fulldelta/pipeline"
)

func TestConformanceColumnDroppedAndAddedAgain(t *testing.T) {
	onEachRoute(t, func(d *depot) {
		d.allow.SchemaChange = true
		d.targets = []string{"table: m, mode: mirror", "table: kept, mode: mirror, on_delete: keep", "table: h, mode: history"}
		d.add(3, "c")
		d.sync()
		d.settings = "exclude: w"
		d.remove(3)
		d.sync()
		d.holds(`SELECT "id", "w" FROM "m"`, "1,x", "2,y")
		must(d.t, d.tryVerify())

		d.settings = ""
		d.exec(`UPDATE "t" SET "w" = CASE WHEN "id" = 1 THEN 'new' END`)
		d.needsRepair(d.trySync(), "db:kept", `column "w"`)
		equal(d.t, d.repair(), []string{"kept +0 ~1 -0"})
		d.sync()
		d.holds(`SELECT "id", "w" FROM "m"`, "1,new", "2,NULL")
		d.holds(`SELECT "id", "w" FROM "kept"`, "1,new", "2,NULL", "3,z")
		d.holds(`SELECT "id", "valid_from", "w" FROM "h" WHERE "id" < 3`,
			"1,2024-01-01,x", "1,2024-01-03,new", "2,2024-01-01,y", "2,2024-01-03,NULL")
	})
}

func TestConformanceMapIsEdited(t *testing.T) {
	onEachRoute(t, func(d *depot) {
		const columns = `"id" INTEGER, "v" VARCHAR(20), "w" VARCHAR(20), "label" VARCHAR(20)`
		d.exec(`CREATE TABLE "m" (`+columns+`)`, `CREATE TABLE "h" (`+columns+`, "valid_from" TIMESTAMP, "valid_to" TIMESTAMP)`)
		mapped := func(columns string) {
			d.targets = []string{"table: m, mode: mirror, map: " + columns, "table: h, mode: history, map: " + columns}
		}
		mapped("{v: v, w: w}")
		d.sync()
		mapped("{v: v}")
		d.exec(`UPDATE "t" SET "w" = 'new' WHERE "id" = 2`)
		d.sync()
		d.holds(`SELECT * FROM "m"`, "1,a,x,NULL", "2,b,y,NULL")

		mapped("{v: label, w: w}")
		for _, v := range []string{"c", "d"} {
			d.change(1, v)
			d.needsRepair(d.trySync(), "db:m", "db:h", `column "label"`)
		}
		equal(d.t, d.repair(), []string{"m +0 ~1 -0", "h +0 ~1 -0"})
		d.sync()
		d.holds(`SELECT "id", "label", "w" FROM "m"`, "1,d,x", "2,b,new")
		d.holds(`SELECT "id", "label", "w" FROM "h"`, "1,NULL,x", "1,c,x", "1,d,x", "2,NULL,y", "2,b,new")
	})
}

func TestConformanceOnDeleteIsEdited(t *testing.T) {
	onEachRoute(t, func(d *depot) {
		onDelete := func(a, b, c string) {
			d.targets = []string{"table: a, mode: mirror, on_delete: " + a, "table: b, mode: mirror, on_delete: " + b, "table: c, mode: mirror, on_delete: " + c}
		}
		d.add(3, "c")
		onDelete("mark", "mark", "keep")
		d.sync()
		d.remove(2)
		d.remove(3)
		d.sync()

		onDelete("delete", "keep", "delete")
		d.exec(`INSERT INTO "t" VALUES (2, 'b', 'y')`)
		d.needsRepair(d.trySync(), "db:a", "db:c", "on_delete")
		d.holds(`SELECT "id", "record_status" FROM "b"`, "1,NEW", "2,NULL", "3,DELETED")
		equal(d.t, d.repair(), []string{"a +0 ~0 -1", "c +0 ~0 -1"})
		d.remove(1)
		d.sync()
		d.holds(`SELECT "id", "record_status" FROM "a"`, "2,NULL")
		d.holds(`SELECT "id" FROM "c"`, "2")

		onDelete("mark", "mark", "keep")
		d.needsRepair(d.trySync(), "db:b")
		equal(d.t, d.repair(), []string{"b +0 ~0 -1"})
		d.sync()
		d.holds(`SELECT "id", "record_status" FROM "a"`, "2,NEW")
		d.holds(`SELECT "id", "record_status" FROM "b"`, "1,DELETED", "2,NEW", "3,DELETED")
	})
}

func TestConformanceModeOrKeepIsEdited(t *testing.T) {
	onEachRoute(t, func(d *depot) {
		d.targets = []string{"table: m, mode: changelog", "table: log, mode: changelog", "table: h, mode: history"}
		d.sync()
		d.targets = []string{"table: m, mode: mirror", "table: log, mode: changelog, keep: last_run", "table: h, mode: mirror"}
		d.change(1, "c")
		fails(d.t, d.trySync(), pipeline.ExitConfig, "written as a changelog", "written as a history", `put "keep" back`)
		d.holds(mirrorRows, "1,a", "2,b")
		d.holds(logRows, "1,I,a", "2,I,b")

		d.exec(`DROP TABLE "m"`, `DELETE FROM "log"`)
		d.targets[2] = "table: h, mode: history"
		d.sync()
		d.holds(mirrorRows, "1,c", "2,b")
		d.holds(logRows, "1,U,c")
		d.holds(currentVersions, "1,c", "2,b")
	})
}
