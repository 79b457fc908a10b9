package capture

import (
	"context"

	"github.com/fulldelta/fulldelta/internal/stream"
	"github.com/fulldelta/fulldelta/pipeline/internal/rows"
	"github.com/fulldelta/fulldelta/schemas"
)

// Preview compares the rows as a run would, but only shows each change and counts them in Manifest.
func (c *Capture) Preview(ctx context.Context, each func(seq int64, change schemas.Change) error) error {
	var seq int64
	err := c.preview(ctx, func(change schemas.Change) error {
		seq++
		return each(seq, change)
	})
	c.count()
	return err
}

// preview holds a doubtful read's changes back until it is known to have no deletes: what is shown cannot be undone.
func (c *Capture) preview(ctx context.Context, show func(schemas.Change) error) error {
	changes, err := c.input.against(ctx, c.previewBase)
	if err != nil {
		return err
	} else if !c.needsConfirming() {
		return c.tally.compare(ctx, changes, c.input, show)
	}
	first, err := c.tally.spool(ctx, changes, c.input, c.reader.Archive.Sorter, func(change schemas.Change) (schemas.Change, bool, error) { return change, true, nil })
	if err != nil {
		return err
	} else if c.tally.Deletes == 0 {
		return schemas.Each(ctx, first, show)
	}
	defer first.Close()
	if c.job.inView != nil {
		return c.confirmDeletes(ctx, first, show)
	}
	return c.compareAgain(ctx, first, c.previewBase, show)
}

func (c *Capture) previewBase(ctx context.Context) (rows.Stream, error) {
	last := c.reader.Archive.Latest()
	if c.input.withTable {
		return c.comparisonRows(ctx)
	} else if last == nil {
		return stream.Chain[schemas.Row](), nil
	}
	stored, err := c.reader.Archive.History.Snapshot(ctx, last)
	return rows.Converted(stored, last.Table, c.input.schema), err
}
