package warehouse

import (
	"math"
	"strconv"
	"time"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/schemas"
)

const day = 24 * time.Hour

// column is a column of a target, in terms that both databases share.
type column struct {
	name    string
	sqlType string
	kind    schemas.Kind // Long for every integer and Number for every decimal
	holds   sink.Bound   // what the type can hold; the names are not set

	large   bool   // a LOB, which cannot be compared
	foreign bool   // a type that we have no form for
	cast    string // what its text is cast to, if the database can read such a type from text

	filled   bool // it has a default or an identity
	unique   bool // no two rows can share its value, so it is never copied
	readOnly bool
}

func (c column) quoted() string { return dbkit.Quote(c.name) }

func (c column) definition() string {
	if c.holds.NotNull {
		return c.quoted() + " " + c.sqlType + " NOT NULL"
	}
	return c.quoted() + " " + c.sqlType
}

func integers(bits int) *sink.Range {
	return &sink.Range{Least: -1 << (bits - 1), Greatest: math.MaxInt64 >> (64 - bits)}
}

// bound returns what c asks of the values of a type, and whether it can take the type at all.
func (c column) bound(from schemas.Type) (b sink.Bound, ok bool) {
	b, k := c.holds, from.Kind
	whole := k == schemas.Int || k == schemas.Long
	switch {
	case c.foreign:
		return b, k == schemas.String && c.cast != ""
	case c.kind == schemas.String:
		b.NoNUL = b.NoNUL && k == schemas.String
		return b, k != schemas.Bytes
	case c.kind == schemas.Long || c.kind == schemas.Number:
		if least, greatest := k.Range(); whole && b.Range != nil && b.Range.Least <= least && b.Range.Greatest >= greatest {
			b.Range = nil
		}
		if d := b.Digits; k == schemas.Decimal && d != nil && d.Scale >= from.Scale && d.Precision-d.Scale >= from.Precision-from.Scale {
			b.Digits = nil
		}
		return b, whole || k == schemas.Decimal || k == schemas.Number
	case c.kind == schemas.Float && whole:
		return sink.Bound{NotNull: b.NotNull, Range: &sink.Range{Least: -1 << 24, Greatest: 1 << 24}}, true
	case c.kind == schemas.Double && whole:
		return sink.Bound{NotNull: b.NotNull, Range: &sink.Range{Least: -1 << 53, Greatest: 1 << 53}}, true
	case c.kind == schemas.Float || c.kind == schemas.Double:
		b.Single = c.kind == schemas.Float && k == schemas.Double
		return b, k == schemas.Float || k == schemas.Double
	case c.kind == schemas.Date || c.kind == schemas.Timestamp:
		if k == schemas.Date {
			b.Tick = 0
		}
		return b, k == schemas.Date || k == schemas.Timestamp || k == schemas.TimestampTZ
	}
	return b, c.kind == k
}

// tick is the finest difference between two times in c.
func (c column) tick() time.Duration { return time.Duration(max(c.holds.Tick, 1)) * time.Microsecond }

// fraction returns the Tick of a time with so many digits after the second.
func fraction(digits int) int64 {
	if digits < 0 || digits >= 6 {
		return 0
	}
	return int64(math.Pow10(6 - digits))
}

// binding is a column with the type of the values that go into it, which it can hold.
type binding struct {
	column
	from schemas.Type
	at   int // in the run's table
}

func (b *binding) integer(v *schemas.Value) int64 {
	if b.from.Kind == schemas.Int || b.from.Kind == schemas.Long {
		return v.Int
	}
	var space [48]byte
	var n int64
	text := b.from.Append(space[:0], v)
	for _, c := range text {
		if c == '.' {
			break
		} else if c != '-' {
			n = n*10 + int64(c-'0')
		}
	}
	if text[0] == '-' {
		return -n
	}
	return n
}

func (b *binding) float(v *schemas.Value) float64 {
	if b.from.Kind == schemas.Int || b.from.Kind == schemas.Long {
		return float64(v.Int)
	}
	return v.Float
}

// micros counts from 1970, or from midnight for a time of day.
func (b *binding) micros(v *schemas.Value) int64 {
	if b.from.Kind == schemas.Date {
		return v.Int * day.Microseconds()
	}
	return v.Int
}

// constant is a value that all rows of a run get in a column.
type constant struct {
	binding
	value schemas.Value
	sql   string
}

func constantOf(c column, k schemas.Kind, v schemas.Value, sql string) constant {
	return constant{binding{column: c, from: schemas.Type{Kind: k}}, v, sql}
}

func (c column) null() constant {
	return constantOf(c, c.kind, schemas.Value{Null: true}, "NULL")
}

// word takes one of our own words, which need no escaping.
func (c column) word(w string) constant {
	return constantOf(c, schemas.String, schemas.Value{Bytes: []byte(w)}, "'"+w+"'")
}

func (c column) flag(on bool) constant {
	n, letter := int64(0), "N"
	if on {
		n, letter = 1, "Y"
	}
	switch c.kind {
	case schemas.String:
		return c.word(letter)
	case schemas.Boolean:
		return constantOf(c, schemas.Boolean, schemas.Value{Int: n}, strconv.FormatBool(on))
	}
	return constantOf(c, schemas.Long, schemas.Value{Int: n}, strconv.FormatInt(n, 10))
}

// time cuts t to the column's precision. A column without a zone gets UTC.
func (c column) time(t time.Time) constant {
	t = t.UTC().Truncate(c.tick())
	sql := t.Format("TIMESTAMP '2006-01-02 15:04:05.999999'")
	switch c.kind {
	case schemas.Date:
		sql = t.Format("DATE '2006-01-02'")
	case schemas.TimestampTZ:
		sql = t.Format("TIMESTAMPTZ '2006-01-02 15:04:05.999999Z'")
	}
	return constantOf(c, schemas.Timestamp, schemas.Value{Int: t.UnixMicro()}, sql)
}

func roundUp(d, tick time.Duration) time.Duration { return (d + tick - 1).Truncate(tick) }
