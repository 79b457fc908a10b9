package state

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/schemas"
)

// graceTime bounds what is still done for a context that has ended.
const graceTime = 5 * time.Second

func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), graceTime)
}

var errEnded = errors.New("writing state: the run was already committed or aborted")

// Draft is a run being captured. Nothing of it counts until Commit, and it has
// to end with Commit, CommitGroup or Abort. After an error it can only be aborted. It is not
// safe for concurrent use, but the streams from Base and Changes are independent of it.
type Draft struct {
	history *History
	files   folder
	id      string
	attempt string   // what the names of its parts start with
	at      location // where its manifest is tried first
	parent  *Manifest
	err     error

	base     snapshot
	baseRows int64
	baseSum  schemas.Checksum
	rebased  bool
	repair   bool // the log is not applied to the base

	tracked  *tracking // nil unless Track was called
	compacts bool

	log      *writer // nil until the first change
	edits    edits
	finished bool // the log is stored

	mu      sync.Mutex
	written []string // the parts for Abort to delete

	mayCount bool // the run is stored, or may yet be, so its parts stay
}

// Begin starts the run that follows Latest. id is its UUID.
func (h *History) Begin(id string) *Draft {
	v := h.listing()
	d := &Draft{history: h, files: h.files, id: id, attempt: newAttempt(v.nextSlot(), id), parent: v.latest}
	d.at = location{seat: v.nextSeat(), Ordinal: v.runs() + 1}
	d.at.Aborted = v.aborted() + d.at.Generation
	if p := d.parent; p != nil {
		d.base, d.baseRows, d.baseSum = p.location.snapshot, p.Rows, p.Checksum
	}
	if !runIDs.MatchString(id) {
		d.err = fmt.Errorf("writing state: the run id %q is not a UUID", id)
	}
	return d
}

// BeginRepair starts a run with the base Repaired. Its changes may have any Before, and its snapshot stays Latest's.
func (h *History) BeginRepair(id string) *Draft {
	d := h.Begin(id)
	d.repair = true
	return d
}

// Compact has the new snapshot's files hold no row that has been deleted or replaced. It comes before Commit.
func (d *Draft) Compact() { d.compacts = true }

// dropsOverlay reports whether the parts are to be rewritten however few the changes to them are.
func (d *Draft) dropsOverlay() bool { return d.compacts || d.tracked.tidies() }

// Rebase replaces the base by rows, which are in key order, and closes them.
// It comes before the first Add.
func (d *Draft) Rebase(ctx context.Context, rows schemas.Stream[schemas.Row]) error {
	if d.err == nil && (d.log != nil || d.finished) {
		d.err = errors.New("writing state: the base cannot be replaced after the first change")
	}
	if d.err != nil {
		return errors.Join(d.err, rows.Close())
	}
	w := d.newWriter(ctx, schemas.Checksum{})
	defer w.stop()
	d.err = schemas.Each(ctx, rows, func(row schemas.Row) error {
		return w.add(ctx, &schemas.Change{Key: row.Key, After: row.Value})
	})
	if d.err == nil {
		d.err = w.finish(ctx)
	}
	if d.err == nil {
		d.base, d.baseRows, d.baseSum, d.rebased = snapshot{Snapshot: w.parts}, w.counts.Inserts, w.sum, true
	}
	return d.err
}

// Base returns the rows to compare with, in key order: the last run's snapshot,
// or what Rebase was given. A first run has none.
func (d *Draft) Base(ctx context.Context) (schemas.Stream[schemas.Row], error) {
	if d.err != nil {
		return nil, d.err
	}
	return d.files.readSnapshot(ctx, d.base, d.overtaken).Rows(), nil
}

// Add appends a copy of c to the change log. Keys must ascend, and c.Before must
// be the base's row for that key: any other is an error now, or damage when it is read.
func (d *Draft) Add(ctx context.Context, c schemas.Change) error {
	if d.err == nil && d.finished {
		d.err = errors.New("writing state: a change cannot be added to a finished log")
	}
	if d.err != nil {
		return d.err
	}
	if d.log == nil {
		d.log, d.edits = d.newWriter(ctx, d.baseSum), newEdits(d.base.Snapshot)
	}
	switch {
	case d.repair:
	case len(d.base.Snapshot) > 0:
		d.edits.note(&c)
	case c.Op() != schemas.Insert:
		d.err = errMismatch
		return d.err
	}
	d.err = d.log.add(ctx, &c)
	return d.err
}

// Finish stores the rest of the log and frees its buffers. No change can be added
// afterwards. It may be called again, and Commit does not need it.
func (d *Draft) Finish(ctx context.Context) error {
	if d.err == nil && d.log != nil {
		d.err = d.log.finish(ctx)
	}
	d.finished = true
	return d.err
}

// Changes returns the log in key order, as often as it is asked for between Finish and Commit.
func (d *Draft) Changes(ctx context.Context) (schemas.Stream[schemas.Change], error) {
	if d.err != nil {
		return nil, d.err
	}
	if !d.finished {
		return nil, errors.New("reading state: the log is not finished")
	}
	var parts []part
	if d.log != nil {
		parts = d.log.parts
	}
	return d.files.readLog(ctx, parts, d.overtaken), nil
}

// Abort deletes what the draft wrote, even if ctx has ended; Prune gets what it
// cannot. It deletes nothing once Commit has, or may have, stored the run.
func (d *Draft) Abort(ctx context.Context) {
	d.err = errEnded
	if d.log != nil {
		d.log.stop()
	}
	if d.mayCount {
		return
	}
	ctx, cancel := withGrace(ctx)
	defer cancel()
	for _, name := range d.written {
		_ = d.files.delete(ctx, name)
	}
	d.written = nil
}

// overtaken reports whether another run has taken the draft's slot, or swept its parts.
func (d *Draft) overtaken(now listing) bool {
	return now.nextSlot() > d.at.Slot || now.verdicts[d.attempt]
}

func (d *Draft) lost() error {
	return fault.Busy("another run took %s, so this one stored nothing; try again", d.files.prefix+d.at.manifest())
}
