package state

import (
	"context"
	"slices"
)

// keptParts says which of the named parts stay. It does not read the manifest of each run whose log is retained.
// Once a prune has been through a slot, all that is left in it is that log and parts of snapshots,
// so the slot is looked at again only if a snapshot gives up one of those.
func (f folder) keptParts(ctx context.Context, v listing, names []string, r Retention) (map[string]bool, error) {
	oldest := min(v.pruned.logs, v.pruned.snapshots)
	from, pinned := lastPrune(names, r)
	from, pinned = max(oldest, min(from, v.pruned.snapshots)), append(pinned, v.pruned.pinned)
	for _, run := range pinned {
		if run > 0 {
			oldest = min(oldest, run)
		}
	}
	v, err := f.reach(ctx, v, oldest)
	if err != nil {
		return nil, err
	}

	kept, read := map[string]bool{}, map[int64]bool{}
	note := func(m *Manifest) (bool, error) {
		read[m.location.Slot] = true
		for _, p := range m.location.Log {
			kept[p.Name] = kept[p.Name] || v.pruned.keepsLog(m.Number)
		}
		for _, p := range m.location.parts() {
			kept[p.Name] = kept[p.Name] || v.pruned.keepsSnapshot(m.Number)
		}
		return true, nil
	}
	recent := func(i int) bool { return v.number(i) >= from || slices.Contains(pinned, v.number(i)) }
	if err := f.eachManifest(ctx, v, 0, recent, note); err != nil {
		return nil, err
	}

	parts := partsBySlot(names)
	unread := func(i int) bool { return v.pruned.keepsLog(v.number(i)) && !read[v.seats[i].Slot] }
	givenUp := func(name string) bool {
		stays, known := kept[name]
		return known && !stays
	}
	var doubtful []int
	for i, s := range v.seats {
		switch {
		case !unread(i):
		case slices.ContainsFunc(parts[s.Slot], givenUp):
			doubtful = append(doubtful, i)
		default:
			for _, name := range parts[s.Slot] {
				kept[name] = true
			}
		}
	}
	return kept, f.eachManifest(ctx, v, 0, func(i int) bool { return slices.Contains(doubtful, i) }, note)
}

// lastPrune tells which snapshots the last prune that came to its end may have kept: those from a run on, and
// some pinned ones. Its watermark is still there, and so is the head of the run that was then the newest.
func lastPrune(names []string, r Retention) (from int64, pinned []int64) {
	var heads, firsts []int64
	for _, name := range names {
		if head := numbersIn(headNames, name); head != nil {
			heads = append(heads, head[0])
		} else if w, ok := parseWatermark(name); ok {
			firsts, pinned = append(firsts, w.snapshots), append(pinned, w.pinned)
		}
	}
	if len(heads) == 0 || len(firsts) == 0 {
		return 0, pinned
	}
	// The only watermark may be that of a first prune that was cut short.
	return min(slices.Min(firsts), slices.Min(heads)-int64(max(r.Snapshots, 1))+1), pinned
}

func partsBySlot(names []string) map[int64][]string {
	parts := map[int64][]string{}
	for _, name := range names {
		if n := numbersIn(partNames, name); n != nil {
			parts[n[0]] = append(parts[n[0]], name)
		}
	}
	return parts
}
