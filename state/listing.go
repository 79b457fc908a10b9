package state

import (
	"context"
	"errors"
	"slices"
	"sort"
	"strings"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// listing is what the names of its files and the newest manifest say of a history.
type listing struct {
	slots  []int64 // of all manifests, ascending
	latest *Manifest
	pruned watermark

	attempts map[string][]string // the parts in the free slot
	verdicts map[string]bool     // the attempts that have one
}

// number returns the i'th run's number, which the next run's slot gives away.
func (v listing) number(i int) int64 {
	if i == len(v.slots)-1 {
		return v.latest.Number
	}
	return v.slots[i+1] - 1
}

// index returns the position of the first run numbered n or higher.
func (v listing) index(n int64) int {
	return sort.Search(len(v.slots), func(i int) bool { return v.number(i) >= n })
}

// nextSlot is where the next run has to be committed.
func (v listing) nextSlot() int64 {
	if v.latest == nil {
		return 1
	}
	return v.latest.Number + 1
}

// look reads the history as it is now. A listing is not atomic, and one made
// during a commit can seem to lack a file, so damage has to show twice.
func (f folder) look(ctx context.Context) (listing, error) {
	v, err := f.lookOnce(ctx)
	if errors.Is(err, fault.ErrDamaged) {
		return f.lookOnce(ctx)
	}
	return v, err
}

func (f folder) lookOnce(ctx context.Context) (v listing, err error) {
	names, err := f.list(ctx)
	if err != nil {
		return listing{}, err
	}
	// A head or a watermark shows that a run was committed, a part that its parent was.
	var committed int64
	v.verdicts = map[string]bool{}
	for _, name := range names {
		manifest, part, head := numbersIn(manifestNames, name), numbersIn(partNames, name), numbersIn(headNames, name)
		w, isWatermark := parseWatermark(name)
		switch {
		case manifest != nil:
			v.slots = append(v.slots, manifest[0])
		case part != nil:
			committed = max(committed, part[0]-1)
		case head != nil:
			committed = max(committed, head[0])
		case isWatermark:
			v.pruned = v.pruned.and(w)
			committed = max(committed, w.logs, w.snapshots)
		case strings.HasPrefix(name, verdictsDir):
			v.verdicts[name[len(verdictsDir):]] = true
		}
	}
	slices.Sort(v.slots)
	if n := len(v.slots); n > 0 {
		v.latest, err = f.readManifest(ctx, v.slots[n-1])
		if err != nil {
			return listing{}, err
		}
		if want := v.latest.location.Ordinal; want != n {
			return listing{}, f.damaged(manifestName(v.slots[n-1]),
				"is manifest %d of this table, but the folder has %d", want, n)
		}
	}
	if committed >= v.nextSlot() {
		return listing{}, f.damaged(manifestName(v.nextSlot()), "is missing, though other files show that it was stored")
	}
	v.attempts = attemptsAt(v.nextSlot(), names)
	return v, nil
}

// missing explains an absent part. It is damage unless, as overtaken tells from
// the history as it is now, another process had the right to delete it.
func (f folder) missing(ctx context.Context, name string, overtaken func(now listing) bool) error {
	now, err := f.look(ctx)
	if err != nil {
		return err
	}
	if overtaken(now) {
		return fault.Busy("another run pruned state file %s while this one needed it; try again", f.prefix+name)
	}
	return f.damaged(name, "is missing")
}
