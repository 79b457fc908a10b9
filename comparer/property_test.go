package comparer

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/fulldelta/fulldelta/schemas"
)

// drawRows makes keys that repeat, share long prefixes, end in zeros and are
// prefixes of each other, in anything from perfect to no order.
func drawRows(t *rapid.T) []schemas.Row {
	r := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	alphabet := rapid.SampledFrom([]int{1, 2, 3, 256}).Draw(t, "alphabet")
	longest := rapid.SampledFrom([]int{1, 8, 9, 20}).Draw(t, "longest")
	prefixes := rapid.SliceOfN(rapid.SampledFrom([]int{0, 1, 6, 7, 8, 14, 40}), 1, 3).Draw(t, "prefixes")
	rows := make([]schemas.Row, rapid.SampledFrom([]int{0, 1, 2, 40, 300, 3000}).Draw(t, "rows"))
	for i := range rows {
		row := &rows[i]
		row.Key = bytes.Repeat([]byte{1}, prefixes[r.IntN(len(prefixes))])
		for range r.IntN(longest + 1) {
			row.Key = append(row.Key, byte(r.IntN(alphabet)))
		}
		if r.IntN(8) > 0 {
			row.Value = fmt.Appendf(nil, "%d%d", r.IntN(2), r.IntN(1000))
		}
		if r.IntN(1000) == 0 {
			row.Value = bytes.Repeat(row.Value, 25_000)
		}
	}
	if swaps := rapid.IntRange(-2, 3).Draw(t, "swaps"); swaps >= 0 && len(rows) > 0 {
		slices.SortStableFunc(rows, byKey)
		for range swaps {
			i, j := r.IntN(len(rows)), r.IntN(len(rows))
			rows[i], rows[j] = rows[j], rows[i]
		}
	}
	return rows
}

func byKey(a, b schemas.Row) int { return bytes.Compare(a.Key, b.Key) }

// sortInParts cuts rows into streams and sorts them. The smaller budgets spill
// and merge in several passes, two or more spills at a time.
func sortInParts(t *rapid.T, rows []schemas.Row, dir string) rowStream {
	var streams []rowStream
	for range rapid.IntRange(0, 3).Draw(t, "cuts") {
		cut := rapid.IntRange(0, len(rows)).Draw(t, "cut")
		streams, rows = append(streams, from(rows[:cut])), rows[cut:]
	}
	memory := rapid.SampledFrom([]int64{1, 500, 8 << 10, 100 << 10, 300 << 10, 550 << 10, 0}).Draw(t, "memory")
	sorted, err := Sort(context.Background(), append(streams, from(rows)), Options{Memory: memory, TempDir: dir})
	if err != nil {
		t.Fatal(err)
	}
	return sorted
}

func TestSortEqualsAStableSortInMemory(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		rows := drawRows(t)
		got, err := collect(sortInParts(t, rows, dir))
		if slices.SortStableFunc(rows, byKey); err != nil || !slices.EqualFunc(got, rows, sameRow) {
			t.Fatalf("got %d rows that differ from the %d wanted; error %v", len(got), len(rows), err)
		}
	})
}

func fold(rows []schemas.Row) map[string]string {
	table := map[string]string{}
	for _, row := range rows {
		table[string(row.Key)] = string(row.Value)
	}
	maps.DeleteFunc(table, func(_, value string) bool { return value == "" })
	return table
}

func TestDiffEqualsAMapDiff(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		oldRows := drawRows(t)
		rows := slices.Concat(oldRows[rapid.IntRange(0, len(oldRows)).Draw(t, "dropped"):], drawRows(t))
		rules := Rules{KeepMissing: rapid.Bool().Draw(t, "keep missing")}
		if rapid.Bool().Draw(t, "compare the first byte") {
			rules.Same = func(before, after []byte) bool {
				if bytes.Equal(before, after) {
					t.Fatal("Same was asked about equal bytes")
				}
				return before[0] == after[0]
			}
		}

		var want, got [][3]string
		old, current := fold(oldRows), fold(rows)
		either := maps.Clone(old)
		maps.Copy(either, current)
		for _, key := range slices.Sorted(maps.Keys(either)) {
			before, after := old[key], current[key]
			ignored := rules.Same != nil && before != "" && after != "" && before[0] == after[0]
			if before != after && !ignored && (after != "" || !rules.KeepMissing) {
				want = append(want, [3]string{key, before, after})
			}
		}

		changes := Diff(Last(sortInParts(t, oldRows, dir)), Unique(Last(sortInParts(t, rows, dir))), rules)
		err := schemas.Each(context.Background(), changes, func(c schemas.Change) error {
			got = append(got, [3]string{string(c.Key), string(c.Before), string(c.After)})
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %d changes that differ from the %d wanted; error %v", len(got), len(want), err)
		}
	})
}
