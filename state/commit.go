package state

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/fulldelta/fulldelta/schemas"
)

// Commit builds the new snapshot and stores the run, which becomes Latest. It
// fills in m's ID, Parent, Counts, Rows, Checksum and Stored. A Number of 0 means
// the next one, and an empty Base FromParent. If another run was committed on the
// same parent first, the error says that the table is busy.
func (d *Draft) Commit(ctx context.Context, m Manifest) (*Manifest, error) {
	if d.err != nil {
		return nil, d.err
	}
	d.err = errFinished
	m.ID, m.Number, m.Base = d.id, cmp.Or(m.Number, d.slot), cmp.Or(m.Base, FromParent)
	m.Parent, m.location = "", location{Slot: d.slot, Ordinal: 1}
	if d.parent != nil {
		m.Parent, m.location.Ordinal = d.parent.ID, d.parent.location.Ordinal+1
	}
	if err := d.check(&m); err != nil {
		return nil, fmt.Errorf("storing run %d: %w", m.Number, err)
	}
	if err := d.build(ctx, &m); err != nil {
		return nil, err
	}
	if err := d.seal(ctx); err != nil {
		return nil, err
	}
	m.Stored = time.Now().UTC()
	if err := d.publish(ctx, &m); err != nil {
		return nil, err
	}
	h := d.history
	// The head only makes the loss of this manifest show. Prune writes it if this fails.
	_ = h.files.mark(ctx, headName(d.slot))

	h.mu.Lock()
	defer h.mu.Unlock()
	if h.seen.nextSlot() == d.slot {
		h.seen.slots, h.seen.latest = append(slices.Clip(h.seen.slots), d.slot), &m
		h.seen.attempts = nil
	}
	return &m, nil
}

// check refuses a manifest that would misdescribe the rows.
func (d *Draft) check(m *Manifest) error {
	if err := m.validate(); err != nil {
		return err
	}
	parent := cmp.Or(d.parent, &Manifest{Run: schemas.Run{Table: m.Table}})
	sameSchema := parent.Table.Equal(m.Table)
	switch {
	case m.Number < d.slot || m.Number > maxNumber:
		return fmt.Errorf("its number must be from %d to %d", d.slot, int64(maxNumber))
	case d.repair != (m.Base == Repaired) || d.repair && (d.parent == nil || d.rebased || !sameSchema):
		return errors.New("a repair must be begun as one, and keep the last run's rows")
	case !sameSchema && !d.rebased && parent.Rows > 0:
		return errors.New("the schema changed, but the last run's rows were not converted")
	case m.Base == FromParent && (d.baseRows != parent.Rows || sameSchema && d.baseSum != parent.Checksum):
		return fmt.Errorf("its base is %q, but it was compared with other rows", m.Base)
	}
	return nil
}

// build stores the rest of the log and the new snapshot, and describes them in m.
func (d *Draft) build(ctx context.Context, m *Manifest) (err error) {
	m.Counts, m.Rows, m.Checksum, m.location.snapshot = schemas.Counts{}, d.baseRows, d.baseSum, d.base
	if d.log == nil {
		return nil
	}
	if err := d.log.finish(ctx); err != nil {
		return err
	}
	m.Counts, m.location.Log = d.log.counts, d.log.parts
	if d.repair {
		return nil
	}
	m.Checksum, m.Rows = d.log.sum, m.Rows+m.Inserts-m.Deletes
	if len(d.base.Snapshot) == 0 {
		m.location.Snapshot = m.location.Log
		return nil
	}
	m.location.snapshot, err = d.apply(ctx, m.location.Log)
	return err
}

// publish creates the manifest, which is the commit.
func (d *Draft) publish(ctx context.Context, m *Manifest) error {
	data, err := m.encode()
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return fmt.Errorf("storing run %d: %w", m.Number, err)
	}
	written := d.written
	d.written = nil // the manifest may exist from here on
	name := manifestName(d.slot)
	putErr := d.files.put(ctx, name, data)
	if putErr == nil {
		return nil
	}

	// Even a taken name may be our own doing: a store may retry a Put whose reply was lost.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), graceTime)
	defer cancel()
	stored, err := d.files.readFile(ctx, name)
	switch {
	case errors.Is(err, fs.ErrNotExist): // a request under way can still arrive, so the parts stay
		return fmt.Errorf("storing run %d: %w", m.Number, putErr)
	case err != nil:
		return fmt.Errorf("storing run %d: %w; if it was stored after all, the next run will find it", m.Number, putErr)
	case !bytes.Equal(stored, data):
		d.written = written
		return d.lost()
	}
	return nil
}

// seal keeps Sweep away from the draft's parts.
func (d *Draft) seal(ctx context.Context) error {
	if len(d.written) == 0 {
		return nil
	}
	stands, err := d.files.propose(ctx, d.attempt, mayCommit)
	if err != nil {
		if now, lookErr := d.files.look(ctx); lookErr == nil && now.nextSlot() > d.slot {
			return d.lost() // the winner pruned the unfinished verdict
		}
		return fmt.Errorf("writing state: %w", err)
	} else if !stands {
		return d.lost()
	}
	return nil
}
