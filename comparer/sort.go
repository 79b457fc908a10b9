package comparer

import (
	"bytes"
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/fulldelta/fulldelta/schemas"
)

const defaultMemory = 64 << 20

// Options limit what a sort may use.
type Options struct {
	// Memory bounds all buffers together, in bytes; 0 means 64 MiB. However
	// small it is, each stream may hold one row and one block to spill through,
	// and the merge three blocks. A block takes 129 KiB, or more for a larger row.
	Memory int64
	// TempDir takes the rows that do not fit; "" means the system's directory.
	TempDir string
}

// Sort reads all streams at once to their end, closes them whether or not it
// fails, and returns their rows in key order. Rows with equal keys keep the
// order of streams and their order within a stream. A Value may be empty.
//
// Closing the result frees the temporary files, as does the end of the process.
func Sort(ctx context.Context, streams []schemas.Stream[schemas.Row], o Options) (schemas.Stream[schemas.Row], error) {
	if o.Memory <= 0 {
		o.Memory = defaultMemory
	}
	sorters := make([]*sorter, len(streams))
	group, reading := errgroup.WithContext(ctx)
	for i, stream := range streams {
		share := o.Memory / int64(len(streams))
		sorters[i] = &sorter{share: share, chunk: newChunk(share), spiller: spiller{dir: o.TempDir}}
		group.Go(func() error { return sorters[i].read(reading, stream) })
	}
	var cursors []cursor
	err := group.Wait()
	if err == nil {
		cursors, err = fit(ctx, sorters, o)
	}
	if err != nil {
		for _, s := range sorters {
			closeAll(s.spills)
		}
		return nil, err
	}
	return &merge{cursors: cursors}, nil
}

// sorter turns one stream into sorted spills and a last, sorted chunk.
type sorter struct {
	share int64 // of the budget, for the chunk and the writer
	chunk *chunk
	spiller
	spilledKey []byte // the last one written
}

func (s *sorter) read(ctx context.Context, stream schemas.Stream[schemas.Row]) error {
	var p poller
	err := schemas.Each(ctx, stream, func(row schemas.Row) error {
		if err := s.take(ctx, &row); err != nil {
			return err
		}
		return p.poll(ctx, &row)
	})
	if err != nil {
		return err
	}
	// A stream may have stopped early because it was cancelled.
	if err := ctx.Err(); err != nil {
		return err
	}
	s.chunk.trim()
	s.chunk.sort()
	return s.seal()
}

// take puts a row into the chunk or, for as long as rows follow on from the open spill, straight into that.
func (s *sorter) take(ctx context.Context, row *schemas.Row) error {
	s.chunk.limit = min(s.chunk.limit, s.share-min(blockMemory(len(row.Key)+len(row.Value)), s.share/2))
	for {
		if s.chunk.rows == 0 && s.writer != nil && bytes.Compare(row.Key, s.spilledKey) >= 0 {
			s.chunk.makeRoom(0)
			s.spilledKey = append(s.spilledKey[:0], row.Key...)
			return s.add(row)
		}
		if s.chunk.add(row) {
			return nil
		}
		s.chunk.sort()
		if err := s.spillChunk(ctx); err != nil {
			return err
		}
	}
}

// spillChunk moves the sorted chunk to disk. One that follows on from the open
// spill extends it, so sorted input makes a single spill.
func (s *sorter) spillChunk(ctx context.Context) error {
	if s.chunk.rows == 0 {
		return nil
	}
	var row schemas.Row
	s.chunk.row(s.chunk.index[0].at, &row)
	if bytes.Compare(row.Key, s.spilledKey) < 0 {
		if err := s.seal(); err != nil {
			return err
		}
	}
	var p poller
	for i := range s.chunk.index {
		s.chunk.visit(s.chunk.index, i, &row)
		if err := cmp.Or(s.add(&row), p.poll(ctx, &row)); err != nil {
			return err
		}
	}
	s.spilledKey = append(s.spilledKey[:0], row.Key...)
	s.chunk.reset()
	return nil
}
