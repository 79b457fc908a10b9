package state

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fulldelta/fulldelta/internal/store"
)

// Manifests are never deleted. So that a bucket's listing does not grow with them, it passes over those of runs
// that were pruned long ago, and they are listed only for a caller that asks for such a run.
const (
	spareSlots = 16  // listed below the oldest run that is retained, as callers look back a little further
	skimBelow  = 1e9 // from here on, a longer number could have a name that comes earlier
)

// list returns the table's files in byte order, without the prefix.
func (f folder) list(ctx context.Context) ([]string, error) { return f.listIn(ctx, "") }

func (f folder) listIn(ctx context.Context, dir string) ([]string, error) {
	names, err := f.store.List(ctx, f.prefix+dir)
	if err != nil {
		return nil, fmt.Errorf("listing state: %w", err)
	}
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, f.prefix)
	}
	return names, nil
}

// skim is list, but may leave out the manifests below a slot. That slot is 0 if it has left out none.
func (f folder) skim(ctx context.Context) (names []string, from int64, err error) {
	skip := func(last string) string {
		if !strings.HasPrefix(last, f.prefix+runsDir) {
			return ""
		}
		v, seen := parseNames(names) // heads and watermarks come before manifests
		slot := min(v.pruned.logs, v.pruned.snapshots, seen.head.Slot) - spareSlots
		after := f.prefix + runsDir + seat{Slot: slot}.String()
		if slot < 1 || slot >= skimBelow || after <= last {
			return ""
		}
		from = slot
		return after
	}
	err = store.Skim(ctx, f.store, f.prefix, skip, func(name string) { names = append(names, strings.TrimPrefix(name, f.prefix)) })
	if err != nil {
		return nil, 0, fmt.Errorf("listing state: %w", err)
	}
	slices.Sort(names)
	return names, from, nil
}

// unlistedBefore asks the first manifest that was listed how many were not.
func (f folder) unlistedBefore(ctx context.Context, first seat) (unlisted, error) {
	m, err := f.readManifest(ctx, first)
	if err != nil {
		return unlisted{}, err
	}
	return unlisted{runs: m.location.Ordinal - 1, aborted: max(0, m.location.Aborted-first.Generation)}, nil
}

// reach returns the listing with the seats of all runs from number n on. If that takes the
// unlisted ones, it checks that none of them is lost.
func (f folder) reach(ctx context.Context, v listing, n int64) (listing, error) {
	if v.older.runs == 0 || v.seats[0].Slot <= n {
		return v, nil
	}
	names, err := f.listIn(ctx, runsDir)
	if err != nil {
		return v, err
	}
	first := v.seats[0]
	_, seen := parseNames(names)
	older, err := f.highestSeats(slices.DeleteFunc(seen.manifests, func(s seat) bool { return s.Slot >= first.Slot }))
	switch {
	case err != nil:
		return v, err
	case len(older) != v.older.runs:
		return v, f.damaged(first.manifest(), "follows %d manifests of this table, but the folder has %d before it", v.older.runs, len(older))
	case abortedIn(older) < v.older.aborted:
		return v, f.damaged(first.manifest(), "follows a manifest that is missing")
	}
	v.seats, v.older = slices.Concat(older, v.seats), unlisted{}
	return v, nil
}
