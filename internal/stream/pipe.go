package stream

import (
	"context"

	"github.com/fulldelta/fulldelta/schemas"
)

const (
	batchSize   = 128 << 10
	pipeBatches = 6
)

// batch is the bytes of some changes, and three lengths for each.
type batch struct {
	data    []byte
	lengths []int
}

// pipe carries changes to another goroutine in a fixed number of batches.
type pipe struct {
	full, free chan batch
	large      chan batch
}

// wayBack returns the channel on which a batch goes back, and its sender waits.
// So one that a large change has made grow is filled again, and no other need grow.
func (p pipe) wayBack(b *batch) chan batch {
	if len(b.data) > 2*batchSize {
		return p.large
	}
	return p.free
}

// Sender is the end of a pipe that copies changes in.
type Sender struct {
	pipe
	batch
}

// Receiver is the end of a pipe that another goroutine takes them from.
type Receiver struct {
	pipe
	held, rest batch
	change     schemas.Change
}

// NewPipe returns both ends of a pipe.
func NewPipe() (*Sender, *Receiver) {
	p := pipe{make(chan batch, pipeBatches), make(chan batch, pipeBatches), make(chan batch, 1)}
	for range pipeBatches - 1 { // the sender holds one more
		p.free <- batch{}
	}
	return &Sender{pipe: p}, &Receiver{pipe: p}
}

// Send copies c. It reports false if ctx ended.
func (s *Sender) Send(ctx context.Context, c *schemas.Change) bool {
	s.data = append(append(append(s.data, c.Key...), c.Before...), c.After...)
	s.lengths = append(s.lengths, len(c.Key), len(c.Before), len(c.After))
	if len(s.data)+8*len(s.lengths) < batchSize {
		return true
	}
	back := s.wayBack(&s.batch)
	s.full <- s.batch
	s.batch = batch{}
	select {
	case s.batch = <-back:
		return ctx.Err() == nil
	case <-ctx.Done():
	}
	return false
}

// Close sends what is left, and the end.
func (s *Sender) Close() {
	if len(s.lengths) > 0 {
		s.full <- s.batch
	}
	close(s.full)
}

// Receive returns the next change, valid until the next call, or nil at the end.
func (r *Receiver) Receive(ctx context.Context) (*schemas.Change, error) {
	if len(r.rest.lengths) == 0 {
		if ok, err := r.refill(ctx); !ok {
			return nil, err
		}
	}
	c, data, lengths := &r.change, r.rest.data, r.rest.lengths
	before := lengths[0]
	after := before + lengths[1]
	end := after + lengths[2]
	r.rest.data, r.rest.lengths = data[end:], lengths[3:]
	c.Key, c.Before, c.After = data[:before:before], nil, nil
	if after > before {
		c.Before = data[before:after:after]
	}
	if end > after {
		c.After = data[after:end:end]
	}
	return c, nil
}

func (r *Receiver) refill(ctx context.Context) (bool, error) {
	if err := ctx.Err(); err != nil {
		return false, err
	}
	if len(r.held.lengths) > 0 {
		r.wayBack(&r.held) <- batch{r.held.data[:0], r.held.lengths[:0]}
		r.held = batch{}
	}
	select {
	case next, ok := <-r.full:
		r.held, r.rest = next, next
		return ok, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}
