package pipeline

import (
	"context"

	"github.com/fulldelta/fulldelta/schemas"
)

// counted counts the values of a stream.
type counted[T any] struct {
	schemas.Stream[T]
	count int64
}

func (c *counted[T]) Next(ctx context.Context) (T, bool, error) {
	v, ok, err := c.Stream.Next(ctx)
	if ok {
		c.count++
	}
	return v, ok, err
}

// mapped is a stream with a function applied to each value.
type mapped[From, To any] struct {
	schemas.Stream[From]
	apply func(From) (To, error)
}

func mapStream[From, To any](s schemas.Stream[From], apply func(From) (To, error)) schemas.Stream[To] {
	return mapped[From, To]{s, apply}
}

func (m mapped[From, To]) Next(ctx context.Context) (to To, ok bool, err error) {
	from, ok, err := m.Stream.Next(ctx)
	if ok {
		to, err = m.apply(from)
	}
	return to, ok && err == nil, err
}

// chained yields the values of several streams, opening each when its turn comes.
type chained[T any] struct {
	opens   []func(context.Context) (schemas.Stream[T], error)
	current schemas.Stream[T]
}

func (c *chained[T]) Next(ctx context.Context) (v T, ok bool, err error) {
	for c.current != nil || len(c.opens) > 0 {
		if c.current == nil {
			if c.current, err = c.opens[0](ctx); err != nil {
				return v, false, err
			}
			c.opens = c.opens[1:]
		}
		if v, ok, err = c.current.Next(ctx); ok || err != nil {
			return v, ok, err
		}
		if err = c.Close(); err != nil {
			return v, false, err
		}
	}
	return v, false, nil
}

func (c *chained[T]) Close() (err error) {
	if c.current != nil {
		err, c.current = c.current.Close(), nil
	}
	return err
}
