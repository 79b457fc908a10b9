package state

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// view is what one listing and the newest manifest say of a history.
type view struct {
	slots  []int64 // of all manifests, ascending
	latest *Manifest
	pruned watermark

	attempts map[string][]string // the parts in the free slot
	verdicts map[string]bool     // the attempts that have one
}

// number returns the i'th run's number, which the next run's slot gives away.
func (v view) number(i int) int64 {
	if i == len(v.slots)-1 {
		return v.latest.Number
	}
	return v.slots[i+1] - 1
}

// index returns the position of the first run numbered n or higher.
func (v view) index(n int64) int {
	return sort.Search(len(v.slots), func(i int) bool { return v.number(i) >= n })
}

// nextSlot is where the next run has to be committed.
func (v view) nextSlot() int64 {
	if v.latest == nil {
		return 1
	}
	return v.latest.Number + 1
}

// look reads the history as it is now. A listing is not atomic, and one made
// during a commit can seem to lack a file, so damage has to show twice.
func (h *History) look(ctx context.Context) (view, error) {
	v, err := h.lookOnce(ctx)
	if errors.Is(err, fault.ErrDamaged) {
		return h.lookOnce(ctx)
	}
	return v, err
}

func (h *History) lookOnce(ctx context.Context) (v view, err error) {
	names, err := h.list(ctx)
	if err != nil {
		return view{}, err
	}
	// A head or a watermark shows that a run was committed, a part that its parent was.
	var committed int64
	v.verdicts = map[string]bool{}
	for _, name := range names {
		if n := numbersIn(manifestNames, name); n != nil {
			v.slots = append(v.slots, n[0])
		} else if n := numbersIn(partNames, name); n != nil {
			committed = max(committed, n[0]-1)
		} else if n := numbersIn(headNames, name); n != nil {
			committed = max(committed, n[0])
		} else if attempt, ok := strings.CutPrefix(name, verdictsDir); ok {
			v.verdicts[attempt] = true
		} else if w, ok := parseWatermark(name); ok {
			v.pruned = v.pruned.and(w)
			committed = max(committed, w.logs, w.snapshots)
		}
	}
	slices.Sort(v.slots)
	if n := len(v.slots); n > 0 {
		if v.latest, err = h.readManifest(ctx, v.slots[n-1]); err != nil {
			return view{}, err
		}
		if want := v.latest.layout.Ordinal; want != n {
			return view{}, damaged(h.prefix+manifestName(v.slots[n-1]),
				"is manifest %d of this table, but the folder has %d", want, n)
		}
	}
	if committed >= v.nextSlot() {
		return view{}, damaged(h.prefix+manifestName(v.nextSlot()), "is missing, though other files show that it was stored")
	}
	v.attempts = attemptsAt(v.nextSlot(), names)
	return v, nil
}

// list returns the table's files, without the prefix.
func (h *History) list(ctx context.Context) ([]string, error) {
	names, err := h.store.List(ctx, h.prefix)
	if err != nil {
		return nil, fmt.Errorf("listing state: %w", err)
	}
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, h.prefix)
	}
	return names, nil
}

// missing explains an absent part. It is damage unless, as overtaken tells from
// the history as it is now, another process had the right to delete it.
func (h *History) missing(ctx context.Context, name string, overtaken func(now view) bool) error {
	now, err := h.look(ctx)
	if err != nil {
		return err
	}
	if overtaken(now) {
		return fault.Busy("another run pruned state file %s while this one needed it; try again", h.prefix+name)
	}
	return damaged(h.prefix+name, "is missing")
}
