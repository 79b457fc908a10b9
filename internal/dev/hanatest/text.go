package hanatest

import (
	"encoding/hex"
	"slices"
	"unicode/utf8"

	"github.com/SAP/go-hdb/driver/unicode/cesu8"
)

// PostgreSQL's text holds neither NUL nor invalid UTF-8, so such a byte is kept as this private character plus itself.
const escapedByte = 0x10fe00

// fromWire turns CESU-8, or unchecked bytes, into text that PostgreSQL takes.
func fromWire(b []byte, cesu bool) []byte {
	if utf8.Valid(b) && !slices.Contains(b, 0) {
		return b
	}
	text := make([]byte, 0, len(b))
	for len(b) > 0 {
		r, size := utf8.DecodeRune(b)
		if cesu && size == 1 && b[0] == 0xed {
			if pair, n := cesu8.DecodeRune(b); n == 6 && pair != utf8.RuneError {
				r, size = pair, n
			}
		}
		if size == 1 && (r == 0 || r == utf8.RuneError) {
			r = escapedByte + rune(b[0])
		}
		text, b = utf8.AppendRune(text, r), b[size:]
	}
	return text
}

// toWire undoes fromWire.
func toWire(text []byte, cesu bool) []byte {
	if !slices.ContainsFunc(text, func(c byte) bool { return c >= 0xf0 }) {
		return text
	}
	var b []byte
	var pair [6]byte
	for _, r := range string(text) {
		switch {
		case r&^0xff == escapedByte:
			b = append(b, byte(r))
		case cesu:
			b = append(b, pair[:cesu8.EncodeRune(pair[:], r)]...)
		default:
			b = utf8.AppendRune(b, r)
		}
	}
	return b
}

// storedBytes returns a string, binary or LOB in PostgreSQL's text format.
func (t dataType) storedBytes(b []byte) []byte {
	if t.isBinary() {
		return hex.AppendEncode([]byte(`\x`), b)
	}
	return fromWire(b, t.isCESU())
}

// wireBytes undoes storedBytes.
func (t dataType) wireBytes(value []byte) []byte {
	if t.isBinary() {
		b, _ := hex.AppendDecode(nil, value[2:]) // the session has bytea_output = hex
		return b
	}
	return toWire(value, t.isCESU())
}

// swapCase maps names between the two databases. HANA folds an unquoted name to upper case and PostgreSQL to lower,
// so with quoted names swapped, unquoted words pass as they are and no list of keywords is needed.
func swapCase(name string) string {
	b := []byte(name)
	for i, c := range b {
		if lower := c | 0x20; 'a' <= lower && lower <= 'z' {
			b[i] ^= 0x20
		}
	}
	return string(b)
}
