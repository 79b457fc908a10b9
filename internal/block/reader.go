package block

import (
	"encoding/binary"
	"io"
	"io/fs"

	"github.com/fulldelta/fulldelta/schemas"
)

// Reader reads one stream. It yields no record of a block that fails a check.
type Reader struct {
	blocks blockSource
	number int    // of the block
	rest   []byte // the block's unread records
	change schemas.Change
	images [2][]byte // Before and After, where a UUID was put back
	uuid   schemas.Value
	ended  bool
	err    error
}

// NewReader reads a stream that must be all of r.
func NewReader(r io.Reader) *Reader { return &Reader{blocks: &inTurn{splitter{r: r}, newBuffers()}} }

// NewReaderAhead is NewReader with goroutines that read r and decompress, until the end or Close.
func NewReaderAhead(r io.Reader) *Reader { return &Reader{blocks: startAhead(splitter{r: r})} }

// Next returns the next change, valid until the next Next or Close, or nil at the end.
// An error wraps ErrDamaged or is the io.Reader's own, and every later call repeats it.
func (r *Reader) Next() (*schemas.Change, error) {
	for len(r.rest) == 0 {
		if r.err != nil || r.ended {
			return nil, r.err
		}
		r.number++
		r.rest, r.ended, r.err = r.blocks.next()
		r.change.Key = r.change.Key[:0]
	}
	first, b := number(r.rest)
	before, b := number(b)
	beforeSize, b := number(b)
	afterSize, b := number(b)
	hasUUID, uuidAt := first&1 != 0, 0
	if hasUUID {
		uuidAt, b = number(b)
	}
	c, shared, after := &r.change, first>>1, before+beforeSize
	end := after + afterSize
	if b == nil || shared > len(c.Key) || end > len(b) {
		return r.badRecord()
	}
	c.Key, c.Before, c.After, r.rest = append(c.Key[:shared], b[:before]...), nil, nil, b[end:]
	if after > before {
		c.Before = b[before:after:after]
	}
	if end > after {
		c.After = b[after:end:end]
	}
	if hasUUID && !r.restoreUUID(uuidAt) {
		return r.badRecord()
	}
	return c, nil
}

// number takes a varint off b. The rest is nil if there is none, or it is too large for a record.
func number(b []byte) (n int, rest []byte) {
	if len(b) > 0 && b[0] < 0x80 {
		return int(b[0]), b[1:]
	}
	long, width := binary.Uvarint(b)
	if width <= 0 || long > 2*MaxRecord+1 {
		return 0, nil
	}
	return int(long), b[width:]
}

// Close gives the buffers back. It does not close the io.Reader.
func (r *Reader) Close() {
	if r.blocks != nil {
		r.blocks.close()
	}
	r.blocks, r.rest, r.err = nil, nil, fs.ErrClosed
}

func (r *Reader) badRecord() (*schemas.Change, error) {
	r.rest, r.err = nil, damaged(r.number, "holds a malformed record")
	return nil, r.err
}
