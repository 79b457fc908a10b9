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
	if err := db.Begin(ctx, comparing(db, p, true)); err != nil {
		return d, err
	}
	tx, err := s.enter(ctx, db, at, r.After)
	if err != nil {
		return d, err
	}
	c, err := s.stageDifference(ctx, tx, r)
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

// comparing is the transaction that a comparison needs.
func comparing(d Dialect, p *placement, view bool) Transaction {
	return Transaction{Temporary: []string{stageName(d), snapshotName(d)}, Columns: p.stageColumns(d, p.dataNames()), View: view}
}

func (s comparableSink) stageDifference(ctx context.Context, tx *transaction, r *sink.Repair) (c comparison, err error) {
	s.trust(&tx.standing, r)
	c.writer, err = tx.writer(sink.Mode{}, &r.Snapshot)
	if err != nil {
		return c, err
	}
	c.first = false // which is for a run that brings all rows to the stage
	err = c.find(ctx)
	return c, err
}

func (s comparableSink) Repair(ctx context.Context, r *sink.Repair, approve func(sink.Difference) error) (d sink.Difference, err error) {
	err = s.with(ctx, func(db Session) error {
		d, err = s.repair(ctx, db, r, approve)
		return err
	})
	return d, err
}

func (s comparableSink) repair(ctx context.Context, db Session, r *sink.Repair, approve func(sink.Difference) error) (d sink.Difference, err error) {
	p, err := s.prepare(ctx, db, intent{source: r.Snapshot.Table, repair: r})
	if err != nil {
		return d, err
	}
	if err := db.Begin(ctx, comparing(db, p, false)); err != nil {
		return d, err
	}
	tx, err := s.hold(ctx, db, p.table, r.After)
	if err != nil {
		return d, err
	}
	c, err := s.stageDifference(ctx, tx, r)
	if err != nil {
		return d, err
	}
	d = c.Difference
	if err := approve(d); err != nil {
		return d, err
	}
	settled := c.was == c.now && len(c.joined) == 0 && tx.needRepair() == nil && (tx.hasData || !tx.Filled)
	if d.Total() == 0 && tx.Mark == r.Snapshot.Mark() && settled {
		return d, nil
	}
	if err := c.mend(ctx); err != nil {
		return d, err
	}
	tx.advance(c.writer)
	return d, tx.commit(ctx)
}

// mend writes the difference that is staged.
func (c *comparison) mend(ctx context.Context) error {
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
		if err := c.relabel(ctx); err != nil {
			return err
		}
	}
	return c.applyStage(ctx)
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
