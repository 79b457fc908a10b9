package warehouse

import (
	"context"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/schemas"
)

// comparableSink is a mirror or a history.
type comparableSink struct{ *tableSink }

func (s comparableSink) Compare(ctx context.Context, r *sink.Repair) (d sink.Difference, err error) {
	err = s.with(ctx, func(db Session) error {
		d, err = s.compare(ctx, db, r)
		return err
	})
	return d, err
}

func (s comparableSink) compare(ctx context.Context, db Session, r *sink.Repair) (d sink.Difference, err error) {
	at, err := s.inspect(ctx, db)
	if err != nil {
		return d, err
	}
	s.trust(&at, r)
	p, err := s.placeAll(db, at, r.Snapshot.Table)
	switch {
	case err != nil:
		return d, err
	case !at.table.Exists && !at.isAt(r.After):
		return d, sink.ErrMoved
	case !at.table.Exists:
		return allMissing(ctx, &r.Snapshot)
	}
	if err := db.Begin(ctx, Transaction{Temporary: comparing(db, p, 0), View: true}); err != nil {
		return d, err
	}
	tx, err := s.enter(ctx, db, at, r.After)
	if err != nil {
		return d, err
	}
	c, err := tx.stageDifference(ctx, r)
	c.dry = true
	return c.Difference, err
}

func allMissing(ctx context.Context, snapshot *sink.Run) (d sink.Difference, err error) {
	codec := schemas.NewCodec(snapshot.Table)
	err = sink.Mode{}.Each(ctx, snapshot, func(_ int64, _ schemas.Op, c schemas.Change) error {
		d.Note(codec, c)
		return nil
	})
	return d, err
}

// comparing returns the tables that a comparison needs.
func comparing(d Dialect, p *placement, slot int) []Temporary {
	columns := p.stageColumns(d, p.dataNames())
	return []Temporary{{Name: stageName(d, slot), Columns: columns, Deletes: true}, {Name: snapshotName(d, slot), Columns: columns}}
}

func (tx *transaction) stageDifference(ctx context.Context, r *sink.Repair) (c comparison, err error) {
	tx.sink.trust(&tx.standing, r)
	c.writer, err = tx.writer(sink.Mode{}, &r.Snapshot)
	if err != nil {
		return c, err
	}
	c.first = false // which is for a run that brings all rows to the stage
	err = c.find(ctx)
	return c, err
}

func (s comparableSink) Repair(ctx context.Context, r *sink.Repair, approve func(sink.Difference) error) (sink.Difference, error) {
	m := &sink.Mend{To: s, Repair: *r, Approve: approve}
	err := s.RepairTogether(ctx, []*sink.Mend{m})
	return m.Found, err
}

// readyMend does what has to come before the difference that is staged can be applied like a run.
func (c *comparison) readyMend(ctx context.Context) error {
	if err := c.begin(ctx); err != nil {
		return err
	}
	c.notes.Unfilled, c.notes.Surplus = nil, false
	if err := c.staged(ctx, c.Total()); err != nil {
		return err
	}
	if len(c.doubled) > 0 {
		if err := c.endDoubled(ctx); err != nil {
			return err
		}
	}
	if c.Mode == history {
		return c.relabel(ctx)
	}
	return nil
}

// endDoubled ends all rows of a key that has several, so that it gets one anew.
func (c *comparison) endDoubled(ctx context.Context) error {
	if len(c.Map) > 0 || !c.alone {
		return fault.Damaged("%s has several current rows for key %s, with columns that others fill; delete all but one for each such key, and repair it again", c.table, c.doubled[0])
	}
	if c.Mode == mirror {
		return c.remove(ctx, isDoubled)
	}
	if err := c.remove(ctx, isDoubled, c.current(), c.young()); err != nil {
		return err
	}
	return c.update(ctx, c.stage(), c.closeVersion(), isDoubled, c.current())
}

// relabel corrects the flag and the status of current versions in place, as neither is the source's.
func (c *comparison) relabel(ctx context.Context) error {
	for _, label := range c.labels() {
		if err := c.update(ctx, c.stage(), assign(label.right), isUpsert, c.current(), label.wrong); err != nil {
			return err
		}
	}
	return nil
}
