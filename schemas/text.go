package schemas

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
)

const (
	timePattern      = "15:04:05.999999"
	timestampPattern = "2006-01-02T15:04:05.999999"
)

func (k Kind) pattern() string {
	switch k {
	case Date:
		return time.DateOnly
	case Time:
		return timePattern
	case Timestamp:
		return timestampPattern
	}
	return timestampPattern + "Z07:00"
}

// Time returns a Date, Time, Timestamp or TimestampTZ in UTC. A Time falls on 1970-01-01.
func (t Type) Time(v *Value) time.Time {
	if t.Kind == Date {
		return time.Unix(v.Int*86_400, 0).UTC()
	}
	return time.UnixMicro(v.Int).UTC()
}

// Append appends the one text form of v, which is not NULL: ISO 8601 for dates
// and times, plain notation for decimals, \x and hexadecimal digits for bytes.
func (t Type) Append(dst []byte, v *Value) []byte {
	switch t.Kind {
	case Boolean:
		return strconv.AppendBool(dst, v.Int != 0)
	case Int, Long:
		return strconv.AppendInt(dst, v.Int, 10)
	case Float, Double:
		if math.IsInf(v.Float, 1) {
			return append(dst, "Infinity"...)
		} else if math.IsInf(v.Float, -1) {
			return append(dst, "-Infinity"...)
		}
		return strconv.AppendFloat(dst, v.Float, 'g', -1, t.Kind.floatBits())
	case Bytes:
		return hex.AppendEncode(append(dst, `\x`...), v.Bytes)
	case Decimal:
		return appendDecimal(dst, v, t.Scale)
	case Date, Time, Timestamp, TimestampTZ:
		return t.Time(v).AppendFormat(dst, t.Kind.pattern())
	}
	return append(dst, v.Bytes...)
}

func (k Kind) floatBits() int {
	if k == Float {
		return 32
	}
	return 64
}

// Parse sets v from the text that Append writes. Decimals may also have a sign,
// an exponent and surplus zeros. It never rounds a decimal or a time. A String
// shares its bytes with text.
func (t Type) Parse(v *Value, text []byte) (err error) {
	v.Null = false
	switch t.Kind {
	case String:
		v.Bytes = text
	case Boolean:
		var yes bool
		yes, err = strconv.ParseBool(string(text))
		v.Int = 0
		if yes {
			v.Int = 1
		}
	case Int, Long:
		v.Int, err = strconv.ParseInt(string(text), 10, 64)
	case Float, Double:
		v.Float, err = strconv.ParseFloat(string(text), t.Kind.floatBits())
	case Bytes:
		v.buf, err = hex.AppendDecode(v.buf[:0], bytes.TrimPrefix(text, []byte(`\x`)))
		v.Bytes = v.buf
	case Decimal, Number:
		return t.parseDecimal(v, text)
	case UUID:
		var id uuid.UUID
		id, err = uuid.ParseBytes(text)
		v.SetUUID(id)
	default:
		return t.parseTime(v, text)
	}
	if err != nil {
		return t.syntaxError(text)
	}
	return t.check(v)
}

// SetUUID makes v the UUID with these bytes.
func (v *Value) SetUUID(id [16]byte) {
	be := binary.BigEndian
	b, c := hexDigits(be.Uint32(id[4:])), hexDigits(be.Uint32(id[8:]))
	v.buf = slices.Grow(v.buf[:0], uuidLength)[:uuidLength]
	text := (*[uuidLength]byte)(v.buf)
	be.PutUint64(text[0:], hexDigits(be.Uint32(id[:])))
	be.PutUint32(text[9:], uint32(b>>32))
	be.PutUint32(text[14:], uint32(b))
	be.PutUint32(text[19:], uint32(c>>32))
	be.PutUint32(text[24:], uint32(c))
	be.PutUint64(text[28:], hexDigits(be.Uint32(id[12:])))
	text[8], text[13], text[18], text[23] = '-', '-', '-', '-'
	v.Null, v.Bytes = false, v.buf
}

// hexDigits returns n's eight digits as the bytes of a word. It spreads the
// nibbles, and adds '0' to each and 39 more to those above 9.
func hexDigits(n uint32) uint64 {
	const ones = 0x0101010101010101
	w := uint64(n)
	w = (w | w<<16) & 0x0000ffff0000ffff
	w = (w | w<<8) & 0x00ff00ff00ff00ff
	w = (w | w<<4) & (15 * ones)
	return w + '0'*ones + 39*((w+6*ones)>>4&ones)
}

func (t Type) parseTime(v *Value, text []byte) error {
	at, err := time.Parse(t.Kind.pattern(), string(text))
	if err != nil || finerThanMicros(text) {
		return t.syntaxError(text)
	}
	switch t.Kind {
	case Date:
		v.Int = at.Unix() / 86_400
	case Time:
		v.Int = at.AddDate(1970, 0, 0).UnixMicro()
	default:
		v.Int = at.UnixMicro()
	}
	return t.check(v)
}

// finerThanMicros looks at the text, since time.Parse drops digits after the ninth.
func finerThanMicros(text []byte) bool {
	point := bytes.IndexAny(text, ".,")
	for i := point + 1; point >= 0 && i < len(text) && text[i] >= '0' && text[i] <= '9'; i++ {
		if i > point+6 && text[i] != '0' {
			return true
		}
	}
	return false
}

func (t Type) syntaxError(text []byte) error {
	return fmt.Errorf("%.60q is not a valid %s", text, t)
}
