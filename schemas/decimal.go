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
		if ok = true; point {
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
		v.SetBigUnscaled(n)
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

// appendDecimal writes a Decimal with all the digits of its scale.
func appendDecimal(dst []byte, v *Value, scale int) []byte {
	var space [48]byte
	var text []byte
	if len(v.Bytes) > 0 && len(v.Bytes) <= 8 {
		n := int64(int8(v.Bytes[0]))
		for _, b := range v.Bytes[1:] {
			n = n<<8 | int64(b)
		}
		text = strconv.AppendInt(space[:0], n, 10)
	} else {
		text = v.Unscaled().Append(space[:0], 10)
	}
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	return decimal{negative, digits, -scale}.appendPlain(dst)
}
