package csvfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// records reads the rows below the header, as text.
type records struct {
	file *file
	csv  *csv.Reader

	headerLine int
	header     []string // a name for each cell up to the last named one; "" for none
	names      []string // those that are not ""

	// A row has from least to most cells; those past the header's are empty.
	least, most int
	started     bool
}

// batch holds the named cells of some rows.
type batch struct {
	text  []byte
	ends  []int // cell i lies between ends[i] and ends[i+1]
	lines []int // where each row starts
	last  bool
	err   error // what follows the last batch
}

func (s Source) readHeader(f *file) (*records, error) {
	found, err := s.findHeader(f)
	if err != nil {
		return nil, err
	}
	r := &records{file: f, headerLine: f.lineAt(found.offset)}
	framed := newFramer(io.MultiReader(bytes.NewReader(f.head[found.offset:]), f.rest), found.delimiter, r.headerLine)
	r.csv = csv.NewReader(bufio.NewReaderSize(framed, bufferBytes))
	r.csv.Comma, r.csv.FieldsPerRecord, r.csv.ReuseRecord = rune(found.delimiter), -1, true
	cells, err := r.csv.Read()
	if err != nil {
		return nil, r.syntaxError(err)
	}
	if err := f.checkText([]byte(strings.Join(cells, ",")), r.headerLine); err != nil {
		return nil, err
	}
	r.header, r.most = s.spell(cells), len(cells)
	at := map[string]int{}
	for i, name := range r.header {
		if name == "" {
			continue
		}
		if first, twice := at[name]; twice {
			return nil, fault.Config("line %d: columns %d and %d of the header are both called %.60q; give one another name", r.headerLine, first+1, i+1, name)
		}
		at[name], r.names, r.least = i, append(r.names, name), i+1
	}
	r.header = r.header[:r.least]
	return r, nil
}

// fill replaces b's rows with the next ones.
func (r *records) fill(b *batch) {
	*b = batch{text: b.text[:0], ends: append(b.ends[:0], 0), lines: b.lines[:0]}
	for until := r.csv.InputOffset() + bufferBytes; r.csv.InputOffset() < until; {
		cells, err := r.csv.Read()
		if err == nil {
			err = r.add(b, cells)
		} else if errors.Is(err, io.EOF) {
			b.last, b.err = true, r.file.explain(nil)
			return
		}
		if err != nil {
			b.last, b.err = true, r.file.explain(r.syntaxError(err))
			return
		}
	}
}

func (r *records) add(b *batch, cells []string) error {
	if !slices.ContainsFunc(cells, filled) {
		return nil
	}
	line, _ := r.csv.FieldPos(0)
	line += r.headerLine - 1
	if err := r.checkShape(cells, line); err != nil {
		return err
	}
	start := len(b.text)
	for i, cell := range cells {
		if i < len(r.header) && r.header[i] != "" {
			// The space keeps the halves of a broken character apart.
			b.text = append(append(b.text, cell...), ' ')
			b.ends = append(b.ends, len(b.text))
		} else if filled(cell) {
			return badLine(line, "cell %d holds %.60q, but the header has no name for it; name the column, or quote the value that holds a %q", i+1, cell, r.csv.Comma)
		}
	}
	if err := r.file.checkText(b.text[start:], line); err != nil {
		return err
	}
	b.lines = append(b.lines, line)
	return nil
}

func (b *batch) cell(i int) []byte { return b.text[b.ends[i] : b.ends[i+1]-1] }

func filled(cell string) bool { return trim(cell) != "" }

func (r *records) checkShape(cells []string, line int) error {
	// Every row may end in spare delimiters. If only some did, a stray one could
	// have shifted their cells.
	if !r.started && len(cells) > r.most && !slices.ContainsFunc(cells[r.most:], filled) {
		r.least, r.most = len(cells), len(cells)
	}
	r.started = true
	switch n := len(cells); {
	case n < len(r.header):
		return badLine(line, "too few cells: %d, where the header has %d; the file may be cut short, or this may be a note or total to remove", n, len(r.header))
	case n < r.least:
		return badLine(line, "too few cells: %d, where the rows above have %d; look there for a value that holds a %q and is not quoted", n, r.least, r.csv.Comma)
	case n > r.most:
		return badLine(line, "too many cells: %d, where %d are expected; quote each value that holds a %q", n, r.most, r.csv.Comma)
	case slices.EqualFunc(cells[:len(r.header)], r.header, sameName):
		return badLine(line, "the header is repeated, as when files are joined; remove the line")
	}
	return nil
}

// syntaxError rewords an error of encoding/csv, and returns any other as it is.
func (r *records) syntaxError(err error) error {
	e, ok := errors.AsType[*csv.ParseError](err)
	if !ok {
		return err
	}
	start, line := e.StartLine+r.headerLine-1, e.Line+r.headerLine-1
	if errors.Is(err, csv.ErrBareQuote) {
		return badLine(line, `a cell holds a quote but does not start with one; put the whole cell in quotes and double those inside it`)
	}
	return badLine(start, "a quoted cell is not closed properly by line %d; the file may be cut short, or a quote inside the cell is not doubled", line)
}
