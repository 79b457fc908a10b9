package schemas

import (
	"bytes"
	"fmt"
	"math/big"
	"strconv"
)

// maxExponent bounds the text that a few input bytes can expand to. It is the
// most digits that PostgreSQL keeps before the point.
const maxExponent = 131_072

// decimal is digits × 10^exponent, with no zero at either end of digits.
type decimal struct {
	negative bool
	digits   []byte
	exponent int
}

func scanDecimal(digits, text []byte) (d decimal, ok bool) {
	if i := bytes.IndexAny(text, "eE"); i >= 0 {
		e, err := strconv.Atoi(string(text[i+1:]))
		if err != nil || e > maxExponent || e < -maxExponent {
			return d, false
		}
		d.exponent, text = e, text[:i]
	}
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		d.negative, text = text[0] == '-', text[1:]
	}
	point := false
	for _, c := range text {
		switch {
		case c == '.' && !point:
			point = true
			continue
		case c < '0' || c > '9':
			return d, false
		case c != '0' || len(digits) > 0:
			digits = append(digits, c)
		}
		ok = true
		if point {
			d.exponent--
		}
	}
	for len(digits) > 0 && digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
		d.exponent++
	}
	if len(digits) == 0 {
		return decimal{}, ok
	}
	d.digits = digits
	return d, ok
}

func (t Type) parseDecimal(v *Value, text []byte) error {
	var space [48]byte
	d, ok := scanDecimal(space[:0], text)
	if !ok {
		return fmt.Errorf(`%w; to carry it as it is, set the column to "string" under "types"`, t.syntaxError(text))
	}
	if t.Kind == Number {
		v.buf = d.appendPlain(v.buf[:0])
		v.Bytes = v.buf
		return nil
	}
	zeros := d.exponent + t.Scale
	if len(d.digits) > 0 && (zeros < 0 || len(d.digits)+zeros > t.Precision) {
		return fmt.Errorf(`%.60s does not fit %s; give the column a wider type under "types"`, text, t)
	}
	digits := appendZeros(d.digits, zeros)
	if len(digits) > 18 {
		n, _ := new(big.Int).SetString(string(digits), 10)
		if d.negative {
			n.Neg(n)
		}
		v.setBigUnscaled(n)
		return nil
	}
	var n int64
	for _, c := range digits {
		n = n*10 + int64(c-'0')
	}
	if d.negative {
		n = -n
	}
	v.SetUnscaled(n)
	return nil
}

func (d decimal) appendPlain(dst []byte) []byte {
	if d.negative {
		dst = append(dst, '-')
	}
	whole := len(d.digits) + d.exponent
	switch {
	case len(d.digits) == 0:
		return append(dst, '0')
	case d.exponent >= 0:
		return appendZeros(append(dst, d.digits...), d.exponent)
	case whole > 0:
		return append(append(append(dst, d.digits[:whole]...), '.'), d.digits[whole:]...)
	}
	return append(appendZeros(append(dst, "0."...), -whole), d.digits...)
}

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}

// smallUnscaled reads one to eight bytes of two's complement.
func smallUnscaled(b []byte) int64 {
	n := int64(int8(b[0]))
	for _, c := range b[1:] {
		n = n<<8 | int64(c)
	}
	return n
}

// fitsDigits reports whether a Decimal has no more digits than precision.
func fitsDigits(v *Value, precision int) bool {
	size := len(v.Bytes)
	switch {
	case size == 0 || (8*size-1)*302 <= precision*1000: // a bit is under 0.302 digits
		return true
	case size <= 8: // so precision is at most 19, and the limit fits 64 bits
		n, limit := smallUnscaled(v.Bytes), uint64(1)
		for range precision {
			limit *= 10
		}
		return uint64(max(n, -n)) < limit
	}
	n := v.unscaled()
	return len(n.Abs(n).String()) <= precision
}

// sameNumber reports whether two texts are equal as decimals or, if they are
// none, as text.
func sameNumber(a, b []byte) bool {
	var left, right [48]byte
	x, okX := scanDecimal(left[:0], a)
	y, okY := scanDecimal(right[:0], b)
	if !okX || !okY {
		return bytes.Equal(a, b)
	}
	return x.negative == y.negative && x.exponent == y.exponent && bytes.Equal(x.digits, y.digits)
}

// appendDecimal writes a Decimal with all the digits of its scale.
func appendDecimal(dst []byte, v *Value, scale int) []byte {
	var space [48]byte
	var text []byte
	if len(v.Bytes) > 0 && len(v.Bytes) <= 8 {
		text = strconv.AppendInt(space[:0], smallUnscaled(v.Bytes), 10)
	} else {
		text = v.unscaled().Append(space[:0], 10)
	}
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	return decimal{negative, digits, -scale}.appendPlain(dst)
}
