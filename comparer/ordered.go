package comparer

import (
	"bytes"
	"context"
	"fmt"

	"github.com/fulldelta/fulldelta/schemas"
)

// DuplicateError reports a key that appears twice.
type DuplicateError struct {
	Row schemas.Row // a copy of the second row with that key
}

// Error shows the key's bytes. Codec.KeyText of Row.Value gives its values.
func (e *DuplicateError) Error() string {
	return fmt.Sprintf("the key with the bytes %.64x appears twice", e.Row.Key)
}

// ordered reads a stream whose keys must not descend.
type ordered struct {
	in       schemas.Stream[schemas.Row]
	row      schemas.Row
	ok       bool // row is set
	repeated bool // row has the key of the row before it
	key      []byte
	rows     int64 // so far
	ended    bool
	err      error
	poller
}

// advance moves to the next row. After the end or an error it reads no more.
func (o *ordered) advance(ctx context.Context) error {
	if o.ended {
		return o.err
	}
	row, ok, err := o.in.Next(ctx)
	if err != nil {
		return o.stop(err)
	}
	if !ok {
		// An input may have stopped early because it was cancelled.
		return o.stop(ctx.Err())
	}
	o.row.Key, o.row.Value = row.Key, row.Value
	o.rows++
	if err := o.poll(ctx, &o.row); err != nil {
		return o.stop(err)
	}
	if o.ok {
		order := bytes.Compare(row.Key, o.key)
		if order < 0 {
			return o.stop(fmt.Errorf("rows are out of order: the key with the bytes %.64x follows %.64x", row.Key, o.key))
		}
		o.repeated = order == 0
	}
	o.ok, o.key = true, append(o.key[:0], row.Key...)
	return nil
}

func (o *ordered) stop(err error) error {
	o.row, o.ok, o.repeated, o.ended, o.err = schemas.Row{}, false, false, true, err
	return err
}

func (o *ordered) duplicate() error {
	return o.stop(&DuplicateError{schemas.Row{Key: bytes.Clone(o.row.Key), Value: bytes.Clone(o.row.Value)}})
}

func (o *ordered) Close() error { return o.in.Close() }

// Unique passes sorted rows on. It fails with a *DuplicateError at a repeated
// key, and with another error at a key that is out of order.
func Unique(sorted schemas.Stream[schemas.Row]) schemas.Stream[schemas.Row] {
	return &unique{ordered{in: sorted}}
}

type unique struct{ ordered }

func (u *unique) Next(ctx context.Context) (schemas.Row, bool, error) {
	err := u.advance(ctx)
	if u.repeated {
		err = u.duplicate()
	}
	return u.row, u.ok, err
}

// Last yields the last of the sorted rows of each key, unless its Value is
// empty, which is a tombstone. It fails at a key that is out of order.
func Last(sorted schemas.Stream[schemas.Row]) schemas.Stream[schemas.Row] {
	return &last{ordered: ordered{in: sorted}}
}

type last struct {
	ordered // one row ahead
	kept    schemas.Row
}

func (l *last) Next(ctx context.Context) (schemas.Row, bool, error) {
	if !l.ok {
		if err := l.advance(ctx); err != nil {
			return schemas.Row{}, false, err
		}
	}
	for l.ok {
		l.kept.Key, l.kept.Value = append(l.kept.Key[:0], l.row.Key...), append(l.kept.Value[:0], l.row.Value...)
		if err := l.advance(ctx); err != nil {
			return schemas.Row{}, false, err
		}
		if !l.repeated && len(l.kept.Value) > 0 {
			return l.kept, true, nil
		}
	}
	return schemas.Row{}, false, nil
}
