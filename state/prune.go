package state

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/fulldelta/fulldelta/internal/store"
)

// Retention says what Prune keeps beside all manifests. The newest run always stays whole.
type Retention struct {
	Runs       int   // how many change logs
	Snapshots  int   // how many snapshots
	NeededFrom int64 // also the logs from this run on, and the means to rebuild its snapshot; 0 for none
}

// watermark records what may have been pruned, by run number.
type watermark struct {
	logs, snapshots int64 // the first that are kept
	pinned          int64 // one older snapshot that is kept, or 0
}

func parseWatermark(name string) (watermark, bool) {
	n := numbersIn(watermarkNames, name)
	if n == nil {
		return watermark{}, false
	}
	return watermark{n[0], n[1], n[2]}, true
}

func (w watermark) name() string {
	return fmt.Sprintf("%s%010d-%010d-%010d", prunedDir, w.logs, w.snapshots, w.pinned)
}

func (w watermark) keepsLog(run int64) bool { return run >= w.logs }

func (w watermark) keepsSnapshot(run int64) bool { return run >= w.snapshots || run == w.pinned }

// and keeps only what both keep.
func (w watermark) and(other watermark) watermark {
	both := watermark{logs: max(w.logs, other.logs), snapshots: max(w.snapshots, other.snapshots)}
	for _, run := range []int64{w.pinned, other.pinned} {
		if run != 0 && w.keepsSnapshot(run) && other.keepsSnapshot(run) {
			both.pinned = run
		}
	}
	return both
}

// Prune deletes the parts that r does not keep, and what was left by runs that can
// no longer commit. It returns how many parts it deleted. It needs no lock: a run
// that can still commit uses only the newest snapshot and parts in a free slot.
func (h *History) Prune(ctx context.Context, r Retention) (removed int, err error) {
	v, err := h.files.look(ctx)
	if err != nil {
		return 0, err
	}
	if v.pending != nil && v.pending.aborted {
		for _, name := range v.attempts[v.pending.Attempt] {
			if err := h.files.delete(ctx, name); err != nil {
				return removed, failedTo("pruning state", err)
			}
			removed++
		}
	}
	if v.latest == nil {
		return removed, nil
	}
	old, err := h.pruneRuns(ctx, v, r)
	return removed + old, err
}

// pruneRuns is Prune for the slots that are taken.
func (h *History) pruneRuns(ctx context.Context, v listing, r Retention) (removed int, err error) {
	v.pruned, err = h.watermarkFor(ctx, v, r)
	if err != nil {
		return 0, err
	}
	names, _, err := h.files.skim(ctx) // again: the first listing may have missed parts of the newest run
	if err != nil {
		return 0, err
	}
	kept, err := h.files.keptParts(ctx, v, names, r)
	if err != nil {
		return 0, err
	}
	// With the newest snapshot damaged, the older ones are all that is left.
	for _, p := range v.latest.location.parts() {
		if !listed(names, p.Name) {
			return 0, h.files.missing(ctx, p.Name, v.latest.snapshotPruned)
		}
	}
	head := v.latest.location.head()
	if !listed(names, head) {
		err = h.files.markIfRoom(ctx, head)
	}
	if err == nil && v.pruned != (watermark{}) && !listed(names, v.pruned.name()) {
		err = h.files.mark(ctx, v.pruned.name())
		if store.IsFull(err) {
			names, err = h.files.recycle(ctx, v, names, err)
		}
	}
	if err != nil {
		return 0, failedTo("pruning state", err)
	}
	h.adopt(v)
	for _, name := range headsLast(names) {
		if !v.obsolete(name, kept) {
			continue
		}
		if err := h.files.delete(ctx, name); err != nil {
			return removed, failedTo("pruning state", err)
		}
		if strings.HasPrefix(name, partsDir) {
			removed++
		}
	}
	if !listed(names, head) {
		err = h.files.markIfRoom(ctx, head)
	}
	return removed, failedTo("pruning state", err)
}

