// Package schemas defines column types, the bytes of rows and keys, the Avro
// schemas and events made from them, and how a table may change between runs.
// It knows no database, broker or file.
//
// A row is two byte strings: a key whose byte order is the order of the key's
// values, and the Avro binary of the table's Value record. Equal values give
// equal bytes, so rows are compared without being decoded.
package schemas

import "context"

// Row is one row of a table. One from a Stream is valid until the next Next.
type Row struct{ Key, Value []byte }

// Change is what happened to one key. Before is empty for an insert and After
// for a delete; the value of a row is never empty.
type Change struct{ Key, Before, After []byte }

// Op is the operation of an event, in Debezium's letters.
type Op byte

// The operations.
const (
	Insert Op = 'c'
	Update Op = 'u'
	Delete Op = 'd'
	Read   Op = 'r' // a row of a snapshot
)

// String returns the operation's letter.
func (o Op) String() string { return string(rune(o)) }

// Op returns Insert, Update or Delete.
func (c Change) Op() Op {
	switch {
	case len(c.Before) == 0:
		return Insert
	case len(c.After) == 0:
		return Delete
	}
	return Update
}

// Image returns the row after the change or, for a delete, the row before it.
func (c Change) Image() []byte {
	if len(c.After) == 0 {
		return c.Before
	}
	return c.After
}

// Stream yields values one at a time. The end is ok == false with a nil error,
// never io.EOF, which drivers also return for a lost connection.
type Stream[T any] interface {
	Next(ctx context.Context) (v T, ok bool, err error)
	Close() error
}

// Each calls do for every value of s, then closes s.
func Each[T any](ctx context.Context, s Stream[T], do func(T) error) (err error) {
	defer func() {
		if closeErr := s.Close(); err == nil {
			err = closeErr
		}
	}()
	for {
		v, ok, err := s.Next(ctx)
		if err != nil || !ok {
			return err
		}
		if err := do(v); err != nil {
			return err
		}
	}
}

// Counts is the number of changes of each kind.
type Counts struct {
	Inserts int64 `json:"inserts"`
	Updates int64 `json:"updates"`
	Deletes int64 `json:"deletes"`
}

// Add counts one change. A snapshot's row counts as an insert.
func (c *Counts) Add(op Op) {
	switch op {
	case Update:
		c.Updates++
	case Delete:
		c.Deletes++
	default:
		c.Inserts++
	}
}

// Plus returns the sum of both counts.
func (c Counts) Plus(d Counts) Counts {
	return Counts{c.Inserts + d.Inserts, c.Updates + d.Updates, c.Deletes + d.Deletes}
}

// Total returns the number of changes.
func (c Counts) Total() int64 { return c.Inserts + c.Updates + c.Deletes }
