package state

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fulldelta/fulldelta/internal/dev/seed"
	"github.com/fulldelta/fulldelta/internal/dev/storetest"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/schemas"
)

func TestMain(m *testing.M) { seed.Rapid(m) }

// edited returns rows with a few ranges of keys written or deleted.
func edited(t *rapid.T, rows model) model {
	rows = maps.Collect(maps.All(rows))
	for range rapid.IntRange(0, 3).Draw(t, "edits") {
		from, count := rapid.IntRange(0, 150).Draw(t, "from"), rapid.IntRange(1, 150).Draw(t, "count")
		stride, size := rapid.IntRange(1, 12).Draw(t, "stride"), rapid.IntRange(-20, 40).Draw(t, "size")
		for i := from; i < from+count; i += stride {
			key := fmt.Sprint(i) // so that some keys are prefixes of others
			if rows[key] = key + strings.Repeat("x", max(size, 0)); size < 0 {
				delete(rows, key)
			}
		}
	}
	return rows
}

type expected struct {
	number int64
	rows   model
	log    []change
}

func TestHistoryAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := new(storetest.Memory)
		h := open(t, s)
		var runs []expected
		last := expected{rows: model{}}
		for range rapid.IntRange(1, 10).Draw(t, "runs") {
			next := step{rows: edited(t, last.rows), number: last.number + 1}
			base := last.rows
			switch rapid.IntRange(0, 6).Draw(t, "base") {
			case 5:
				next.base, next.other = FromTable, edited(t, last.rows)
				base = next.other
			case 6:
				next.base, next.other, next.number = Baseline, next.rows, next.number+rapid.Int64Range(0, 5).Draw(t, "jump")
				base = next.other
			}
			_, err := next.capture(t.Context(), h)
			must(t, err)
			last = expected{next.number, next.rows, diff(base, next.rows)}
			runs = append(runs, last)
			if rapid.Bool().Draw(t, "prune") {
				checkPrune(t, h, runs)
			}
			if rapid.Bool().Draw(t, "reopen") {
				h = open(t, s)
			}
		}
		checkRuns(t, h, runs)
		wantLatest(t, s, last.rows)
	})
}

// checkPrune prunes, and checks that exactly what the retention asks for is kept of what was there.
func checkPrune(t *rapid.T, h *History, runs []expected) {
	r := Retention{Runs: rapid.IntRange(0, 6).Draw(t, "logs"), Snapshots: rapid.IntRange(0, 3).Draw(t, "snapshots")}
	all, err := h.After(t.Context(), 0)
	must(t, err)
	var needed *Manifest
	if i := rapid.IntRange(-1, len(runs)-1).Draw(t, "needed"); i >= 0 {
		r.NeededFrom = runs[i].number
		if _, err := rebuild(t.Context(), h, all[i]); err == nil {
			needed = all[i]
		}
	}
	before := h.listing().pruned
	prune(t, h, r)
	after := h.listing().pruned
	for i, m := range all {
		age := len(all) - 1 - i
		keep := age < max(r.Runs, 1) || r.NeededFrom > 0 && m.Number >= r.NeededFrom
		if want := keep && before.keepsLog(m.Number); h.HasLog(m) != want {
			t.Fatalf("after %+v, HasLog(%d) = %t", r, m.Number, !want)
		}
		want := age < max(r.Snapshots, 1) && before.keepsSnapshot(m.Number)
		if after.keepsSnapshot(m.Number) != want && m.Number != after.pinned {
			t.Fatalf("after %+v, snapshot %d kept = %t", r, m.Number, !want)
		}
	}
	if needed != nil {
		_, err := rebuild(t.Context(), h, needed)
		must(t, err)
	}
	if left := strays(t, h); len(left) > 0 {
		t.Fatalf("Prune left %q", left)
	}
}

func checkRuns(t *rapid.T, h *History, runs []expected) {
	ctx := t.Context()
	for n := int64(-1); n <= runs[len(runs)-1].number+1; n++ {
		m, err := h.Run(ctx, n)
		must(t, err)
		later, err := h.After(ctx, n-1)
		must(t, err)
		i, found := slices.BinarySearchFunc(runs, n, func(e expected, n int64) int { return int(e.number - n) })
		if found != (m != nil) || len(later) != len(runs)-i {
			t.Fatalf("Run(%d) = %v, and %d runs from there on", n, m, len(later))
		}
		if found {
			checkRun(t, h, m, runs[i])
		}
	}
}

func checkRun(t *rapid.T, h *History, m *Manifest, want expected) {
	var sum schemas.Checksum
	var counts schemas.Counts
	for _, c := range diff(nil, want.rows) {
		sum.Apply(c.bytes())
	}
	for _, c := range want.log {
		counts.Add(c.bytes().Op())
	}
	if m.Number != want.number || m.Rows != int64(len(want.rows)) || m.Checksum != sum || m.Counts != counts {
		t.Fatalf("run %d is %+v", want.number, m.Run)
	}
	log, err := logOf(t.Context(), h, m)
	if h.HasLog(m) && (err != nil || !slices.Equal(log, want.log)) || !h.HasLog(m) && !errors.Is(err, fault.ErrConfig) {
		t.Fatalf("run %d: log %v, %v; want %v", m.Number, log, err, want.log)
	}
	rows, err := rebuild(t.Context(), h, m)
	if !errors.Is(err, fault.ErrConfig) && (err != nil || !maps.Equal(rows, want.rows)) {
		t.Fatalf("run %d: %v, snapshot off by %v", m.Number, err, diff(want.rows, rows))
	}
}
