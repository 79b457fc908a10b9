package hanatest

import (
	"bytes"
	"fmt"
	"math/big"
	"math/bits"
	"slices"
)

const (
	decimalBias   = 6176 // of the exponent in IEEE 754 decimal128
	decimalDigits = 34
)

// coefficient reads the digits of a decimal as a 128-bit number.
func coefficient(text []byte) (high, low uint64, err error) {
	for _, c := range text {
		switch {
		case '0' <= c && c <= '9':
			over, product := bits.Mul64(low, 10)
			var carry uint64
			low, carry = bits.Add64(product, uint64(c-'0'), 0)
			high = high*10 + over + carry
		case c != '-' && c != '.':
			return 0, 0, fmt.Errorf("HANA has no decimal %s", text)
		}
	}
	return high, low, nil
}

// appendFixed relies on PostgreSQL printing every digit of the column's scale.
func appendFixed(b, text []byte, size int) ([]byte, error) {
	high, low, err := coefficient(text)
	if text[0] == '-' {
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		high = -high - borrow
	}
	return le.AppendUint64(le.AppendUint64(b, low), high)[:len(b)+size], err
}

// appendFloating keeps trailing zeros, as HANA does, and cuts what does not fit.
func appendFloating(b, text []byte) ([]byte, error) {
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	digits := bytes.TrimLeft(slices.Concat(whole, fraction), "-0")
	kept := min(len(digits), decimalDigits)
	high, low, err := coefficient(digits[:kept])
	high |= uint64(len(digits)-kept-len(fraction)+decimalBias) << 49
	if text[0] == '-' {
		high |= 1 << 63
	}
	return le.AppendUint64(le.AppendUint64(b, low), high), err
}

func fixedText(b []byte, scale int) []byte {
	slices.Reverse(b)
	n := new(big.Int).SetBytes(b)
	if b[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	return fmt.Appendf(n.Append(nil, 10), "e-%d", scale)
}

func floatingText(b []byte) (text []byte) {
	if b[15] >= 0x80 {
		text = []byte("-")
	}
	exponent := int(le.Uint16(b[14:])&0x7fff>>1) - decimalBias
	b[14], b[15] = b[14]&1, 0
	slices.Reverse(b)
	return fmt.Appendf(new(big.Int).SetBytes(b).Append(text, 10), "e%d", exponent)
}
