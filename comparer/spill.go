package comparer

import (
	"fmt"
	"io"

	"github.com/fulldelta/fulldelta/internal/block"
	"github.com/fulldelta/fulldelta/internal/scratch"
	"github.com/fulldelta/fulldelta/schemas"
)

// tempFile holds spills one after another, so that the number of open files
// does not grow with the table. It closes with its last user.
type tempFile struct {
	*scratch.File
	users int
}

func (f *tempFile) release() {
	f.users--
	if f.users == 0 {
		_ = f.Close() // nothing in it is needed any more
	}
}

// spill is a cursor over one block stream of sorted rows in a temporary file.
type spill struct {
	file       *tempFile // nil once closed
	start, end int64
	largest    int // the size of the largest row
	reader     *block.Reader
}

func (s *spill) memory() int64 { return blockMemory(s.largest) }

// blockMemory is what it takes to write or read rows of up to this size. One that
// outgrows a block is held both compressed and plain, with room to grow.
func blockMemory(size int) int64 { return max(block.Footprint, int64(size)*5/2) }

func (s *spill) next(into *schemas.Row) (bool, error) {
	if s.reader == nil {
		s.reader = block.NewReader(io.NewSectionReader(s.file, s.start, s.end-s.start))
	}
	c, err := s.reader.Next()
	if err != nil {
		return false, fmt.Errorf(`reading the sort's temporary file: %w; check its disk, or set another "temp_dir"`, err)
	}
	if c != nil {
		into.Key, into.Value = c.Key, c.After
	}
	return c != nil, nil
}

func (s *spill) close() {
	if s.reader != nil {
		s.reader.Close()
	}
	if s.file != nil {
		s.file.release()
	}
	*s = spill{}
}

// spiller writes spills to one file, which it creates for the first row.
type spiller struct {
	dir    string
	file   *tempFile
	spills []*spill
	writer *block.Writer // of the last spill, until it is sealed
}

// add appends row to the open spill, or starts one.
func (s *spiller) add(row *schemas.Row) error {
	if s.writer == nil {
		if err := s.open(); err != nil {
			return err
		}
	}
	last := s.spills[len(s.spills)-1]
	last.largest = max(last.largest, len(row.Key)+len(row.Value))
	return s.writer.Add(&schemas.Change{Key: row.Key, After: row.Value})
}

func (s *spiller) open() error {
	if s.file == nil {
		file, err := scratch.Create(s.dir)
		if err != nil {
			return err
		}
		s.file = &tempFile{File: file}
	}
	s.file.users++
	s.spills = append(s.spills, &spill{file: s.file, start: s.file.Size()})
	s.writer = block.NewWriter(s.file, block.Fast)
	return nil
}

// seal ends the open spill, if there is one, and so makes it readable.
func (s *spiller) seal() error {
	if s.writer == nil {
		return nil
	}
	err := s.writer.Close()
	s.writer, s.spills[len(s.spills)-1].end = nil, s.file.Size()
	return err
}

func closeAll(spills []*spill) {
	for _, s := range spills {
		s.close()
	}
}
