// Package archive is one table's stored runs as commands use them: it locks and
// finds them, and rebuilds snapshots that were pruned. It knows no source or sink.
package archive

import (
	"context"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/store"
	"github.com/fulldelta/fulldelta/internal/stream"
	"github.com/fulldelta/fulldelta/pipeline/internal/rows"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// Archive is a table's state.
type Archive struct {
	*state.History // nil until Read

	Place  func() (store.Place, error)
	Where  string // the place's name, for messages
	Folder string
	Sorter rows.Sorter

	Alone bool // a lock keeps other processes away
}

// Read reads the state, also to see what another process has added.
func (a *Archive) Read(ctx context.Context) error {
	place, err := a.Place()
	if err != nil {
		return err
	}
	history, err := state.Open(ctx, place, a.Folder)
	if err == nil {
		a.History = history
	}
	return err
}

// Adopt takes over what a copy has read, if that is newer.
func (a *Archive) Adopt(other *Archive) {
	if theirs, ours := other.Latest(), a.Latest(); theirs != nil && (ours == nil || theirs.Number > ours.Number) {
		a.History = other.History
	}
}

// Lock takes the table's lock, where there are locks. Commits and deliveries are safe without one.
func (a *Archive) Lock() (release func(), err error) {
	place, err := a.Place()
	if err != nil {
		return nil, err
	}
	release, a.Alone, err = place.Lock(a.Folder)
	return release, err
}

// Hold is Lock, and then Read.
func (a *Archive) Hold(ctx context.Context) (release func(), err error) {
	release, err = a.Lock()
	if err != nil {
		return nil, err
	}
	if err := a.Read(ctx); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// Sweep clears what killed runs have left, if the lock shows that they are dead.
// Otherwise it stays until the next run is stored.
func (a *Archive) Sweep(ctx context.Context) (removed int, err error) {
	if !a.Alone {
		return 0, nil
	}
	return a.History.Sweep(ctx)
}

// Schema returns the newest run's, or nil.
func (a *Archive) Schema() *schemas.Table {
	if last := a.Latest(); last != nil {
		return last.Table
	}
	return nil
}

// Find returns run n or, for 0, the newest.
func (a *Archive) Find(ctx context.Context, n int64) (*state.Manifest, error) {
	last := a.Latest()
	if last == nil {
		return nil, fault.Config(`no run is stored in %s; "producer run" makes the first`, a.Where)
	} else if n == 0 {
		return last, nil
	}
	m, err := a.Run(ctx, n)
	if m == nil && err == nil {
		err = fault.Config(`there is no run %d; the newest is %d, and "producer runs" lists the others`, n, last.Number)
	}
	return m, err
}

// Between returns the runs from one number to another, both included.
func (a *Archive) Between(ctx context.Context, from, to int64) ([]*state.Manifest, error) {
	runs, err := a.After(ctx, from-1)
	return slices.DeleteFunc(runs, func(m *state.Manifest) bool { return m.Number > to }), err
}

// Recent returns the last n runs, or all of them for 0.
func (a *Archive) Recent(ctx context.Context, n int) ([]*state.Manifest, error) {
	if last := a.Latest(); last != nil && n > 0 {
		return a.After(ctx, max(0, last.Number-int64(n)))
	}
	return a.After(ctx, 0)
}

// HasChanges reports whether the changes that led to a run are known.
func (a *Archive) HasChanges(m *state.Manifest) bool {
	return m.Base != state.Recovered && a.HasLog(m)
}

// Retains checks that all is still stored that the mode sends of the runs.
func (a *Archive) Retains(ctx context.Context, mode sink.Mode, runs []*state.Manifest) error {
	for _, m := range runs {
		if mode.Snapshot {
			if _, _, err := a.lineage(ctx, m); err != nil {
				return err
			}
		} else if !sendsNothing(mode, m) && !a.HasChanges(m) {
			return fault.Config(`the changes of run %d are no longer stored; "producer runs" shows which are, and "keep_runs" keeps more`, m.Number)
		}
	}
	return nil
}

// sendsNothing is true for a repair's run, except on its way to its own topic and in a replay.
func sendsNothing(mode sink.Mode, m *state.Manifest) bool {
	return mode.Silent || mode == sink.Mode{} && m.Base == state.Repaired
}

// Events returns a run with what the mode sends of it.
func (a *Archive) Events(mode sink.Mode, m *state.Manifest) sink.Run {
	run := m.Run
	if m.Base == state.Repaired && sendsNothing(mode, m) {
		run.Counts = schemas.Counts{}
	}
	source := sink.Source{Definition: m.Source, Witness: m.Witness, Baseline: m.Base == state.Baseline}
	return sink.Run{Run: run, Source: source, Changes: func(ctx context.Context) (schemas.Stream[schemas.Change], error) {
		if sendsNothing(mode, m) {
			return stream.Chain[schemas.Change](), nil
		} else if !mode.Snapshot {
			return a.Changes(ctx, m)
		}
		all, err := a.Snapshot(ctx, m)
		return rows.AsInserts(all), err
	}}
}
