package comparer

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/fulldelta/fulldelta/schemas"
)

// Rules say which differences are changes.
type Rules struct {
	// Same reports whether two values whose bytes differ count as equal all the
	// same. If it is nil, none do.
	Same func(before, after []byte) bool
	// KeepMissing leaves out the deletes.
	KeepMissing bool
}

// Diff yields, in key order, the changes that turn old into current. A change
// is valid until the next Next.
//
// Both inputs need ascending keys and values that are not empty. Anything else
// is an error, a *DuplicateError if current repeats a key. A row that comes too
// late looks deleted until it arrives, so act on no change before the stream
// has ended without an error.
func Diff(old, current schemas.Stream[schemas.Row], rules Rules) *Changes {
	return &Changes{old: ordered{in: old}, current: ordered{in: current}, rules: rules}
}

// Changes is the stream that Diff returns.
type Changes struct {
	old, current ordered
	rules        Rules
	order        int // of the last keys compared: which side, or both, to advance
	err          error
}

// Rows returns how many rows have been read of each input.
func (d *Changes) Rows() (old, current int64) { return d.old.rows, d.current.rows }

// Next implements schemas.Stream.
func (d *Changes) Next(ctx context.Context) (schemas.Change, bool, error) {
	for d.err == nil {
		d.err = d.advance(ctx)
		if d.err != nil {
			break
		}
		old, current := &d.old.row, &d.current.row
		switch {
		case d.old.ok && d.current.ok:
			d.order = bytes.Compare(old.Key, current.Key)
		case d.old.ok:
			d.order = -1
		case d.current.ok:
			d.order = 1
		default:
			return schemas.Change{}, false, nil
		}
		switch {
		case d.order > 0:
			return schemas.Change{Key: current.Key, After: current.Value}, true, nil
		case d.order < 0 && !d.rules.KeepMissing:
			return schemas.Change{Key: old.Key, Before: old.Value}, true, nil
		case d.order == 0 && !d.same(old.Value, current.Value):
			return schemas.Change{Key: current.Key, Before: old.Value, After: current.Value}, true, nil
		}
	}
	return schemas.Change{}, false, d.err
}

func (d *Changes) same(before, after []byte) bool {
	return bytes.Equal(before, after) || d.rules.Same != nil && d.rules.Same(before, after)
}

func (d *Changes) advance(ctx context.Context) error {
	if d.order <= 0 {
		if err := d.old.advanceToValue(ctx); err != nil {
			return err
		}
		if d.old.repeated {
			return fmt.Errorf("the old rows hold the key with the bytes %.64x twice", d.old.key)
		}
	}
	if d.order >= 0 {
		if err := d.current.advanceToValue(ctx); err != nil {
			return err
		}
		if d.current.repeated {
			return d.current.duplicate()
		}
	}
	return nil
}

// advanceToValue refuses an empty value, which would make an update read as an
// insert or a delete.
func (o *ordered) advanceToValue(ctx context.Context) error {
	err := o.advance(ctx)
	if o.ok && len(o.row.Value) == 0 {
		return o.stop(fmt.Errorf("the key with the bytes %.64x has no value", o.key))
	}
	return err
}

// Close closes both inputs.
func (d *Changes) Close() error { return errors.Join(d.old.Close(), d.current.Close()) }
