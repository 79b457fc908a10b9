package state

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/fulldelta/fulldelta/internal/dev/seed"
	"github.com/fulldelta/fulldelta/internal/dev/storetest"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/store"
)

// paged lists four names at a time, and counts the pages and the files that are read.
type paged struct {
	store.Store
	reads atomic.Int64
}

func (p *paged) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	p.reads.Add(1)
	return p.Store.Get(ctx, name)
}

func (p *paged) List(ctx context.Context, prefix string) (names []string, err error) {
	err = p.Skim(ctx, prefix, func(string) string { return "" }, func(name string) { names = append(names, name) })
	return names, err
}

func (p *paged) Skim(ctx context.Context, prefix string, skip store.Skip, visit func(string)) error {
	rest, err := p.Store.List(ctx, prefix)
	for len(rest) > 0 {
		p.reads.Add(1)
		page := rest[:min(4, len(rest))]
		for _, name := range page {
			visit(name)
		}
		after := skip(page[len(page)-1])
		rest = slices.DeleteFunc(rest[len(page):], func(name string) bool { return name <= after })
	}
	return err
}

// nights does a run and a prune up to a number, and returns the reads of the last.
func nights(t *testing.T, s *paged, to int64, r Retention) int64 {
	for {
		s.reads.Store(0)
		h := open(t, s)
		m := commit(t, h, version(0, 3, 1, int(h.listing().nextSlot())))
		r.NeededFrom = m.Number + 1
		prune(t, h, r)
		if m.Number == to {
			return s.reads.Load()
		}
	}
}

func TestANightReadsNoMoreAfterALongHistory(t *testing.T) {
	s, r := &paged{Store: new(storetest.Memory)}, Retention{Runs: 5, Snapshots: 2}
	if early, late := nights(t, s, 40, r), nights(t, s, 120, r); late > early {
		t.Errorf("run 40 made %d reads, and run 120 made %d", early, late)
	}
}

func TestEveryLostManifestOfALongHistoryIsNoticed(t *testing.T) {
	whole := new(storetest.Memory)
	nights(t, &paged{Store: whole}, 40, Retention{Runs: 5})
	for slot := int64(1); slot <= 40; slot++ {
		s := &paged{Store: whole.Clone()}
		must(t, s.Delete(t.Context(), testPrefix+seat{Slot: slot}.manifest()))
		wantDamaged(t, s, "without manifest %d", slot)
		if _, err := openSmall(t.Context(), s); slot > 36-spareSlots && !errors.Is(err, fault.ErrDamaged) {
			t.Errorf("without manifest %d, Open = %v", slot, err)
		}
	}
}

// Numbers leap, prunes are left out or cut short, and the retention changes.
func TestASkimmedHistoryIsTheWholeOne(t *testing.T) {
	random, whole := seed.Rand(t, 3, 4), new(storetest.Memory)
	s, rows, skimmed := &paged{Store: whole}, version(0, 60, 1, 0), 0
	for n := range 120 {
		h := open(t, s)
		rows[fmt.Sprintf("%06d", random.IntN(60))] = fmt.Sprint("value ", n)
		next := step{rows: rows}
		if random.IntN(15) == 0 {
			next.base, next.other, next.number = Baseline, rows, h.listing().nextSlot()+random.Int64N(40)
		}
		m, err := next.capture(t.Context(), h)
		must(t, err)
		r := Retention{Runs: 8 + random.IntN(3), Snapshots: 1 + random.IntN(3), NeededFrom: m.Number - random.Int64N(6)}
		switch random.IntN(5) {
		case 0:
		case 1:
			cut := &storetest.Failing{Store: whole, N: 3 + random.Int64N(20), Crash: true}
			if _, err := open(t, cut).Prune(t.Context(), r); !errors.Is(err, storetest.ErrInjected) {
				must(t, err)
			}
		default:
			prune(t, h, r)
			if left := strays(t, open(t, whole)); len(left) > 0 {
				t.Fatalf("the prune after run %d left %q", m.Number, left)
			}
		}
		h = open(t, s)
		skimmed += min(1, h.listing().older.runs)
		from := random.Int64N(m.Number + 1)
		got, err := h.After(t.Context(), from)
		must(t, err)
		want, err := open(t, whole).After(t.Context(), from)
		must(t, err)
		if !slices.EqualFunc(got, want, func(a, b *Manifest) bool { return a.ID == b.ID }) {
			t.Fatalf("after run %d, there are %d runs, want %d", from, len(got), len(want))
		}
		if n%10 == 9 {
			wantLatest(t, s, rows)
		}
	}
	if skimmed == 0 {
		t.Error("no listing left anything out")
	}
}
