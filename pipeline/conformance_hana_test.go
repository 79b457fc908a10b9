package pipeline_test

import (
	"fmt"
	"testing"

	"github.com/fulldelta/fulldelta/internal/dev/hanatest"
	"github.com/fulldelta/fulldelta/pipeline"
)

// standInDepot reads from a stand-in that can be made to fail, also where there is a real HANA.
func standInDepot(t *testing.T) (*depot, *hanatest.Server) {
	var server *hanatest.Server
	e := hanaEngine
	e.create = func(t testing.TB) string { server = hanatest.Start(t, hanatest.Options{}); return server.URL }
	return newDepot(t, e, ""), server
}

// The table is small enough that no guard would stop the deletes of a short read.
func TestConformanceDroppedHANAConnection(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{"checkpoint": "", "comparison table": "compare_to: {connection: db, table: t}"} {
		t.Run(name, func(t *testing.T) {
			d, server := standInDepot(t)
			columns := `"id" INTEGER PRIMARY KEY`
			for i := range 150 { // rows that could be this long come a few at a time
				columns += fmt.Sprintf(`, "c%d" NVARCHAR(5000)`, i)
			}
			d.exec(`CREATE TABLE "t" (` + columns + `)`)
			for id := range 70 {
				d.exec(fmt.Sprintf(`INSERT INTO "t" ("id") VALUES (%d)`, id))
			}
			mirror := postgresEngine.open(t, postgresEngine.create(t))
			d.other, d.targets = mirror.url, []string{"connection: other, table: m, mode: mirror"}
			d.sync()
			d.settings, d.noRetries = settings, true
			before := server.Fetches()
			d.sends(d.tryRun)
			fetches := server.Fetches() - before
			if fetches < 4 {
				t.Fatalf("the rows came in only %d fetches", fetches)
			}
			for n := 1; n <= fetches; n++ {
				for _, fail := range []func(int){server.DropAtFetch, server.CutAtFetch} {
					fail(n)
					state := d.stateFiles()
					fails(t, d.tryRun(), pipeline.ExitFailed)
					equal(t, d.stateFiles(), state)
				}
			}
			d.sync()
			equal(t, len(d.events(d.topic())), 70)
			mirror.holds(`SELECT count(*) FROM m`, "70")
		})
	}
}

func TestConformanceUnreadableHANAType(t *testing.T) {
	d, _ := standInDepot(t)
	d.exec(`CREATE TABLE "t" ("id" INTEGER PRIMARY KEY, "embedding" REAL_VECTOR)`, `INSERT INTO "t" VALUES (1, NULL)`)
	d.configure().refuses(pipeline.ExitConfig, "embedding", "exclude")
	d.settings = "exclude: embedding"
	d.sends(d.tryRun, "c 1")
}
