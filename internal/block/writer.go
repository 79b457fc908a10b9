package block

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/fulldelta/fulldelta/schemas"
)

// Compressing a temporary file takes a tenth of a run. So after a block that does
// not shrink to a third, as padded and empty columns do, the next ones stay plain.
const (
	worthwhile = 3
	restBlocks = 31
)

// queueLength is how many blocks of Small are compressed at once.
const queueLength = 8

// Writer writes one stream, with one Write a block. Keys may come in any order,
// but ascending ones take less room.
type Writer struct {
	w     io.Writer
	codec Compression
	buf   *buffers // nil once closed
	queue []*pending
	key   []byte // the block's previous key
	uuids uuidFinder
	rest  int // how many blocks are to stay plain
	size  int64
	chain uint32
	err   error
}

// NewWriter starts a stream on w. It cannot be read back until Close succeeds.
func NewWriter(w io.Writer, c Compression) *Writer {
	return &Writer{w: w, codec: c, buf: newBuffers()}
}

// Add appends a copy of c. After an error, every call fails, Close too.
func (w *Writer) Add(c *schemas.Change) error {
	if w.err != nil {
		return w.err
	}
	if w.buf == nil {
		return fs.ErrClosed
	}
	size := len(c.Key) + len(c.Before) + len(c.After)
	if size > MaxRecord {
		w.err = fmt.Errorf("a row or change of %d bytes is over the limit of %d MiB; exclude its largest column", size, MaxRecord>>20)
		return w.err
	}
	if len(w.buf.raw)+size+recordOverhead > blockSize {
		w.err = w.flush()
		if w.err != nil {
			return w.err
		}
	}
	shared := SharedPrefix(w.key, c.Key)
	rest := c.Key[shared:]
	w.key = append(w.key[:shared], rest...)

	w.size += int64(size)
	if w.codec == Small && len(c.Key) >= uuidBytes && w.uuids.find(c) {
		w.buf.raw = appendWithoutUUID(w.buf.raw, shared, c, w.uuids.at)
		return nil
	}
	raw := appendLengths(w.buf.raw, 2*shared, len(rest), len(c.Before), len(c.After))
	w.buf.raw = append(append(append(raw, rest...), c.Before...), c.After...)
	return nil
}

func appendLengths(dst []byte, lengths ...int) []byte {
	for _, n := range lengths {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

// Size returns the bytes of all keys and images added so far.
func (w *Writer) Size() int64 { return w.size }

// Close writes the last block and the end mark. It does not close the io.Writer.
func (w *Writer) Close() error {
	if w.buf == nil {
		return w.err
	}
	if w.err == nil {
		w.err = w.flush()
	}
	for len(w.queue) > 0 {
		w.err = cmp.Or(w.err, w.writeOldest())
	}
	if w.err == nil {
		w.err = w.write(header{codec: endMark}, w.buf.stored[:headerSize])
	}
	w.buf.release()
	w.buf = nil
	return w.err
}

// pending is a block on its way to being compressed.
type pending struct {
	*buffers
	codec Compression
	done  sync.WaitGroup
	err   error
}

func (p *pending) compress() { p.stored, p.err = p.codec.compress(p.stored[:headerSize], p.raw) }

// flush ends a block. Zstandard is slow enough to be worth other cores.
func (w *Writer) flush() error {
	if len(w.buf.raw) == 0 {
		return nil
	}
	p, behind := &pending{buffers: w.buf, codec: w.codec}, 0
	if w.rest > 0 {
		p.codec, w.rest = plain, w.rest-1
	}
	if p.codec == Small && len(p.raw) <= blockSize {
		behind = queueLength
		p.done.Go(p.compress)
	} else {
		p.compress()
	}
	if p.codec == Fast && len(p.stored)*worthwhile > max(len(p.raw), blockSize) {
		w.rest = restBlocks
	}
	w.queue, w.buf, w.key, w.uuids.missed = append(w.queue, p), nil, w.key[:0], false
	var err error
	for err == nil && len(w.queue) > behind {
		err = w.writeOldest()
	}
	if w.buf == nil {
		w.buf = newBuffers()
	}
	return err
}

// writeOldest takes a block off the queue, and keeps its buffers for the next if none are at hand.
func (w *Writer) writeOldest() error {
	p := w.queue[0]
	w.queue = slices.Delete(w.queue, 0, 1)
	p.done.Wait()
	err := cmp.Or(w.err, p.err)
	if err == nil {
		payload := p.stored[headerSize:]
		err = w.write(header{codec: p.codec, stored: uint32(len(payload)), raw: uint32(len(p.raw)), sum: crc32.Checksum(payload, castagnoli)}, p.stored)
	}
	w.buf.release()
	w.buf, p.raw = p.buffers, p.raw[:0]
	return err
}

// write puts h into the room left for it at the start of block, and sends both.
func (w *Writer) write(h header, block []byte) error {
	w.chain = h.put(block, w.chain)
	_, err := w.w.Write(block)
	return err
}
