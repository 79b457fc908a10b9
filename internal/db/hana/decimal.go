package hana

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/fulldelta/fulldelta/schemas"
)

// decimal is the driver's DECIMAL, which is always finite.
type decimal interface {
	Decompose(buf []byte) (form byte, negative bool, coefficient []byte, exponent int32)
}

// limits[p] is the least number with more than p digits.
var limits = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

func (c *column) setDecimal(v *schemas.Value, d decimal) error {
	_, negative, coefficient, exponent := d.Decompose(c.coefficient[:0])
	var small uint64
	for _, b := range coefficient {
		small = small<<8 | uint64(b)
	}
	isSmall := len(coefficient) <= 8
	if !c.spelt && c.Kind == schemas.Decimal && int(-exponent) == c.Scale && isSmall && small < limits[min(c.Precision, len(limits)-1)] {
		unscaled := int64(small) //nolint:gosec // it is below 1e18
		if negative {
			unscaled = -unscaled
		}
		v.SetUnscaled(unscaled)
		return nil
	}
	text := c.text[:0]
	if negative {
		text = append(text, '-')
	}
	start := len(text)
	if isSmall {
		text = strconv.AppendUint(text, small, 10)
	} else {
		text = c.wide.SetBytes(coefficient).Append(text, 10)
	}
	c.text = placePoint(text, start, int(exponent), c.Scale)
	return c.parser.Parse(v, c.text)
}

// placePoint multiplies the digits in text[start:] by 10^exponent. The result has
// scale decimals, or more if they are needed, so that equal numbers read alike.
func placePoint(text []byte, start, exponent, scale int) []byte {
	if text[start] == '0' {
		exponent = 0
	}
	decimals := max(-exponent, scale)
	text = appendZeros(text, exponent+decimals)
	for len(text)-start <= decimals {
		text = slices.Insert(text, start, '0')
	}
	point := len(text) - decimals
	text = text[:point+max(scale, len(bytes.TrimRight(text[point:], "0")))]
	if len(text) == point {
		return text
	}
	return slices.Insert(text, point, '.')
}
