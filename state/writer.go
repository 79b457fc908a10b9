package state

import (
	"bytes"
	"context"
	"errors"

	"github.com/fulldelta/fulldelta/schemas"
)

// writer stores changes whose keys ascend, and keeps their counts and checksum.
type writer struct {
	*partsWriter
	key    []byte // the last one added
	counts schemas.Counts
	sum    schemas.Checksum
}

// newWriter applies the changes to sum. It lives until finish or stop.
func (d *Draft) newWriter(ctx context.Context, sum schemas.Checksum) *writer {
	return &writer{partsWriter: d.newPartsWriter(ctx, d.history.partSize), sum: sum}
}

// add takes the next change. After an error only stop may be called.
func (w *writer) add(ctx context.Context, c *schemas.Change) error {
	if len(c.Before)+len(c.After) == 0 {
		return errors.New("writing state: a row has no value")
	}
	if w.counts.Total() > 0 && bytes.Compare(c.Key, w.key) <= 0 {
		return errors.New("writing state: a key is repeated or out of order")
	}
	w.key = append(w.key[:0], c.Key...)
	w.counts.Add(c.Op())
	w.sum.Apply(schemas.Change{Before: c.Before, After: c.After})
	return w.partsWriter.add(ctx, c)
}
