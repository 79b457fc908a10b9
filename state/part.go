package state

import (
	"bytes"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/fulldelta/fulldelta/internal/block"
	"github.com/fulldelta/fulldelta/schemas"
)

// partSize is the usual size of a part's keys and images, before compression.
const partSize = 8 << 20

// part is one immutable file of changes in key order. A snapshot's rows are inserts.
type part struct {
	Name  string `json:"name"`
	Size  int64  `json:"size"` // of the file
	Hash  string `json:"xxh3"` // of the file
	Raw   int64  `json:"raw"`  // of the keys and images
	Count int64  `json:"count"`
	First []byte `json:"first"`
	Last  []byte `json:"last"`
	Span  *span  `json:"span,omitempty"` // nil unless its draft tracked a column
}

// heading starts the file, so that one swapped for another yields no record at all.
func (p *part) heading() []byte { return []byte(p.Name + "\n") }

// hasLargeRecords reports whether reading the part takes buffers of megabytes.
func (p *part) hasLargeRecords() bool { return p.Raw > p.Count<<20 }

// digest measures the bytes of a part's file.
type digest struct {
	hash xxh3.Hasher
	size int64
}

func (d *digest) Write(b []byte) (int, error) {
	d.size += int64(len(b))
	return d.hash.Write(b)
}

func (d *digest) sum() string { return fmt.Sprintf("%016x", d.hash.Sum64()) }

// partWriter writes one part's file, and describes it.
type partWriter struct {
	part
	file   digest
	blocks *block.Writer
	gauge  *gauge
}

func newPartWriter(file io.Writer, name string, gauge *gauge) (*partWriter, error) {
	w := &partWriter{part: part{Name: name}, gauge: gauge}
	if gauge != nil {
		w.Span = gauge.span
	}
	file = io.MultiWriter(file, &w.file)
	if _, err := file.Write(w.heading()); err != nil {
		return nil, err
	}
	w.blocks = block.NewWriter(file, block.Small)
	return w, nil
}

func (w *partWriter) add(c *schemas.Change) error {
	if w.Count == 0 {
		w.First = bytes.Clone(c.Key)
	}
	w.Count++
	w.Last = append(w.Last[:0], c.Key...)
	if err := w.blocks.Add(c); err != nil {
		return err
	}
	w.Raw = w.blocks.Size()
	return w.gauge.see(c.After)
}

func (w *partWriter) close() (part, error) {
	err := w.blocks.Close()
	w.Size, w.Hash = w.file.size, w.file.sum()
	return w.part, err
}
