// Package state stores the checkpoints of one table: for each run a snapshot, a
// change log and the manifest whose creation commits them. It knows no source
// or sink, and does not compare rows. docs/state-format.md gives the files.
package state

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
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
	store    store.Store
	prefix   string // ends in a slash
	partSize int64

	mu   sync.Mutex
	seen view
}

// Open reads the history under prefix, "NAME/TABLE". It writes nothing.
func Open(ctx context.Context, s store.Store, prefix string) (*History, error) {
	h := &History{store: s, prefix: strings.TrimSuffix(prefix, "/") + "/", partSize: partSize}
	var err error
	if h.seen, err = h.look(ctx); err != nil {
		return nil, err
	}
	return h, nil
}

func (h *History) view() view {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.seen
}

// Latest returns the newest run, or nil if there is none.
func (h *History) Latest() *Manifest { return h.view().latest }

// Run returns run n, or nil if there is no such run.
func (h *History) Run(ctx context.Context, n int64) (*Manifest, error) {
	v := h.view()
	if i := v.index(n); i < len(v.slots) && v.number(i) == n {
		return h.manifest(ctx, v, i)
	}
	return nil, nil
}

// After returns the runs with a number above n, oldest first.
func (h *History) After(ctx context.Context, n int64) ([]*Manifest, error) {
	v := h.view()
	if v.latest == nil || n >= v.latest.Number {
		return nil, nil
	}
	var runs []*Manifest
	err := h.walk(ctx, v, v.index(n+1), func(_, m *Manifest) (bool, error) {
		runs = append(runs, m)
		return true, nil
	})
	if err != nil {
		return nil, err
	}
	return runs, nil
}

// HasLog reports whether m's change log is still retained.
func (h *History) HasLog(m *Manifest) bool { return h.view().pruned.keepsLog(m.Number) }

// Changes returns m's change log in key order, in m.Table's schema.
func (h *History) Changes(ctx context.Context, m *Manifest) (schemas.Stream[schemas.Change], error) {
	if !h.HasLog(m) {
		return nil, fault.Config(`the changes of run %d were pruned; choose a later run, and raise "keep_runs" to keep more`, m.Number)
	}
	return h.readLog(ctx, m.layout.Log, func(now view) bool { return !now.pruned.keepsLog(m.Number) }), nil
}

// Snapshot returns the rows after run m in key order, if they are retained.
// Lineage says how to rebuild one that is not.
func (h *History) Snapshot(ctx context.Context, m *Manifest) (schemas.Stream[schemas.Row], error) {
	if !h.view().pruned.keepsSnapshot(m.Number) {
		return nil, fault.Config(`the snapshot of run %d was pruned; choose a later run, and raise "keep_snapshots" to keep more`, m.Number)
	}
	return h.readSnapshot(ctx, m.layout.snapshot, func(now view) bool { return !now.pruned.keepsSnapshot(m.Number) }).Rows(), nil
}

// Lineage says how to rebuild m's snapshot: take from's, which is retained, and
// undo the logs of the runs in undo, in that order, newest first. Each has the
// base FromParent, and its parent's columns with some added or widened at most.
func (h *History) Lineage(ctx context.Context, m *Manifest) (from *Manifest, undo []*Manifest, err error) {
	v := h.view()
	err = h.walk(ctx, v, v.index(m.Number), func(parent, next *Manifest) (bool, error) {
		if parent != nil {
			if err := canUndo(v, parent, next); err != nil {
				return false, fault.Config("the snapshot of run %d was pruned and cannot be rebuilt: %w", m.Number, err)
			}
			undo = append(undo, next)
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

func canUndo(v view, parent, m *Manifest) error {
	switch {
	case !v.pruned.keepsLog(m.Number):
		return fmt.Errorf(`so were the changes of run %d; choose a later run, and raise "keep_runs" to keep more`, m.Number)
	case m.Base != FromParent:
		return fmt.Errorf("run %d has the base %q, not the run before it; choose that run or a later one", m.Number, m.Base)
	case !m.undoes(parent):
		return fmt.Errorf("run %d dropped a column or changed its type; choose that run or a later one", m.Number)
	}
	return nil
}

// walk visits the runs from the i'th on, and checks that each follows the one
// before. The first one visited has a nil parent.
func (h *History) walk(ctx context.Context, v view, i int, visit func(parent, m *Manifest) (more bool, err error)) error {
	var parent *Manifest
	return h.eachManifest(ctx, v, i, func(int) bool { return true }, func(m *Manifest) (bool, error) {
		if parent != nil && m.Parent != parent.ID {
			return false, damaged(h.prefix+manifestName(m.layout.Slot), "does not follow run %d: they come from different histories", parent.Number)
		}
		before := parent
		parent = m
		return visit(before, m)
	})
}

// manifestsAtOnce hides an object store's latency.
const manifestsAtOnce = 16

// eachManifest visits the wanted runs from the i'th on, in order.
func (h *History) eachManifest(ctx context.Context, v view, i int, wanted func(i int) bool, visit func(*Manifest) (more bool, err error)) error {
	for i < len(v.slots) {
		var runs [manifestsAtOnce]*Manifest
		var errs [manifestsAtOnce]error
		var reading sync.WaitGroup
		n := 0
		for ; i < len(v.slots) && n < manifestsAtOnce; i++ {
			if from, to := i, n; wanted(i) {
				reading.Go(func() { runs[to], errs[to] = h.manifest(ctx, v, from) })
				n++
			}
		}
		reading.Wait()
		for k, m := range runs[:n] {
			if errs[k] != nil {
				return errs[k]
			} else if more, err := visit(m); err != nil || !more {
				return err
			}
		}
	}
	return nil
}

// manifest returns the i'th run.
func (h *History) manifest(ctx context.Context, v view, i int) (*Manifest, error) {
	if i == len(v.slots)-1 {
		return v.latest, nil
	}
	m, err := h.readManifest(ctx, v.slots[i])
	if err == nil && (m.Number != v.number(i) || m.layout.Ordinal != i+1) {
		return nil, damaged(h.prefix+manifestName(v.slots[i]), "does not fit between the manifests beside it")
	}
	return m, err
}

func (h *History) readManifest(ctx context.Context, slot int64) (*Manifest, error) {
	name := h.prefix + manifestName(slot)
	data, err := h.readFile(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged(name, "is missing")
	}
	if err != nil {
		return nil, fmt.Errorf("reading state: %w", err)
	}
	m, err := decodeManifest(name, data)
	if err == nil && m.layout.Slot != slot {
		return nil, damaged(name, "holds the manifest of run %d, which belongs elsewhere", m.Number)
	}
	return m, err
}

func (h *History) readFile(ctx context.Context, name string) ([]byte, error) {
	file, err := h.store.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	return data, errors.Join(err, file.Close())
}

// mark stores an empty file, whose name says all.
func (h *History) mark(ctx context.Context, name string) error {
	if err := h.store.Put(ctx, h.prefix+name, func(io.Writer) error { return nil }); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
