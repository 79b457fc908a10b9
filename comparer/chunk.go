package comparer

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/fulldelta/fulldelta/schemas"
)

const (
	firstPage = 1 << 10
	lookAhead = 64 // rows
	cacheLine = 64
	maxPage   = 1 << 20
	maxHeader = 2 * binary.MaxVarintLen32
)

// place locates a row in a chunk: its page in the high half and its offset in
// the low one. A later row has a greater place.
type place uint64

// chunk holds as many rows as fit its limit, and at least one. A row lies in
// one page: the lengths of key and value as varints, the key, the value.
type chunk struct {
	limit    int64 // for pages, spare and index together
	pageSize int
	pages    [][]byte
	spare    [][]byte // empty pages of pageSize
	paged    int64    // the capacity of pages and spare
	index    []entry  // set by sort
	rows     int
	lastKey  []byte
	unsorted bool
	touched  byte // keeps the reads of visit from being optimised away
}

// newChunk picks pages of a power of two, which the allocator does not round up.
func newChunk(limit int64) *chunk {
	return &chunk{limit: limit, pageSize: 1 << bits.Len64(uint64(min(limit/32, maxPage)/2))}
}

// add copies row in, or reports that the chunk is full.
func (c *chunk) add(row *schemas.Row) bool {
	size := maxHeader + len(row.Key) + len(row.Value)
	last := len(c.pages) - 1
	if last < 0 || cap(c.pages[last])-len(c.pages[last]) < size {
		if !c.addPage(size) {
			return false
		}
		last++
	} else if !c.makeRoom(0) {
		return false
	}
	c.unsorted = c.unsorted || bytes.Compare(row.Key, c.lastKey) < 0
	page := binary.AppendUvarint(c.pages[last], uint64(len(row.Key)))
	page = append(binary.AppendUvarint(page, uint64(len(row.Value))), row.Key...)
	c.lastKey = page[len(page)-len(row.Key):]
	c.pages[last] = append(page, row.Value...)
	c.rows++
	return true
}

// addPage makes pages that double in size, so that a small table takes little.
func (c *chunk) addPage(size int) bool {
	if size <= c.pageSize && c.makeRoom(0) && len(c.spare) > 0 {
		c.pages = append(c.pages, c.takeSpare())
		return true
	}
	size = max(size, int(min(max(c.paged, firstPage), int64(c.pageSize))))
	if !c.makeRoom(size) && c.rows > 0 {
		return false
	}
	c.pages = append(c.pages, make([]byte, 0, size))
	c.paged += int64(size)
	return true
}

// makeRoom gives up spare pages until one more row and extra bytes fit the limit.
func (c *chunk) makeRoom(extra int) bool {
	for c.paged+int64(extra)+entrySize*int64(max(c.rows+1, cap(c.index))) > c.limit {
		if len(c.spare) == 0 {
			return false
		}
		c.paged -= int64(cap(c.takeSpare()))
	}
	return true
}

func (c *chunk) takeSpare() []byte {
	last := len(c.spare) - 1
	page := c.spare[last]
	c.spare[last], c.spare = nil, c.spare[:last]
	return page
}

// reset empties the chunk and keeps what the next rows are likely to need.
func (c *chunk) reset() {
	for _, page := range c.pages {
		if cap(page) == c.pageSize {
			c.spare = append(c.spare, page[:0])
		} else {
			c.paged -= int64(cap(page))
		}
	}
	clear(c.pages)
	if cap(c.index) > 2*c.rows {
		c.index = nil
	}
	c.pages, c.index, c.rows, c.lastKey, c.unsorted = c.pages[:0], c.index[:0], 0, nil, false
}

// trim gives up the spare pages, once no more rows will come.
func (c *chunk) trim() {
	c.paged -= int64(len(c.spare) * c.pageSize)
	c.spare = nil
}

func (c *chunk) memory() int64 { return c.paged + entrySize*int64(cap(c.index)) }

// row sets into, and returns how many bytes of its page the row takes.
func (c *chunk) row(at place, into *schemas.Row) (size int) {
	b := c.pages[at>>32][uint32(at):]
	keyLen, n := binary.Uvarint(b)
	valueLen, m := binary.Uvarint(b[n:])
	value := n + m + int(keyLen)
	size = value + int(valueLen)
	into.Key, into.Value = b[n+m:value:value], b[value:size:size]
	return size
}

// visit sets into to the row of entries[i], in a loop over entries. It touches the next
// rows in a tight loop, so that the processor waits for their cache misses together.
func (c *chunk) visit(entries []entry, i int, into *schemas.Row) {
	if i%lookAhead == 0 {
		var sum byte
		for _, e := range entries[i:min(i+lookAhead, len(entries))] {
			b := c.pages[e.at>>32][uint32(e.at):]
			sum += b[0] + b[min(cacheLine, len(b)-1)] + b[min(2*cacheLine, len(b)-1)]
		}
		c.touched = sum
	}
	c.row(entries[i].at, into)
}

// chunkCursor reads a sorted chunk.
type chunkCursor struct {
	chunk *chunk
	read  int
}

func (c *chunk) cursor() *chunkCursor { return &chunkCursor{chunk: c} }

func (c *chunkCursor) next(into *schemas.Row) (bool, error) {
	if c.read == len(c.chunk.index) {
		return false, nil
	}
	c.chunk.visit(c.chunk.index, c.read, into)
	c.read++
	return true, nil
}

func (c *chunkCursor) close() { c.chunk = nil }
