package postgres

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"strconv"

	"github.com/fulldelta/fulldelta/schemas"
)

const (
	maxPrecision = 1000 // of a schemas.Decimal
	int64Digits  = 18
	signNegative = 0x4000
	modifierBase = 4 // which the modifiers of numeric and text include
)

var (
	powersOfTen = [...]int64{1, 10, 100, 1000, 10_000}
	notNumbers  = map[uint16]string{0xC000: "NaN", 0xD000: "Infinity", 0xF000: "-Infinity"}
)

// numericDigits unpacks a declared precision and scale, which is 11 bits with a sign.
func numericDigits(modifier int) (precision, scale int) {
	packed := modifier - modifierBase
	return packed >> 16, (packed&0x7ff ^ 0x400) - 0x400
}

// numericType returns the least type that holds every value of a numeric. Avro
// allows neither a negative scale nor one above the precision.
func numericType(modifier int32) schemas.Type {
	if modifier < modifierBase {
		return schemas.Type{Kind: schemas.Number}
	}
	precision, scale := numericDigits(int(modifier))
	if scale < 0 {
		precision, scale = precision-scale, 0
	}
	if precision > maxPrecision {
		return schemas.Type{Kind: schemas.Number}
	}
	return schemas.Type{Kind: schemas.Decimal, Precision: max(precision, scale), Scale: scale}
}

// numeric is a value on the wire: groups of four decimal digits, the first of
// which counts 10000^weight.
type numeric struct {
	negative bool
	weight   int
	groups   []byte
}

// group returns the i'th group; those that were not sent are zero.
func (n numeric) group(i int) int64 {
	if i < 0 || 2*i >= len(n.groups) {
		return 0
	}
	return int64(binary.BigEndian.Uint16(n.groups[2*i:]))
}

// numericDecoder decodes one column, reusing its buffers.
type numericDecoder struct {
	schemas.Type
	buf       []byte
	sum, term big.Int
}

func (d *numericDecoder) decode(v *schemas.Value, wire []byte) error {
	if len(wire) < 8 || len(wire) != 8+2*int(binary.BigEndian.Uint16(wire)) {
		return errWire
	}
	sign := binary.BigEndian.Uint16(wire[4:])
	if sign&^signNegative != 0 {
		return fmt.Errorf(`%s does not fit %s; under "types", give the column "string" or "null_if"`, notNumbers[sign], d.Type)
	}
	n := numeric{sign == signNegative, int(int16(binary.BigEndian.Uint16(wire[2:]))), wire[8:]}
	if d.Kind == schemas.Number {
		d.buf = n.appendPlain(d.buf[:0])
		v.Bytes = d.buf
		return nil
	}
	// The unscaled number is the first whole groups and then part digits of the next.
	whole, part := n.weight+1+d.Scale/4, d.Scale%4
	last := n.group(whole)
	digits := 4*whole + part
	for first := n.group(0); first > 0 && first < 1000; first *= 10 {
		digits--
	}
	if len(n.groups) > 0 && (digits > d.Precision || len(n.groups)/2 > whole+1 || last%powersOfTen[4-part] != 0) {
		// The server does not enforce the declared type on a foreign table's values.
		return d.Parse(v, n.appendPlain(nil))
	}
	last /= powersOfTen[4-part]
	if digits > int64Digits && len(n.groups) > 0 {
		v.Bytes = d.wide(n, whole, powersOfTen[part], last)
		return nil
	}
	var sum int64
	for i := range whole {
		sum = sum*10_000 + n.group(i)
	}
	sum = sum*powersOfTen[part] + last
	if n.negative {
		sum = -sum
	}
	v.SetUnscaled(sum)
	return nil
}

// wide returns the two's complement of an unscaled number too long for an int64.
func (d *numericDecoder) wide(n numeric, whole int, lastUnit, last int64) []byte {
	push := func(unit, digits int64) {
		d.sum.Mul(&d.sum, d.term.SetInt64(unit))
		d.sum.Add(&d.sum, d.term.SetInt64(digits))
	}
	d.sum.SetInt64(0)
	for i := range whole {
		push(10_000, n.group(i))
	}
	var flip byte
	if n.negative { // -x is x-1 with every bit flipped
		last, flip = last-1, 0xff
	}
	push(lastUnit, last)
	d.buf = d.sum.FillBytes(append(d.buf[:0], make([]byte, d.sum.BitLen()/8+1)...))
	for i := range d.buf {
		d.buf[i] ^= flip
	}
	return d.buf
}

// appendPlain writes n to an empty dst, without an exponent or surplus zeros.
func (n numeric) appendPlain(dst []byte) []byte {
	if n.negative {
		dst = append(dst, '-')
	}
	first := min(0, n.weight)
	for first < n.weight && n.group(first) == 0 {
		first++
	}
	dst = strconv.AppendInt(dst, n.group(first), 10)
	for i := first + 1; i <= n.weight; i++ {
		dst = appendGroup(dst, n.group(i))
	}
	point := len(dst)
	dst = append(dst, '.')
	for i := n.weight + 1; 2*i < len(n.groups); i++ {
		dst = appendGroup(dst, n.group(i))
	}
	for len(dst) > point && dst[len(dst)-1] <= '0' { // the point sorts before the digits
		dst = dst[:len(dst)-1]
	}
	return dst
}

func appendGroup(dst []byte, group int64) []byte {
	high, low := byte(uint32(group)/100), byte(uint32(group)%100)
	return append(dst, '0'+high/10, '0'+high%10, '0'+low/10, '0'+low%10)
}
