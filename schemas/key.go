package schemas

import (
	"bytes"
	"encoding/binary"
)

// Key returns the sort key for a row's cells; only the key's cells are read.
// Keys order as their values do, column by column, and text by its bytes. No
// key of a table is a prefix of another.
func (c *Codec) Key(cells []Value) []byte {
	key := c.row.Key[:0]
	for _, i := range c.table.Key {
		key = appendKey(key, c.fields[i].Kind, &cells[i])
	}
	c.row.Key = key
	return key
}

func appendKey(dst []byte, k Kind, v *Value) []byte {
	const sign = 1 << 63
	switch k {
	case String, Bytes:
		rest := v.Bytes
		for i := bytes.IndexByte(rest, 0); i >= 0; i = bytes.IndexByte(rest, 0) {
			dst, rest = append(append(dst, rest[:i]...), 0, 0xff), rest[i+1:]
		}
		return append(append(dst, rest...), 0, 0)
	case UUID:
		return appendUUIDKey(dst, v.Bytes)
	case Float, Double:
		bits := doubleBits(v.Float)
		if bits&sign != 0 {
			return binary.BigEndian.AppendUint64(dst, ^bits)
		}
		return binary.BigEndian.AppendUint64(dst, bits|sign)
	case Decimal:
		size := len(v.Bytes)
		if size > 0 && v.Bytes[0] >= 0x80 {
			size = -size
		}
		return append(binary.BigEndian.AppendUint16(dst, uint16(0x8000+size)), v.Bytes...)
	case Number:
		return appendNumberKey(dst, v.Bytes)
	}
	return binary.BigEndian.AppendUint64(dst, uint64(v.Int)^sign)
}

// appendUUIDKey writes the 16 bytes. Only a foreign record has text of another length.
func appendUUIDKey(dst, text []byte) []byte {
	if len(text) != uuidLength {
		return append(dst, make([]byte, 16)...)
	}
	be := binary.BigEndian
	around := func(dash int) uint64 { return uint64(be.Uint32(text[dash-4:]))<<32 | uint64(be.Uint32(text[dash+1:])) }
	dst = be.AppendUint64(dst, fromHex(be.Uint64(text))<<32|fromHex(around(13)))
	return be.AppendUint64(dst, fromHex(around(23))<<32|fromHex(be.Uint64(text[28:])))
}

// fromHex is the reverse of hexDigits.
func fromHex(w uint64) uint64 {
	const ones = 0x0101010101010101
	w = (w&(15*ones) + 9*(w>>6&ones)) & (15 * ones)
	w = (w | w>>4) & 0x00ff00ff00ff00ff
	w = (w | w>>8) & 0x0000ffff0000ffff
	return (w | w>>16) & 0xffffffff
}

// appendNumberKey writes the count of digits before the point, the text and a
// zero, all inverted for a negative number.
func appendNumberKey(dst, text []byte) []byte {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	whole, _, _ := bytes.Cut(text, []byte("."))
	start := len(dst)
	dst = append(append(binary.BigEndian.AppendUint32(dst, 1<<31|uint32(len(whole))), text...), 0)
	for i := start; negative && i < len(dst); i++ {
		dst[i] = ^dst[i]
	}
	return dst
}

const uuidLength = 36
