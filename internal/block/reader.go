package block

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"

	"github.com/fulldelta/fulldelta/schemas"
)

// Reader reads one stream. It yields no record of a block that fails a check.
type Reader struct {
	r      io.Reader
	buf    *buffers
	rest   []byte // the block's unread records
	change schemas.Change
	images [2][]byte // Before and After, where a UUID was put back
	uuid   schemas.Value
	chain  uint32
	blocks int
	ended  bool
	err    error
}

// NewReader reads a stream that must be all of r.
func NewReader(r io.Reader) *Reader { return &Reader{r: r, buf: newBuffers()} }

// Next returns the next change, valid until the next Next or Close, or nil at the end.
// An error wraps ErrDamaged or is the io.Reader's own, and every later call repeats it.
func (r *Reader) Next() (*schemas.Change, error) {
	for len(r.rest) == 0 {
		if r.err != nil || r.ended {
			return nil, r.err
		}
		r.err = r.readBlock()
	}
	b := r.rest
	var numbers [5]int
	for i := 0; i < 4+numbers[0]&1; i++ {
		n, width := binary.Uvarint(b)
		if width <= 0 || n > 2*MaxRecord+1 {
			return r.badRecord()
		}
		numbers[i], b = int(n), b[width:]
	}
	c, shared, before := &r.change, numbers[0]>>1, numbers[1]
	after := before + numbers[2]
	end := after + numbers[3]
	if shared > len(c.Key) || end > len(b) {
		return r.badRecord()
	}
	c.Key, c.Before, c.After, r.rest = append(c.Key[:shared], b[:before]...), nil, nil, b[end:]
	if after > before {
		c.Before = b[before:after:after]
	}
	if end > after {
		c.After = b[after:end:end]
	}
	if numbers[0]&1 != 0 && !r.restoreUUID(numbers[4]) {
		return r.badRecord()
	}
	return c, nil
}

// Close gives the buffers back. It does not close the io.Reader.
func (r *Reader) Close() {
	r.buf.release()
	r.buf, r.rest, r.err = nil, nil, fs.ErrClosed
}

// readBlock reads the next block, or the end mark.
func (r *Reader) readBlock() error {
	r.blocks++
	head := r.buf.stored[:headerSize]
	if err := r.need(head); err != nil {
		return err
	}
	h, chain, ok := parseHeader(head, r.chain)
	if !ok {
		return r.damaged("has a wrong header or is out of place")
	}
	r.chain = chain
	if h == (header{codec: endMark}) {
		return r.end()
	}
	if h.stored > maxStored || h.raw > maxRaw {
		return r.damaged("has an impossible length")
	}
	stored := slices.Grow(r.buf.stored[:0], int(h.stored))[:h.stored]
	r.buf.stored = stored
	if err := r.need(stored); err != nil {
		return err
	}
	if crc32.Checksum(stored, castagnoli) != h.sum {
		return r.damaged("fails its checksum")
	}
	r.buf.raw = slices.Grow(r.buf.raw[:0], int(h.raw))
	raw, err := h.codec.decompress(r.buf.raw, stored)
	if err != nil {
		return r.damaged("cannot be decompressed: " + err.Error())
	}
	if len(raw) != int(h.raw) {
		return r.damaged("has a wrong length")
	}
	r.rest, r.change.Key = raw, r.change.Key[:0]
	return nil
}

// end checks that nothing follows the end mark.
func (r *Reader) end() error {
	more, err := r.fill(r.buf.stored[:1])
	if more {
		return r.damaged("is the end mark, but more bytes follow")
	}
	r.ended = err == nil
	return err
}

func (r *Reader) need(b []byte) error {
	full, err := r.fill(b)
	if err == nil && !full {
		return r.damaged("is cut short or missing")
	}
	return err
}

// fill differs from io.ReadFull in telling a short stream, which is damage, from
// the io.ErrUnexpectedEOF of a broken download, which is not.
func (r *Reader) fill(b []byte) (full bool, err error) {
	for len(b) > 0 && err == nil {
		var n int
		n, err = r.r.Read(b)
		b = b[n:]
	}
	if err == io.EOF { // a wrapped EOF is a lost connection
		err = nil
	}
	return len(b) == 0, err
}

func (r *Reader) badRecord() (*schemas.Change, error) {
	r.rest, r.err = nil, r.damaged("holds a malformed record")
	return nil, r.err
}

func (r *Reader) damaged(how string) error {
	return fmt.Errorf("%w: block %d %s", ErrDamaged, r.blocks, how)
}
