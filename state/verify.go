package state

import (
	"bytes"
	"context"
	"slices"

	"github.com/fulldelta/fulldelta/schemas"
)

// Report counts what Verify read.
type Report struct{ Runs, Logs, Snapshots int }

// Verify reads every manifest and every retained log and snapshot, and checks
// them against each other. It stops at the first damage.
func (h *History) Verify(ctx context.Context) (Report, error) {
	var report Report
	v, err := h.files.reach(ctx, h.listing(), 0)
	if err != nil {
		return report, err
	}
	err = h.files.walk(ctx, v, 0, func(parent, m *Manifest) (bool, error) {
		if v.pruned.keepsLog(m.Number) {
			if err := h.verifyLog(ctx, parent, m); err != nil {
				return false, err
			}
			report.Logs++
		}
		if v.pruned.keepsSnapshot(m.Number) {
			if parent == nil || !v.pruned.keepsSnapshot(parent.Number) || !sameSnapshot(parent, m) {
				if err := h.verifySnapshot(ctx, m); err != nil {
					return false, err
				}
			}
			report.Snapshots++
		}
		report.Runs++
		return true, nil
	})
	return report, err
}

func sameSnapshot(a, b *Manifest) bool {
	return a.Rows == b.Rows && a.Checksum == b.Checksum &&
		slices.EqualFunc(a.location.parts(), b.location.parts(), func(p, q part) bool { return p.Name == q.Name })
}

func (h *History) verifyLog(ctx context.Context, parent, m *Manifest) error {
	if parent == nil {
		parent = &Manifest{Run: schemas.Run{Table: m.Table}}
	}
	log := h.files.readLog(ctx, m.location.Log, m.logPruned)
	got, err := tallyOf(ctx, log, parent.Checksum)
	if err != nil {
		return err
	}
	follows := m.Base == FromParent && parent.Table.Equal(m.Table)
	if got.disordered || got.counts != m.Counts || follows && got.sum != m.Checksum {
		return h.files.damaged(m.location.manifest(), "does not agree with its change log")
	}
	return nil
}

func (h *History) verifySnapshot(ctx context.Context, m *Manifest) error {
	rows := h.files.readSnapshot(ctx, m.location.snapshot, m.snapshotPruned)
	got, err := tallyOf(ctx, rows, schemas.Checksum{})
	if err == nil && got != (tally{counts: schemas.Counts{Inserts: m.Rows}, sum: m.Checksum}) {
		return h.files.damaged(m.location.manifest(), "does not agree with its snapshot")
	}
	return err
}

type tally struct {
	counts     schemas.Counts
	sum        schemas.Checksum
	disordered bool
}

func tallyOf(ctx context.Context, changes schemas.Stream[schemas.Change], start schemas.Checksum) (tally, error) {
	t := tally{sum: start}
	var key []byte
	err := schemas.Each(ctx, changes, func(c schemas.Change) error {
		t.disordered = t.disordered || t.counts.Total() > 0 && bytes.Compare(c.Key, key) <= 0
		key = append(key[:0], c.Key...)
		t.counts.Add(c.Op())
		t.sum.Apply(c)
		return nil
	})
	return t, err
}
