package state

import (
	"context"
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

// readAhead streams parts. The stream lives until Close, whatever becomes of ctx.
func (h *History) readAhead(ctx context.Context, parts []part, overtaken func(now view) bool) *changeStream {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	out, in := newPipe(nil)
	s := &changeStream{in: in, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(s.done)
		defer out.close()
		r := partReader{history: h, parts: parts, overtaken: overtaken}
		defer r.close()
		for {
			c, ok, err := r.next(ctx)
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
