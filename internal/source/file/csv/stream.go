package csv

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/cell"
	"github.com/fulldelta/fulldelta/internal/source/file"
	"github.com/fulldelta/fulldelta/schemas"
)

// reading is what a file's streams share. They take turns to split a batch of
// rows, and then type their batches at the same time.
type reading struct {
	view    context.Context // ends with Open's context, or on Close
	source  Source
	records *records

	splitting sync.Mutex
	typing    sync.WaitGroup // the batches that have been split and not yet typed

	// Of the last row that has been split.
	totalIn   string // as SkipRows.TotalIn gives it
	totalLine int

	mu      sync.Mutex
	ended   bool
	err     error // of the lowest line, so that it does not depend on timing
	errLine int
}

func (r *reading) end(line int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
	if err != nil && (r.err == nil || line < r.errLine) {
		r.err, r.errLine = err, line
	}
}

func (r *reading) outcome() (ended bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.ended, r.err
}

// finish returns the outcome of a reading that has ended, once all its batches are typed.
func (r *reading) finish() error {
	r.typing.Wait()
	_, err := r.outcome()
	err = cmp.Or(r.view.Err(), err)
	if err == nil && r.totalIn != "" {
		r.source.Past.Warn(file.KeptTotal, r.source.File.Path, "line", r.totalLine, "column", r.totalIn)
	}
	return err
}

// stream yields a share of the rows.
type stream struct {
	*reading
	fields []field
	codec  *schemas.Codec
	values []schemas.Value

	cells pieces // of a batch, as many for each row as the header has
	lines []int  // where each of its rows starts
	rows  pieces // their keys and values
	read  int    // of rows
}

// field is where a column of the table comes from.
type field struct {
	column int // of the table
	from   int // an index into records.header
	inKey  bool
	parser *cell.Parser
}

func (r *reading) streams(n int, layout *source.Layout, decimalSeparator string) (streams []schemas.Stream[schemas.Row], err error) {
	var fields []field
	options := cell.Options{DecimalSeparator: decimalSeparator, Marks: new(cell.Marks)}
	for i, f := range layout.Fields {
		column := layout.Table.Columns[i]
		parser, err := cell.NewParser(column.Type, *cmp.Or(f.Spelling, &source.Spelling{}), options)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", column.Name, err)
		} else if f.From >= 0 {
			fields = append(fields, field{i, r.records.places[f.From], layout.Table.IsKey(i), parser})
		}
	}
	for range n {
		s := &stream{reading: r, codec: schemas.NewCodec(layout.Table), values: layout.Blank()}
		for _, f := range fields {
			s.fields = append(s.fields, field{f.column, f.from, f.inKey, f.parser.Twin()})
		}
		streams = append(streams, s)
	}
	return streams, nil
}

func (s *stream) Next(ctx context.Context) (schemas.Row, bool, error) {
	for s.read >= s.rows.count() {
		if err := cmp.Or(ctx.Err(), s.view.Err()); err != nil {
			return schemas.Row{}, false, err
		}
		if !s.split() {
			return schemas.Row{}, false, s.finish()
		}
		s.encode()
		s.typing.Done()
	}
	s.read += 2
	return schemas.Row{Key: s.rows.at(s.read - 2), Value: s.rows.at(s.read - 1)}, true, nil
}

// Place returns the line on which the last row that was yielded starts.
func (s *stream) Place() string {
	if s.read == 0 {
		return ""
	}
	return fmt.Sprintf("line %d", s.lines[s.read/2-1])
}

// split takes the next batch, or reports that the reading has ended.
func (s *stream) split() bool {
	s.splitting.Lock()
	defer s.splitting.Unlock()
	if ended, _ := s.outcome(); ended {
		return false
	}
	s.typing.Add(1)
	s.cells.reset()
	r := s.records
	for s.lines = s.lines[:0]; len(s.cells.data) < bufferBytes; s.lines = append(s.lines, r.start) {
		if ok, err := r.nextRow(); !ok {
			s.end(r.start, err)
			break
		}
		ends := r.cells.ends[1 : len(r.header)+1]
		for _, end := range ends {
			s.cells.ends = append(s.cells.ends, len(s.cells.data)+end)
		}
		s.cells.data = append(s.cells.data, r.cells.data[:ends[len(ends)-1]]...)
	}
	s.noteTotal()
	return true
}

// noteTotal looks at the batch's last row, which may be the file's.
func (s *stream) noteTotal() {
	if len(s.lines) == 0 {
		return
	}
	r, last := s.records, len(s.lines)-1
	cells := make([][]byte, len(r.places))
	for i, place := range r.places {
		cells[i] = s.cells.at(last*len(r.header) + place)
	}
	s.totalIn, s.totalLine = s.source.SkipRows.TotalIn(r.names, cells), s.lines[last]
}

func (s *stream) encode() {
	s.rows.reset()
	s.read = 0
	for i, line := range s.lines {
		if err := s.encodeRow(i*len(s.records.header), line); err != nil {
			s.end(line, s.records.file.Explain(err))
			return
		}
	}
}

func (s *stream) encodeRow(firstCell, line int) error {
	for i := range s.fields {
		f := &s.fields[i]
		if err := f.parser.Parse(&s.values[f.column], s.cells.at(firstCell+f.from)); err != nil {
			hint := ""
			if f.inKey || line == s.records.firstLine {
				hint = `; list a row of units or totals in "skip_rows"`
			}
			return fault.Refused("line %d, column %q: %w%s", line, s.records.header[f.from], err, hint)
		}
	}
	row, err := s.codec.Encode(s.values)
	if err != nil {
		return badLine(line, "%w", err)
	}
	s.rows.add(row.Key)
	s.rows.add(row.Value)
	return nil
}

// Close leaves the file to the scan, since other streams may still need it.
func (s *stream) Close() error { return nil }
