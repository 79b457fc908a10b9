package schemas

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"unicode/utf8"
)

// Value is one cell. The column's Kind says which field holds it.
//
// Type.Parse and the Set methods keep their bytes in a buffer inside the Value,
// so a Value that is reused row after row does not allocate.
type Value struct {
	Null  bool
	Int   int64
	Float float64
	Bytes []byte
	buf   []byte
}

// The years 1 to 9999 and the times before 24:00: common consumers crash on others.
const (
	microsPerDay = 86_400_000_000
	minDate      = -719_162
	maxDate      = 2_932_896
	minTimestamp = minDate * microsPerDay
	maxTimestamp = (maxDate+1)*microsPerDay - 1
)

// Range returns the least and greatest Value.Int that the kind allows.
func (k Kind) Range() (least, greatest int64) {
	switch k {
	case Boolean:
		return 0, 1
	case Int:
		return math.MinInt32, math.MaxInt32
	case Date:
		return minDate, maxDate
	case Time:
		return 0, microsPerDay - 1
	case Timestamp, TimestampTZ:
		return minTimestamp, maxTimestamp
	}
	return math.MinInt64, math.MaxInt64
}

// SetUnscaled makes v the Decimal whose digits, without the point, are n.
func (v *Value) SetUnscaled(n int64) {
	size := bits.Len64(uint64(n^n>>63))/8 + 1
	v.buf = binary.BigEndian.AppendUint64(v.buf[:0], uint64(n))
	v.Null, v.Bytes = false, v.buf[8-size:]
}

// setBigUnscaled is SetUnscaled for a number of any size.
func (v *Value) setBigUnscaled(n *big.Int) {
	if n.IsInt64() {
		v.SetUnscaled(n.Int64())
		return
	}
	magnitude, flip := n, byte(0)
	if n.Sign() < 0 {
		magnitude, flip = new(big.Int).Not(n), 0xff
	}
	v.buf = magnitude.FillBytes(append(v.buf[:0], make([]byte, magnitude.BitLen()/8+1)...))
	for i := range v.buf {
		v.buf[i] ^= flip
	}
	v.Null, v.Bytes = false, v.buf
}

// unscaled returns the digits of a Decimal without the point.
func (v *Value) unscaled() *big.Int {
	n := new(big.Int).SetBytes(v.Bytes)
	if len(v.Bytes) > 0 && v.Bytes[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(v.Bytes))))
	}
	return n
}

// check refuses what the type's Avro form cannot carry to every consumer.
func (t Type) check(v *Value) error {
	switch t.Kind {
	case String:
		if !utf8.Valid(v.Bytes) {
			return errors.New(`the text is not valid UTF-8; correct it, or set the column to "bytes" under "types"`)
		}
	case Float:
		if float64(float32(v.Float)) != v.Float && !math.IsNaN(v.Float) {
			return t.rangeError()
		}
	case Decimal:
		if !fitsDigits(v, t.Precision) {
			return t.rangeError()
		}
	case Boolean, Int, Date, Time, Timestamp, TimestampTZ:
		if least, greatest := t.Kind.Range(); v.Int < least || v.Int > greatest {
			return t.rangeError()
		}
	}
	return nil
}

func (t Type) rangeError() error {
	const remedy = `under "types", give the column "string", "null_if" or "clamp: true"`
	switch t.Kind {
	case Date, Timestamp, TimestampTZ:
		return fmt.Errorf("the %s lies outside the years 1 to 9999; %s", t, remedy)
	case Time:
		return fmt.Errorf("the time is not before 24:00; %s", remedy)
	}
	return fmt.Errorf(`the value does not fit %s; give the column a wider type under "types"`, t)
}
