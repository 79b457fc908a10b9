package state

import (
	"context"
	"errors"
	"io/fs"

	"github.com/fulldelta/fulldelta/schemas"
)

// changeStream yields what a goroutine of its own reads and decompresses.
type changeStream struct {
	in     *receiver // nil once closed
	cancel context.CancelFunc
	done   chan struct{}
	err    error // set before the pipe is closed
}

// readLog streams a change log.
func (h *History) readLog(ctx context.Context, parts []part, overtaken func(now view) bool) *changeStream {
	r := h.cursor(parts, overtaken)
	return readAhead(ctx, r.next, r.close)
}

// readSnapshot streams a snapshot's rows as inserts.
func (h *History) readSnapshot(ctx context.Context, s snapshot, overtaken func(now view) bool) *changeStream {
	if len(s.Overlay) == 0 {
		return h.readLog(ctx, s.Snapshot, overtaken)
	}
	m := merge{rows: h.cursor(s.Snapshot, overtaken), changes: h.cursor(s.Overlay, overtaken), final: true}
	return readAhead(ctx, func(ctx context.Context) (schemas.Change, bool, error) {
		c, ok, err := m.next(ctx)
		if err != nil && errors.Is(err, errMismatch) {
			err = damaged(h.prefix+s.Overlay[0].Name, "does not fit its snapshot")
		}
		return c, ok, err
	}, func() { m.rows.close(); m.changes.close() })
}

// readAhead streams what next yields. The stream lives until Close, whatever becomes of ctx.
func readAhead(ctx context.Context, next func(context.Context) (schemas.Change, bool, error), release func()) *changeStream {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	out, in := newPipe(nil)
	s := &changeStream{in: in, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(s.done)
		defer out.close()
		defer release()
		for {
			c, ok, err := next(ctx)
			if !ok || !out.send(ctx, c) {
				s.err = err
				return
			}
		}
	}()
	return s
}

func (s *changeStream) Next(ctx context.Context) (schemas.Change, bool, error) {
	if s.in == nil {
		return schemas.Change{}, false, fs.ErrClosed
	}
	c, ok, err := s.in.receive(ctx)
	if !ok && err == nil {
		err = s.err
	}
	return c, ok, err
}

func (s *changeStream) Close() error {
	s.cancel()
	<-s.done
	s.in = nil
	return nil
}

// rowStream yields the inserts that make up a snapshot as rows.
type rowStream struct{ *changeStream }

func (s rowStream) Next(ctx context.Context) (schemas.Row, bool, error) {
	c, ok, err := s.changeStream.Next(ctx)
	return schemas.Row{Key: c.Key, Value: c.After}, ok, err
}