// headsLast orders deletions so that an old head stays for as long as there is more to delete.
func headsLast(names []string) []string {
	var heads, others []string
	for _, name := range names {
		if strings.HasPrefix(name, headDir) {
			heads = append(heads, name)
		} else {
			others = append(others, name)
		}
	}
	return append(others, heads...)
}

// failedTo describes an error of making room, for which a prune is no remedy.
func failedTo(doing string, err error) error {
	if full, ok := errors.AsType[*store.FullError](err); ok {
		return fmt.Errorf("%s: %w; delete any other file on that disk, and run again", doing, full.Cause)
	} else if err != nil {
		return fmt.Errorf("%s: %w", doing, err)
	}
	return nil
}

// recycle stores the watermark on a full disk, by renaming an empty file that the history
// can do without: a watermark that it replaces, or a head. It lists the files anew.
func (f folder) recycle(ctx context.Context, v listing, names []string, full error) ([]string, error) {
	disk, ok := f.store.(store.Renamer)
	spare := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, prunedDir) && v.obsolete(name, nil) })
	if spare < 0 {
		head, err := f.canSpareHead(ctx, v)
		if err != nil {
			return nil, err
		}
		if head {
			spare = slices.IndexFunc(names, headNames.MatchString)
		}
	}
	if !ok || spare < 0 {
		return nil, full
	}
	rename := func(from, to string) error {
		return disk.Rename(ctx, path.Join(f.prefix, from), path.Join(f.prefix, to))
	}
	err := rename(names[spare], v.pruned.name())
	if store.IsFull(err) { // there is no room for the watermarks' folder either
		err = rename(headDir, prunedDir)
		if err == nil {
			err = rename(prunedDir+path.Base(names[spare]), v.pruned.name())
		}
	}
	if err != nil {
		return nil, err
	}
	return f.list(ctx)
}

// movedHeadNames are those of heads that have come along with their folder.
var movedHeadNames = regexp.MustCompile(`^` + prunedDir + seatPattern + `$`)

// adopt takes over a watermark, but leaves Latest as it is.
func (h *History) adopt(v listing) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.seen.pruned = h.seen.pruned.and(v.pruned)
}

func listed(names []string, name string) bool {
	_, found := slices.BinarySearch(names, name)
	return found
}

func (h *History) watermarkFor(ctx context.Context, v listing, r Retention) (watermark, error) {
	oldest := func(keep int) int64 {
		if i := len(v.seats) - max(keep, 1); i >= 0 && v.older.runs+i > 0 {
			return v.number(i)
		}
		return 0 // all are kept, or no fewer than the last prune has left
	}
	w := watermark{logs: oldest(r.Runs), snapshots: oldest(r.Snapshots)}
	if r.NeededFrom <= 0 {
		return v.pruned.and(w), nil
	}
	w.logs = min(w.logs, r.NeededFrom)
	v, err := h.files.reach(ctx, v, r.NeededFrom)
	if err != nil {
		return watermark{}, err
	}
	// The snapshot before the first run that cannot be undone has to stay.
	err = h.files.walk(ctx, v, v.index(r.NeededFrom), func(parent, m *Manifest) (bool, error) {
		if parent != nil && canUndo(v, parent, m) != nil {
			w.pinned = parent.Number
		}
		return w.pinned == 0 && m.Number < w.snapshots, nil
	})
	return v.pruned.and(w), err
}

// obsolete reports whether neither a retained run nor one under way needs a file.
func (v listing) obsolete(name string, kept map[string]bool) bool {
	name, _, unfinished := strings.Cut(name, store.TempMark)
	newest := v.latest.location.Slot
	if n := numbersIn(partNames, name); n != nil {
		return n[0] <= newest && (unfinished || !kept[name])
	}
	if n := numbersIn(manifestNames, name); n != nil {
		return n[0] <= newest && unfinished
	}
	if n := numbersIn(verdictNames, name); n != nil {
		return n[0] <= newest
	}
	if n := numbersIn(headNames, name); n != nil {
		return n[0] < newest
	}
	w, ok := parseWatermark(name)
	return ok && w != v.pruned && w.and(v.pruned) == v.pruned || movedHeadNames.MatchString(name)
}
