package comparer

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fulldelta/fulldelta/internal/block"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/schemas"
)

func mustSort(t *testing.T, memory int64, streams ...rowStream) rowStream {
	t.Helper()
	sorted, err := Sort(t.Context(), streams, Options{Memory: memory, TempDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = sorted.Close() })
	return sorted
}

func spillsOf(sorted rowStream) (spills []*spill) {
	for _, c := range sorted.(*merge).cursors {
		if s, ok := c.(*spill); ok {
			spills = append(spills, s)
		}
	}
	return spills
}

func TestSortOfNoStreams(t *testing.T) {
	got, err := drain(t, mustSort(t, 0))
	checkOutcome(t, got, err, "", "")
}

func TestSortedInputMakesOneSpill(t *testing.T) {
	if n := len(spillsOf(mustSort(t, 1<<20, generated(50_000, sequentialKey)))); n != 1 {
		t.Errorf("got %d spills", n)
	}
}

func TestClosedSortDoesNotLookEmpty(t *testing.T) {
	sorted := mustSort(t, 0, parse("a=1"))
	_ = sorted.Close()
	if _, err := drain(t, sorted); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestFailingStreamStopsAndClosesTheOthers(t *testing.T) {
	for name, bad := range map[string]*source{"in Next": {err: io.EOF}, "in Close": {closeErr: io.EOF}} {
		t.Run(name, func(t *testing.T) {
			endless := generated(-1, randomKey)
			_, err := Sort(t.Context(), []rowStream{endless, bad}, Options{Memory: 1 << 20, TempDir: t.TempDir()})
			if !errors.Is(err, io.EOF) || endless.closed != 1 || bad.closed != 1 {
				t.Errorf("got %v; closed %d and %d times", err, endless.closed, bad.closed)
			}
		})
	}
}

func TestCancelWhileSortReads(t *testing.T) {
	for name, rows := range map[string]int{"the input goes on": 100_000, "the input ends quietly": 11} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			in := at(10, cancel, generated(rows, randomKey))
			if _, err := Sort(ctx, []rowStream{in}, Options{}); !errors.Is(err, context.Canceled) || in.read > 2000 || in.closed != 1 {
				t.Errorf("got %v after %d rows; closed %d times", err, in.read, in.closed)
			}
		})
	}
}

func TestCancelWhileSortYields(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	rows := 0
	err := schemas.Each(ctx, mustSort(t, 1<<20, generated(20_000, randomKey)), func(schemas.Row) error {
		rows++
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) || rows > 2000 {
		t.Errorf("got %v after %d rows", err, rows)
	}
}

func TestTempDirIsNeededOnlyToSpill(t *testing.T) {
	o := Options{Memory: 1 << 20, TempDir: filepath.Join(t.TempDir(), "absent")}
	if _, err := Sort(t.Context(), []rowStream{generated(5000, randomKey)}, o); err != nil {
		t.Error(err)
	}
	_, err := Sort(t.Context(), []rowStream{generated(20_000, randomKey)}, o)
	if !errors.Is(err, fault.ErrConfig) || !strings.Contains(err.Error(), `"temp_dir"`) {
		t.Errorf("got %v", err)
	}
}

func TestCutSpillIsNotTheEnd(t *testing.T) {
	sorted := mustSort(t, 1<<20, generated(20_000, randomKey))
	spills := spillsOf(sorted)
	spills[len(spills)-1].end--
	if _, err := drain(t, sorted); !errors.Is(err, block.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second one empties sync.Pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestSortStaysWithinMemory(t *testing.T) {
	const memory, slack = 2 << 20, 64 << 10
	for name, c := range map[string]struct{ rows, padding int }{
		"one pass": {60_000, 0}, "several passes": {400_000, 0}, "rows above a block": {100, 200 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			in, peak, seen := generated(c.rows, randomKey), int64(0), 0
			in.row.Value = make([]byte, 0, 80+c.padding)
			base, fill := liveHeap(), in.fill
			measure := func(schemas.Row) error {
				if seen++; seen%(c.rows/13) == 0 {
					peak = max(peak, liveHeap()-base)
				}
				return nil
			}
			in.fill = func(i int, row *schemas.Row) {
				fill(i, row)
				row.Value = row.Value[:80+c.padding]
				for j := 80; j+8 <= len(row.Value); j += 8 {
					randomKey(row.Value[j-8:j-8], i+j)
				}
				_ = measure(*row)
			}
			err := schemas.Each(t.Context(), Unique(mustSort(t, memory, in)), measure)
			if err != nil || seen != 2*c.rows || peak > memory+slack {
				t.Errorf("got %v, %d rows and a peak of %d bytes", err, seen-c.rows, peak)
			}
		})
	}
}

func TestAllocationsFollowTheInput(t *testing.T) {
	for _, c := range []struct{ rows, bytes, objects uint64 }{{10, 16 << 10, 100}, {50_000, 8 << 20, 200}} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		sorted, err := Sort(t.Context(), []rowStream{generated(int(c.rows), randomKey)}, Options{})
		if err == nil {
			err = schemas.Each(t.Context(), Diff(generated(10, sequentialKey), Unique(Last(sorted)), Rules{}), discard)
		}
		runtime.ReadMemStats(&after)
		if bytes, objects := after.TotalAlloc-before.TotalAlloc, after.Mallocs-before.Mallocs; err != nil || bytes > c.bytes || objects > c.objects {
			t.Errorf("%d rows took %d bytes in %d objects; error %v", c.rows, bytes, objects, err)
		}
	}
}
