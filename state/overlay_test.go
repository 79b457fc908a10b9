package state

import (
	"fmt"
	"maps"
	"path/filepath"
	"testing"

	"github.com/fulldelta/fulldelta/internal/dev/seed"
	"github.com/fulldelta/fulldelta/internal/dev/storetest"
	"github.com/fulldelta/fulldelta/internal/store"
)

func TestSmallChangesCollectInAnOverlay(t *testing.T) {
	s, first := new(storetest.Memory), version(100, 500, 1, 1)
	h, rows, random := open(t, s), maps.Clone(first), seed.Rand(t, 1, 2)
	h.partSize = 4 << 10
	last := commit(t, h, rows)
	var extended, rewritten int
	for run := range 200 {
		for range 3 {
			// Few keys, before, among and after the others, so that one is often changed again or put back.
			key := fmt.Sprintf("%06d", 15*random.IntN(40))
			if rows[key] = [...]string{"", first[key], fmt.Sprint("run ", run)}[random.IntN(3)]; rows[key] == "" {
				delete(rows, key)
			}
		}
		rows[fmt.Sprintf("%06d", random.IntN(600))] = fmt.Sprint("once in run ", run)
		m := commit(t, h, rows)
		if len(last.location.Overlay) > 0 && len(m.location.Overlay) > 0 {
			extended++
		} else if len(last.location.Overlay) > 0 {
			rewritten++
		}
		if overlayShare*rawSize(m.location.Overlay) > rawSize(m.location.Snapshot) {
			t.Fatalf("run %d: the overlay has outgrown its share", m.Number)
		}
		prune(t, h, Retention{Runs: 1, Snapshots: 1})
		wantLatest(t, s, rows)
		_, err := h.Verify(t.Context())
		must(t, err)
		last = m
	}
	if extended < 100 || rewritten < 5 {
		t.Errorf("the overlay was extended %d times and folded in %d times", extended, rewritten)
	}
}

// The folder stands for state in users' hands, and is never written again.
func TestAnOverlayOfFormat1StillOpens(t *testing.T) {
	rows := version(0, 100, 1, 1)
	changed := maps.Clone(rows)
	changed["000007"], changed["000200"] = "updated", "inserted"
	delete(changed, "000050")
	if *writeGolden != "" {
		h := open(t, store.NewDisk(filepath.Join(*writeGolden, "overlay")))
		h.partSize = partSize
		commit(t, h, rows)
		commit(t, h, changed)
	}
	disk := store.NewDisk("testdata/format1/overlay")
	wantLatest(t, disk, changed)
	if len(open(t, disk).Latest().location.Overlay) == 0 {
		t.Error("the folder has no overlay")
	}
}
