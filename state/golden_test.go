package state

import (
	"encoding/json"
	"flag"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/uuid"

	"github.com/fulldelta/fulldelta/internal/dev/storetest"
	"github.com/fulldelta/fulldelta/internal/store"
	"github.com/fulldelta/fulldelta/schemas"
)

var writeGolden = flag.String("write-golden", "", "write the golden history to this new `folder`, for a new format")

var goldenSteps = []step{
	{number: 1, rows: version(0, 20, 15, 1)},
	{number: 2, rows: version(2, 22, 15, 2)},
	{number: 3, rows: version(2, 22, 15, 3)},
	{number: 7, rows: version(0, 12, 5, 4), base: Baseline, other: version(0, 12, 5, 4)},
	{number: 8, rows: version(1, 13, 5, 5)},
}

func goldenManifest(s step) Manifest {
	m := s.manifest()
	m.Batch, m.Source, m.Partial = "nightly", "f1", true
	m.Origin = schemas.Origin{Version: "1", Connector: "postgresql", Name: "erp", DB: "db", Schema: "sales", Table: "orders"}
	m.Limits = map[string]json.RawMessage{"kafka": json.RawMessage(`{"bytes":1000}`)}
	return m
}

func writeGoldenTo(t *testing.T, s store.Store) {
	h := open(t, s)
	for _, next := range goldenSteps {
		d := h.Begin(uuid.NewString())
		must(t, next.fill(t.Context(), d))
		_, err := d.Commit(t.Context(), goldenManifest(next))
		must(t, err)
	}
	prune(t, h, Retention{Runs: 1, Snapshots: 1, NeededFrom: 2})
}

// The folder stands for state in users' hands, and is never written again.
func TestFormat1StillOpens(t *testing.T) {
	if *writeGolden != "" {
		writeGoldenTo(t, store.NewDisk(*writeGolden))
	}
	disk, s := store.NewDisk("testdata/format1"), new(storetest.Memory)
	for _, name := range storetest.Names(t, disk, testPrefix) {
		storetest.Write(t, s, name, storetest.Read(t, disk, name))
	}
	h := open(t, s)
	if report, err := h.Verify(t.Context()); err != nil || report != (Report{Runs: 5, Logs: 4, Snapshots: 2}) {
		t.Fatalf("Verify = %+v, %v", report, err)
	}
	second, err := h.Run(t.Context(), 2)
	must(t, err)
	if log, err := logOf(t.Context(), h, second); err != nil || !slices.Equal(log, diff(goldenSteps[0].rows, goldenSteps[1].rows)) {
		t.Errorf("log 2 = %v, %v", log, err)
	}
	if rows, err := rebuild(t.Context(), h, second); err != nil || !maps.Equal(rows, goldenSteps[1].rows) {
		t.Errorf("snapshot 2 = %v, %v", rows, err)
	}
	want := goldenManifest(goldenSteps[4])
	want.Base, want.Rows, want.Counts = FromParent, 12, schemas.Counts{Inserts: 1, Updates: 2, Deletes: 1}
	varying := cmpopts.IgnoreFields(want, "Run.ID", "Run.Checksum", "Parent", "Stored", "location")
	if d := cmp.Diff(want, *h.Latest(), varying); d != "" || h.Latest().Stored.Equal(time.Time{}) {
		t.Errorf("run 8, stored %v:\n%s", h.Latest().Stored, d)
	}
	commit(t, h, version(0, 30, 4, 6))
	wantLatest(t, s, version(0, 30, 4, 6))
}
