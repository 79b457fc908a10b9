// Package stream builds streams out of streams. It does not look inside a row.
package stream

import (
	"context"

	"github.com/fulldelta/fulldelta/schemas"
)

type mapped[From, To any] struct {
	schemas.Stream[From]
	apply func(From) (To, error)
}

// Map applies a function to each value of s.
func Map[From, To any](s schemas.Stream[From], apply func(From) (To, error)) schemas.Stream[To] {
	return mapped[From, To]{s, apply}
}

func (m mapped[From, To]) Next(ctx context.Context) (to To, ok bool, err error) {
	from, ok, err := m.Stream.Next(ctx)
	if ok {
		to, err = m.apply(from)
	}
	return to, ok && err == nil, err
}

// Opener opens a stream.
type Opener[T any] func(context.Context) (schemas.Stream[T], error)

// Chain yields the values of several streams, opening each when its turn comes.
func Chain[T any](opens ...Opener[T]) schemas.Stream[T] { return &chained[T]{opens: opens} }

type chained[T any] struct {
	opens   []Opener[T]
	current schemas.Stream[T]
}

func (c *chained[T]) Next(ctx context.Context) (v T, ok bool, err error) {
	for c.current != nil || len(c.opens) > 0 {
		if c.current == nil {
			c.current, err = c.opens[0](ctx)
			if err != nil {
				return v, false, err
			}
			c.opens = c.opens[1:]
		}
		v, ok, err = c.current.Next(ctx)
		if ok || err != nil {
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

// Watch calls see for each value of s, and atEnd after the last. An error from atEnd takes the place of the end.
func Watch[T any](s schemas.Stream[T], see func(T), atEnd func() error) schemas.Stream[T] {
	return watched[T]{s, see, atEnd}
}

type watched[T any] struct {
	schemas.Stream[T]
	see   func(T)
	atEnd func() error
}

func (w watched[T]) Next(ctx context.Context) (T, bool, error) {
	v, ok, err := w.Stream.Next(ctx)
	if ok {
		w.see(v)
	} else if err == nil {
		err = w.atEnd()
	}
	return v, ok, err
}

// Filter yields the values of s that pass a test.
func Filter[T any](s schemas.Stream[T], keep func(T) bool) schemas.Stream[T] {
	return filtered[T]{s, keep}
}

type filtered[T any] struct {
	schemas.Stream[T]
	keep func(T) bool
}

func (f filtered[T]) Next(ctx context.Context) (T, bool, error) {
	for {
		if v, ok, err := f.Stream.Next(ctx); !ok || f.keep(v) {
			return v, ok, err
		}
	}
}

// Explain passes each error of s through a function.
func Explain[T any](s schemas.Stream[T], explain func(error) error) schemas.Stream[T] {
	return explained[T]{s, explain}
}

type explained[T any] struct {
	schemas.Stream[T]
	explain func(error) error
}

func (e explained[T]) Next(ctx context.Context) (T, bool, error) {
	v, ok, err := e.Stream.Next(ctx)
	if err != nil {
		err = e.explain(err)
	}
	return v, ok, err
}
