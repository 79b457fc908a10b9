package state

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// look reads the history as it is now. A listing is not atomic, and one made
// during a commit can seem to lack a file, so damage has to show twice.
func (f folder) look(ctx context.Context) (listing, error) {
	names, from, err := f.skim(ctx)
	if err != nil {
		return listing{}, err
	}
	v, err := f.interpret(ctx, names, from)
	if !errors.Is(err, fault.ErrDamaged) && !errors.Is(err, errTooFew) {
		return v, err
	}
	names, err = f.list(ctx)
	if err != nil {
		return listing{}, err
	}
	return f.interpret(ctx, names, 0)
}

// errTooFew says that a skim lacks the newest run or the one before it, as after a leap in the numbers.
var errTooFew = errors.New("too few manifests were listed")

// interpret takes names that have all manifests from a slot on.
func (f folder) interpret(ctx context.Context, names []string, from int64) (v listing, err error) {
	v, seen := parseNames(names)
	v.seats, err = f.highestSeats(slices.DeleteFunc(seen.manifests, func(s seat) bool { return s.Slot < from }))
	if err != nil {
		return listing{}, err
	}
	if from > 0 {
		if len(v.seats) < 2 {
			return listing{}, errTooFew
		}
		v.older, err = f.unlistedBefore(ctx, v.seats[0])
		if err != nil {
			return listing{}, err
		}
	}
	v.latest, err = f.readNewest(ctx, v)
	if err != nil {
		return listing{}, err
	}
	if m := v.latest; m != nil && m.location.Entry != nil && m.location.seat != seen.head {
		v, err = f.consultRecord(ctx, v)
		if err != nil {
			return listing{}, err
		}
	}
	if err := f.checkNothingLost(v, seen); err != nil {
		return listing{}, err
	}
	v.attempts = attemptsAt(v.nextSlot(), names)
	if v.pending != nil && v.attempts[v.pending.Attempt] == nil {
		v.attempts[v.pending.Attempt] = []string{} // it has no parts, but is Sweep's to abort
	}
	return v, nil
}

// traces is what the names of files say was stored.
type traces struct {
	manifests []seat
	head      seat  // the newest
	committed int64 // a head or a watermark shows that a run was, a part that its parent was
}

func parseNames(names []string) (v listing, seen traces) {
	v.verdicts = map[string]bool{}
	for _, name := range names {
		manifest, part, head := numbersIn(manifestNames, name), numbersIn(partNames, name), numbersIn(headNames, name)
		w, isWatermark := parseWatermark(name)
		switch {
		case manifest != nil:
			seen.manifests = append(seen.manifests, seat{manifest[0], manifest[1]})
		case part != nil:
			seen.committed = max(seen.committed, part[0]-1)
		case head != nil:
			seen.head = slices.MaxFunc([]seat{seen.head, {head[0], head[1]}}, seat.compare)
			seen.committed = max(seen.committed, head[0])
		case isWatermark:
			v.pruned = v.pruned.and(w)
			seen.committed = max(seen.committed, w.logs, w.snapshots)
		case strings.HasPrefix(name, verdictsDir):
			v.verdicts[name[len(verdictsDir):]] = true
		}
	}
	slices.SortFunc(seen.manifests, seat.compare)
	return v, seen
}

// highestSeats keeps the last generation of each slot. The others have to be there, or a writer could take their names.
func (f folder) highestSeats(all []seat) (highest []seat, err error) {
	for i, s := range all {
		below := seat{s.Slot, s.Generation - 1}
		switch {
		case s.Generation == 0:
			highest = append(highest, s)
		case i == 0 || all[i-1] != below:
			return nil, f.damaged(below.manifest(), "is missing")
		default:
			highest[len(highest)-1] = s
		}
	}
	return highest, nil
}

// readNewest returns the manifest in the last seat, if any, and checks that none is lost among those listed before it.
func (f folder) readNewest(ctx context.Context, v listing) (*Manifest, error) {
	if len(v.seats) == 0 {
		return nil, nil
	}
	m, err := f.readManifest(ctx, v.seats[len(v.seats)-1])
	if err != nil {
		return nil, err
	}
	switch at := m.location; {
	case at.Ordinal != v.runs():
		return nil, f.damaged(at.manifest(), "is manifest %d of this table, but the folder has %d", at.Ordinal, v.runs())
	case at.Aborted > v.aborted(): // an older release leaves the count out
		return nil, f.damaged(at.manifest(), "follows a manifest that is missing")
	}
	return m, nil
}

// consultRecord takes the listing back by a run unless the newest manifest, an entry, was committed.
func (f folder) consultRecord(ctx context.Context, v listing) (listing, error) {
	newest := v.latest
	says, err := f.record(newest.location.Entry.Record).read(ctx)
	if err != nil || says == committed {
		return v, err
	}
	v.pending = &pending{*newest.location.Entry, newest.location.seat, says == aborted}
	v.seats = v.seats[:len(v.seats)-1]
	v.latest, err = f.readNewest(ctx, v)
	if v.latest != nil && v.latest.ID != newest.Parent {
		return v, f.unrelated(v.latest, newest)
	}
	return v, err
}

// checkNothingLost compares the newest run with what other files show.
func (f folder) checkNothingLost(v listing, seen traces) error {
	const lost = "is missing, though other files show that it was stored"
	next := v.nextSeat()
	switch {
	case v.latest != nil && seen.head.Slot == v.latest.location.Slot && seen.head != v.latest.location.seat:
		return f.damaged(seen.head.head(), "does not belong to %s", v.latest.location.manifest())
	case seen.committed < next.Slot:
		return nil
	case v.pending == nil:
		return f.damaged(next.manifest(), lost)
	case !v.pending.aborted && seen.head.Slot < next.Slot:
		r := f.record(v.pending.Record)
		return r.files.damaged(r.name, lost)
	}
	return f.damaged(seat{next.Slot, next.Generation + 1}.manifest(), lost)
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
