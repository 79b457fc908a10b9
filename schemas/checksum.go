package schemas

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// Checksum identifies a set of rows: the sum, modulo 2^128, of the XXH3-128
// hashes of their values. Being a sum, it follows a table change by change.
type Checksum struct{ hi, lo uint64 }

// Apply takes the change's Before out of the set and puts its After in.
func (c *Checksum) Apply(change Change) {
	var carry uint64
	if len(change.Before) > 0 {
		h := xxh3.Hash128(change.Before)
		c.lo, carry = bits.Sub64(c.lo, h.Lo, 0)
		c.hi -= h.Hi + carry
	}
	if len(change.After) > 0 {
		h := xxh3.Hash128(change.After)
		c.lo, carry = bits.Add64(c.lo, h.Lo, 0)
		c.hi += h.Hi + carry
	}
}

// String returns 32 hexadecimal digits.
func (c Checksum) String() string { return fmt.Sprintf("%016x%016x", c.hi, c.lo) }

// MarshalText returns the same as String.
func (c Checksum) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (c *Checksum) UnmarshalText(text []byte) error {
	b, err := hex.AppendDecode(nil, text)
	if err != nil || len(b) != 16 {
		return fmt.Errorf("checksum %.40q is not 32 hexadecimal digits", text)
	}
	c.hi, c.lo = binary.BigEndian.Uint64(b), binary.BigEndian.Uint64(b[8:])
	return nil
}
