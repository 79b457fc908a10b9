package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/fulldelta/fulldelta/internal/dev/seed"
	"github.com/fulldelta/fulldelta/internal/dev/storetest"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/store"
	"github.com/fulldelta/fulldelta/schemas"
)

func TestOnlyTouchedPartsAreWritten(t *testing.T) {
	s := new(storetest.Memory)
	h, rows := open(t, s), version(0, 200, 1, 1)
	newParts := func() int {
		m := commit(t, h, rows)
		return len(storetest.Names(t, s, fmt.Sprintf("%s%s%010d", testPrefix, partsDir, m.Number)))
	}
	if got, m := newParts(), h.Latest(); got < 10 || got != len(m.location.Snapshot) {
		t.Errorf("a first run wrote %d parts for a snapshot of %d", got, len(m.location.Snapshot))
	}
	if got := newParts(); got != 0 {
		t.Errorf("a run with no change wrote %d parts", got)
	}
	rows["000100"] += " and more"
	if got := newParts(); got != 2 {
		t.Errorf("one update wrote %d parts, want one of the log and one of the snapshot", got)
	}
}

func TestPartsKeepTheirSize(t *testing.T) {
	h, rows := open(t, new(storetest.Memory)), model{}
	random := seed.Rand(t, 1, 2)
	check := func() {
		parts := commit(t, h, rows).location.Snapshot
		for i, p := range parts {
			if p.Raw > 2*h.partSize || p.Raw < h.partSize/4 && i < len(parts)-1 {
				t.Fatalf("part %d of %d has %d bytes", i, len(parts), p.Raw)
			}
		}
	}
	for range 300 {
		rows[fmt.Sprint(random.IntN(10000))] = "a value"
		check()
	}
	keys := slices.Sorted(maps.Keys(rows))
	for _, i := range random.Perm(len(keys)) {
		delete(rows, keys[i])
		check()
	}
}

func TestRowsLargerThanAnyBuffer(t *testing.T) {
	s := new(storetest.Memory)
	for v := range 2 {
		rows := version(0, 20000, 100, v)
		rows["000500"] = strings.Repeat(fmt.Sprint(v), 3*pipeBatch)
		h := open(t, s)
		h.partSize = pipeBatch
		commit(t, h, rows)
		wantLatest(t, s, rows)
		unread, err := h.Snapshot(t.Context(), h.Latest())
		must(t, err)
		must(t, unread.Close())
	}
}

func TestCostDoesNotGrowWithTheRuns(t *testing.T) {
	s := new(storetest.Memory)
	var costs []int64
	for v := range 60 {
		counted := &storetest.Failing{Store: s}
		h := open(t, counted)
		if counted.Ops() > 2 {
			t.Fatalf("Open took %d operations", counted.Ops())
		}
		commit(t, h, version(0, 5, 1, v))
		prune(t, h, Retention{Runs: 3, Snapshots: 2, NeededFrom: int64(v)})
		costs = append(costs, counted.Ops())
	}
	if costs[59] != costs[9] {
		t.Errorf("operations a run: %v", costs)
	}
}

func TestMisuseStoresNothing(t *testing.T) {
	rows := model{"a": "1", "c": "3"}
	wider := &schemas.Table{Namespace: testTable.Namespace, Key: testTable.Key,
		Columns: append(slices.Clone(testTable.Columns), schemas.Column{Name: "n", Field: "n"})}
	for name, c := range map[string]struct {
		changes []change
		other   model
		edit    func(*Manifest)
		want    string
	}{
		"descending keys":  {changes: []change{{"d", "", "4"}, {"b", "", "2"}}, want: "out of order"},
		"repeated key":     {changes: []change{{"b", "", "2"}, {"b", "", "2"}}, want: "repeated"},
		"no image":         {changes: []change{{"b", "", ""}}, want: "no value"},
		"wrong before":     {changes: []change{{"a", "0", "2"}}, want: "does not match"},
		"insert of a row":  {changes: []change{{"a", "", "2"}}, want: "does not match"},
		"delete of no row": {changes: []change{{"b", "2", ""}}, want: "does not match"},
		"delete from none": {changes: []change{{"a", "1", ""}}, other: model{}, want: "does not match"},
		"false base":       {other: model{"a": "1", "c": "4"}, want: "other rows"},
		"old number":       {edit: func(m *Manifest) { m.Number = 1 }, want: "number must be from 2"},
		"no schema":        {edit: func(m *Manifest) { m.Table = nil }, want: "no table schema"},
		"unconverted rows": {edit: func(m *Manifest) { m.Table = wider }, want: "not converted"},
	} {
		s := new(storetest.Memory)
		h := open(t, s)
		commit(t, h, rows)
		before := storetest.Names(t, s, "")
		d, m := h.Begin(uuid.NewString()), step{}.manifest()
		if c.other != nil {
			must(t, d.Rebase(t.Context(), c.other.rows()))
		}
		for _, change := range c.changes {
			_ = d.Add(t.Context(), change.bytes()) // Commit has to repeat the error
		}
		if c.edit != nil {
			c.edit(&m)
		}
		_, err := d.Commit(t.Context(), m)
		d.Abort(t.Context())
		if err == nil || !strings.Contains(err.Error(), c.want) || !slices.Equal(before, storetest.Names(t, s, "")) {
			t.Errorf("%s: Commit = %v, leaving %q", name, err, storetest.Names(t, s, ""))
		}
	}
}

