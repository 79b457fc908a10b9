// Package state stores the checkpoints of one table: for each run a snapshot, a
// change log and the manifest whose creation commits them. It can commit several
// tables as one. It knows no source or sink, and does not compare rows.
// docs/state-format.md gives the files.
package state

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/store"
	"github.com/fulldelta/fulldelta/schemas"
)

// History is the runs of one table, as of Open and its own commits. It is safe
// for concurrent use.
type History struct {
	files    folder
	partSize int64

	mu   sync.Mutex
	seen listing
}

// Open reads the history under prefix, "NAME/TABLE". It writes nothing.
func Open(ctx context.Context, s store.Store, prefix string) (*History, error) {
	files := folder{s, strings.TrimSuffix(prefix, "/") + "/"}
	seen, err := files.look(ctx)
	if err != nil {
		return nil, err
	}
	return &History{files: files, partSize: partSize, seen: seen}, nil
}

func (h *History) listing() listing {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.seen
}

// Latest returns the newest run, or nil if there is none.
func (h *History) Latest() *Manifest { return h.listing().latest }

// Run returns run n, or nil if there is no such run.
func (h *History) Run(ctx context.Context, n int64) (*Manifest, error) {
	if n < 1 {
		return nil, nil
	}
	v, err := h.files.reach(ctx, h.listing(), n)
	if err != nil {
		return nil, err
	}
	if i := v.index(n); i < len(v.seats) && v.number(i) == n {
		return h.files.manifest(ctx, v, i)
	}
	return nil, nil
}

// After returns the runs with a number above n, oldest first.
func (h *History) After(ctx context.Context, n int64) ([]*Manifest, error) {
	v := h.listing()
	if v.latest == nil || n >= v.latest.Number {
		return nil, nil
	}
	v, err := h.files.reach(ctx, v, n+1)
	if err != nil {
		return nil, err
	}
	var runs []*Manifest
	err = h.files.walk(ctx, v, v.index(n+1), func(_, m *Manifest) (bool, error) {
		runs = append(runs, m)
		return true, nil
	})
	if err != nil {
		return nil, err
	}
	return runs, nil
}

// HasLog reports whether m's change log is still retained.
func (h *History) HasLog(m *Manifest) bool { return h.listing().pruned.keepsLog(m.Number) }

// Changes returns m's change log in key order, in m.Table's schema.
func (h *History) Changes(ctx context.Context, m *Manifest) (schemas.Stream[schemas.Change], error) {
	if !h.HasLog(m) {
		return nil, fault.Config(`the changes of run %d were pruned; choose a later run, and raise "keep_runs" to keep more`, m.Number)
	}
	return h.files.readLog(ctx, m.location.Log, m.logPruned), nil
}

// Snapshot returns the rows after run m in key order, if they are retained.
// Lineage says how to rebuild one that is not.
func (h *History) Snapshot(ctx context.Context, m *Manifest) (schemas.Stream[schemas.Row], error) {
	if !h.listing().pruned.keepsSnapshot(m.Number) {
		return nil, fault.Config(`the snapshot of run %d was pruned; choose a later run, and raise "keep_snapshots" to keep more`, m.Number)
	}
	return h.files.readSnapshot(ctx, m.location.snapshot, m.snapshotPruned).Rows(), nil
}

// Lineage says how to rebuild m's snapshot: take from's, which is retained, and
// undo the logs of the runs in undo, in that order, newest first. Each has the
// base FromParent, and its parent's columns with some added or widened at most.
func (h *History) Lineage(ctx context.Context, m *Manifest) (from *Manifest, undo []*Manifest, err error) {
	v, err := h.files.reach(ctx, h.listing(), m.Number)
	if err != nil {
		return nil, nil, err
	}
	err = h.files.walk(ctx, v, v.index(m.Number), func(parent, next *Manifest) (bool, error) {
		if parent != nil {
			if err := canUndo(v, parent, next); err != nil {
				return false, fault.Config("the snapshot of run %d was pruned and cannot be rebuilt: %w", m.Number, err)
			}
			if next.Base != Repaired {
				undo = append(undo, next)
			}
		}
		from = next
		return !v.pruned.keepsSnapshot(next.Number), nil
	})
	if err != nil {
		return nil, nil, err
	}
	slices.Reverse(undo)
	return from, undo, nil
}

func canUndo(v listing, parent, m *Manifest) error {
	switch {
	case m.Base == Repaired: // it has changed nothing
	case !v.pruned.keepsLog(m.Number):
		return fmt.Errorf(`so were the changes of run %d; choose a later run, and raise "keep_runs" to keep more`, m.Number)
	case m.Base != FromParent:
		return fmt.Errorf("run %d has the base %q, not the run before it; choose that run or a later one", m.Number, m.Base)
	case !m.undoes(parent):
		return fmt.Errorf("run %d dropped a column or changed its type; choose that run or a later one", m.Number)
	}
	return nil
}
