// Package block stores a stream of changes in compressed, checksummed blocks.
// It knows nothing of files, runs or what keys and values mean.
//
// A stream is any number of blocks, then an end mark, then nothing. A block is
// a header of 20 bytes and a payload. Numbers in the header are little-endian:
//
//	offset  size
//	0       3     "FDB"
//	3       1     codec: 0 the end mark, 1 an S2 block, 2 a Zstandard frame, 3 none
//	4       4     length of the payload; 0 in the end mark
//	8       4     length of the payload once decompressed; 0 in the end mark
//	12      4     CRC-32C of the payload
//	16      4     CRC-32C of bytes 0 to 15 of every header up to and with this one
//
// The last field chains the blocks, so none can be dropped, repeated or moved.
//
// A decompressed payload is one or more whole records. A record is four or five
// unsigned varints and three byte strings:
//
//	twice the number of leading bytes that the key shares with the block's
//	previous key, plus 1 if a UUID is left out
//	the lengths of the rest of the key, of Before and of After, as stored
//	if a UUID is left out, its offset
//	the rest of the key, Before, After
//
// The UUID is the key's last 16 bytes as 36 characters of lower-case text. It is
// left out of each image that is not empty, at the same offset.
package block

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/bits"
	"sync"
)

// MaxRecord is the most bytes that a change's key and images may have together.
const MaxRecord = 256 << 20

// Footprint is the size of the buffers of one open Reader or Writer, unless a
// single record is larger than a block. A Writer of Small has up to nine such.
const Footprint = blockSize + storedSize

// ErrDamaged is wrapped by every error about bytes that no Writer wrote.
var ErrDamaged = errors.New("damaged data")

const (
	magic          = "FDB"
	headerSize     = 20
	blockSize      = 64 << 10
	storedSize     = blockSize + 1<<10 // with a header, even if nothing compresses
	recordOverhead = 5 * binary.MaxVarintLen32
	maxRaw         = MaxRecord + recordOverhead
	maxStored      = maxRaw + maxRaw/128
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type header struct {
	codec            Compression
	stored, raw, sum uint32
}

// put writes the header to b and returns the chain's next value.
func (h header) put(b []byte, chain uint32) uint32 {
	copy(b, magic)
	b[3] = byte(h.codec)
	binary.LittleEndian.PutUint32(b[4:], h.stored)
	binary.LittleEndian.PutUint32(b[8:], h.raw)
	binary.LittleEndian.PutUint32(b[12:], h.sum)
	chain = crc32.Update(chain, castagnoli, b[:16])
	binary.LittleEndian.PutUint32(b[16:], chain)
	return chain
}

// parseHeader is the reverse of put.
func parseHeader(b []byte, chain uint32) (h header, next uint32, ok bool) {
	next = crc32.Update(chain, castagnoli, b[:16])
	h = header{
		codec:  Compression(b[3]),
		stored: binary.LittleEndian.Uint32(b[4:]),
		raw:    binary.LittleEndian.Uint32(b[8:]),
		sum:    binary.LittleEndian.Uint32(b[12:]),
	}
	return h, next, string(b[:3]) == magic && next == binary.LittleEndian.Uint32(b[16:])
}

// buffers holds one block in both forms.
type buffers struct{ raw, stored []byte }

var pool = sync.Pool{New: func() any {
	return &buffers{raw: make([]byte, 0, blockSize), stored: make([]byte, 0, storedSize)}
}}

func newBuffers() *buffers {
	b, _ := pool.Get().(*buffers)
	b.raw = b.raw[:0]
	return b
}

// release leaves buffers that grew for a huge record to the collector.
func (b *buffers) release() {
	if b != nil && cap(b.raw)+cap(b.stored) <= Footprint {
		pool.Put(b)
	}
}

// SharedPrefix returns how many leading bytes a and b have in common.
func SharedPrefix(a, b []byte) int {
	n, limit := 0, min(len(a), len(b))
	for ; n+8 <= limit; n += 8 {
		if x := binary.LittleEndian.Uint64(a[n:]) ^ binary.LittleEndian.Uint64(b[n:]); x != 0 {
			return n + bits.TrailingZeros64(x)/8
		}
	}
	for n < limit && a[n] == b[n] {
		n++
	}
	return n
}
