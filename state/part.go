package state

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/zeebo/xxh3"

	"github.com/fulldelta/fulldelta/internal/block"
	"github.com/fulldelta/fulldelta/internal/stream"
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
}

// heading starts the file, so that one swapped for another yields no record at all.
func (p *part) heading() []byte { return []byte(p.Name + "\n") }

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

// write stores first and what follows it, up to limit bytes, and describes it in p.
func (p *part) write(ctx context.Context, w io.Writer, first *schemas.Change, next stream.NextFunc, limit int64) error {
	var file digest
	w = io.MultiWriter(w, &file)
	if _, err := w.Write(p.heading()); err != nil {
		return err
	}
	blocks := block.NewWriter(w, block.Small)
	p.First = bytes.Clone(first.Key)
	var err error
	for c := first; c != nil; c, err = next(ctx) {
		p.Count++
		p.Last = append(p.Last[:0], c.Key...)
		if err = blocks.Add(c); err != nil || blocks.Size() >= limit {
			break
		}
	}
	p.Raw = blocks.Size()
	if closeErr := blocks.Close(); err == nil {
		err = closeErr
	}
	p.Size, p.Hash = file.size, file.sum()
	return err
}

// partReader reads a list of parts, one open at a time, and checks each against
// its description before it goes on to the next.
type partReader struct {
	history   *History
	parts     []part // the first is the open one
	overtaken func(now view) bool

	file   io.ReadCloser
	blocks *block.Reader // nil between parts
	digest digest
	count  int64
}

func (r *partReader) next(ctx context.Context) (*schemas.Change, error) {
	for len(r.parts) > 0 {
		p := &r.parts[0]
		if r.blocks == nil {
			if err := r.open(ctx, p); err != nil {
				return nil, err
			}
		}
		c, err := r.blocks.Next()
		if err != nil {
			return nil, r.failed(p, err)
		}
		if !r.agrees(p, c) {
			return nil, damaged(r.history.prefix+p.Name, "is not what its manifest describes")
		}
		if c != nil {
			return c, nil
		}
		r.close()
		r.parts = r.parts[1:]
	}
	return nil, nil
}

// agrees checks the next record, or the end of the file, against p.
func (r *partReader) agrees(p *part, c *schemas.Change) bool {
	if c == nil {
		return r.count == p.Count && r.digest.size == p.Size && r.digest.sum() == p.Hash
	}
	r.count++
	return r.count <= p.Count &&
		(r.count > 1 || bytes.Equal(c.Key, p.First)) &&
		(r.count < p.Count || bytes.Equal(c.Key, p.Last))
}

func (r *partReader) open(ctx context.Context, p *part) error {
	file, err := r.history.store.Get(ctx, r.history.prefix+p.Name)
	if errors.Is(err, fs.ErrNotExist) {
		return r.history.missing(ctx, p.Name, r.overtaken)
	}
	if err != nil {
		return r.failed(p, err)
	}
	r.digest, r.count = digest{}, 0
	content := io.TeeReader(file, &r.digest)
	r.file, r.blocks = file, block.NewReader(content)
	want := p.heading()
	got, err := io.ReadAll(io.LimitReader(content, int64(len(want))))
	if err != nil {
		return r.failed(p, err)
	}
	if !bytes.Equal(got, want) {
		return damaged(r.history.prefix+p.Name, "does not start with its own name")
	}
	return nil
}

func (r *partReader) failed(p *part, err error) error {
	if errors.Is(err, block.ErrDamaged) {
		return damaged(r.history.prefix+p.Name, "holds %v", err)
	}
	return fmt.Errorf("reading state: %w", err)
}

func (r *partReader) close() {
	if r.blocks != nil {
		r.blocks.Close()
		_ = r.file.Close() // what was read has been checked
		r.file, r.blocks = nil, nil
	}
}
