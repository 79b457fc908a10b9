package state

import (
	"cmp"
	"context"
	"fmt"

	"github.com/fulldelta/fulldelta/internal/stream"
	"github.com/fulldelta/fulldelta/schemas"
)

// partsWriter stores changes as a list of parts. It fills one while the one before is made durable.
// After an error only stop may be called.
type partsWriter struct {
	draft *Draft
	limit int64 // the bytes after which a new part starts

	ctx    context.Context // of the uploads, which outlive a call
	cancel context.CancelFunc

	parts           []part
	open            *partWriter // nil between parts
	filling, ending *upload
}

func (d *Draft) newPartsWriter(ctx context.Context, limit int64) *partsWriter {
	w := &partsWriter{draft: d, limit: limit}
	w.ctx, w.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return w
}

// writeParts stores all that next yields.
func (d *Draft) writeParts(ctx context.Context, next stream.NextFunc, limit int64) ([]part, error) {
	w := d.newPartsWriter(ctx, limit)
	defer w.stop()
	for {
		c, err := next(ctx)
		if err != nil {
			return nil, w.explain(ctx, err)
		} else if c == nil {
			err := w.finish(ctx)
			return w.parts, err
		}
		if err := w.add(ctx, c); err != nil {
			return nil, err
		}
	}
}

func (w *partsWriter) add(ctx context.Context, c *schemas.Change) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if w.open == nil {
		if err := w.startPart(ctx); err != nil {
			return w.explain(ctx, err)
		}
	}
	err := w.open.add(c)
	if err == nil && w.open.Raw >= w.limit {
		err = w.endPart(ctx)
	}
	return w.explain(ctx, err)
}

func (w *partsWriter) startPart(ctx context.Context) error {
	defer context.AfterFunc(ctx, w.cancel)()
	d := w.draft
	d.mu.Lock()
	name := partName(d.attempt, len(d.written)+1)
	d.written = append(d.written, name) // first, since a Put that fails may still take effect
	d.mu.Unlock()
	u := d.files.startUpload(w.ctx, name)
	file, err := u.writer()
	if err != nil {
		return err
	}
	w.filling = u
	w.open, err = newPartWriter(file, name, d.tracked.newGauge())
	return err
}

func (w *partsWriter) endPart(ctx context.Context) error {
	p, err := w.open.close()
	w.filling.end(err)
	err = cmp.Or(w.awaitEnding(ctx), err)
	w.parts, w.open, w.filling, w.ending = append(w.parts, p), nil, nil, w.filling
	return err
}

func (w *partsWriter) awaitEnding(ctx context.Context) error {
	if w.ending == nil {
		return nil
	}
	defer context.AfterFunc(ctx, w.cancel)()
	return w.ending.wait()
}

// finish waits until everything is stored. It may be called again.
func (w *partsWriter) finish(ctx context.Context) (err error) {
	defer w.stop()
	if w.open != nil {
		err = w.endPart(ctx)
	}
	return cmp.Or(ctx.Err(), w.explain(ctx, cmp.Or(err, w.awaitEnding(ctx))))
}

// stop drops the open part, and returns once nothing more is written.
func (w *partsWriter) stop() {
	w.cancel()
	if w.open != nil {
		_, _ = w.open.close()
	}
	if w.filling != nil {
		w.filling.end(context.Canceled)
		_ = w.filling.wait()
		w.open, w.filling = nil, nil
	}
	if w.ending != nil {
		_ = w.ending.wait()
	}
}

// explain allows for another run having deleted the draft's files.
func (w *partsWriter) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return ctx.Err()
	}
	if now, lookErr := w.draft.files.look(ctx); lookErr == nil && w.draft.overtaken(now) {
		return w.draft.lost()
	}
	return fmt.Errorf("writing state: %w", err)
}
