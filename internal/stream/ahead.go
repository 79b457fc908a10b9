package stream

import (
	"context"
	"io/fs"

	"github.com/fulldelta/fulldelta/schemas"
)

// NextFunc yields changes, each valid until the next call, and nil at the end.
// They go by pointer because copying one at each step costs more than the steps.
type NextFunc func(context.Context) (*schemas.Change, error)

// Ahead is a stream of changes that a goroutine of its own makes.
type Ahead struct {
	in     *Receiver // nil once closed
	cancel context.CancelFunc
	done   chan struct{}
	err    error // set before the pipe is closed
}

// ReadAhead streams what next yields, and then calls release. The stream lives
// until Close, whatever becomes of ctx.
func ReadAhead(ctx context.Context, next NextFunc, release func()) *Ahead {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	out, in := NewPipe()
	s := &Ahead{in: in, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(s.done)
		defer out.Close()
		defer release()
		for {
			c, err := next(ctx)
			if c == nil || !out.Send(ctx, c) {
				s.err = err
				return
			}
		}
	}()
	return s
}

func (s *Ahead) next(ctx context.Context) (*schemas.Change, error) {
	if s.in == nil {
		return nil, fs.ErrClosed
	}
	c, err := s.in.Receive(ctx)
	if c == nil && err == nil {
		err = s.err
	}
	return c, err
}

func (s *Ahead) Next(ctx context.Context) (schemas.Change, bool, error) {
	c, err := s.next(ctx)
	if c == nil {
		return schemas.Change{}, false, err
	}
	return schemas.Change{Key: c.Key, Before: c.Before, After: c.After}, true, nil
}

func (s *Ahead) Close() error {
	s.cancel()
	<-s.done
	s.in = nil
	return nil
}

// Rows returns the same stream, whose changes are all inserts, as rows.
func (s *Ahead) Rows() schemas.Stream[schemas.Row] { return (*rowsAhead)(s) }

type rowsAhead Ahead

func (s *rowsAhead) Next(ctx context.Context) (schemas.Row, bool, error) {
	c, err := (*Ahead)(s).next(ctx)
	if c == nil {
		return schemas.Row{}, false, err
	}
	return schemas.Row{Key: c.Key, Value: c.After}, true, nil
}

func (s *rowsAhead) Close() error { return (*Ahead)(s).Close() }