func TestLineageStopsAtADroppedColumn(t *testing.T) {
	wider := &schemas.Table{Namespace: testTable.Namespace, Key: testTable.Key,
		Columns: append(slices.Clone(testTable.Columns), schemas.Column{Name: "n", Field: "n"})}
	h := open(t, new(storetest.Memory))
	first := commit(t, h, model{"a": "1"})
	for i, table := range []*schemas.Table{wider, testTable} {
		d := h.Begin(uuid.NewString())
		must(t, d.Rebase(t.Context(), model{"a": fmt.Sprint("converted ", i)}.rows()))
		_, err := d.Commit(t.Context(), Manifest{Run: schemas.Run{Table: table}})
		must(t, err)
		prune(t, h, Retention{Runs: 9, Snapshots: 1})
		_, undo, err := h.Lineage(t.Context(), first)
		if table == wider && len(undo) != 1 || table != wider && !errors.Is(err, fault.ErrConfig) {
			t.Errorf("after run %d, Lineage = %v, %v", i+2, undo, err)
		}
	}
}

func TestNeededSnapshotStaysWhenTheLogsAfterItAreGone(t *testing.T) {
	h := open(t, new(storetest.Memory))
	first := commit(t, h, model{"a": "1"})
	commit(t, h, model{"a": "2"})
	commit(t, h, model{"a": "3"})
	prune(t, h, Retention{Runs: 1, Snapshots: 3})
	prune(t, h, Retention{Runs: 1, Snapshots: 1, NeededFrom: 1})
	if rows, err := rebuild(t.Context(), h, first); err != nil || rows["a"] != "1" {
		t.Errorf("snapshot 1 = %v, %v", rows, err)
	}
}

// BenchmarkCapture times a run over a million rows of which 1% change, evenly spread.
func BenchmarkCapture(b *testing.B) {
	ctx := b.Context()
	h, err := Open(ctx, store.NewDisk(b.TempDir()), testPrefix)
	must(b, err)
	d, random := h.Begin(uuid.NewString()), rand.New(rand.NewPCG(1, 2))
	for i := range uint64(1e6) {
		value := fmt.Appendf(nil, "%d customer %d OPEN %x a note on the delivery of this order %d", i, random.IntN(1e5), random.Uint64(), random.IntN(1e9))
		must(b, d.Add(ctx, schemas.Change{Key: binary.BigEndian.AppendUint64(nil, i), After: value}))
	}
	_, err = d.Commit(ctx, step{}.manifest())
	must(b, err)
	b.ReportAllocs()
	for b.Loop() {
		d := h.Begin(uuid.NewString())
		rows, err := d.Base(ctx)
		must(b, err)
		var after []byte
		must(b, schemas.Each(ctx, rows, func(row schemas.Row) error {
			if binary.BigEndian.Uint64(row.Key)%100 != 0 {
				return nil
			}
			after = append(append(after[:0], row.Value...), '+')
			return d.Add(ctx, schemas.Change{Key: row.Key, Before: row.Value, After: after})
		}))
		_, err = d.Commit(ctx, step{}.manifest())
		must(b, err)
	}
}
