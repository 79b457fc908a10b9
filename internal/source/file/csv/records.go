package csv

import (
	"bytes"
	"io"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// records reads the rows below the header, as text.
type records struct {
	*splitter
	file *input

	headerLine int
	header     []string // a name for each cell up to the last named one; "" for none
	names      []string // those that are not ""
	places     []int    // of each name in header

	// A row has from least to most cells; those past the header's are empty.
	least, most int
	started     bool
}

func (s Source) readHeader(f *input) (*records, error) {
	found, err := s.findHeader(f)
	if err != nil {
		return nil, err
	}
	r := &records{file: f, headerLine: f.lineAt(found.offset)}
	r.splitter = newSplitter(io.MultiReader(bytes.NewReader(f.head[found.offset:]), f.rest), found.delimiter, r.headerLine)
	if _, err := r.next(); err != nil {
		return nil, err
	}
	if err := f.checkText(r.cells.data, r.headerLine); err != nil {
		return nil, err
	}
	cells := make([]string, r.cells.count())
	for i := range cells {
		cells[i] = string(r.cells.at(i))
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
		at[name], r.names, r.places, r.least = i, append(r.names, name), append(r.places, i), i+1
	}
	r.header = r.header[:r.least]
	return r, nil
}

// nextRow moves to the next row that is not blank, or reports false at the end of the file.
func (r *records) nextRow() (bool, error) {
	ok, err := r.next()
	for ok && r.firstFilled(0) < 0 {
		ok, err = r.next()
	}
	if ok {
		err = r.check()
	}
	if !ok || err != nil {
		return false, r.file.Explain(err)
	}
	return true, nil
}

// firstFilled returns the first cell from i on that holds more than padding, or -1.
func (r *records) firstFilled(i int) int {
	for ; i < r.cells.count(); i++ {
		if cell := r.cells.at(i); len(cell) > 0 && (isInk(cell[0]) || trim(string(cell)) != "") {
			return i
		}
	}
	return -1
}

func (r *records) check() error {
	if err := r.checkShape(); err != nil {
		return err
	}
	if len(r.names) < r.cells.count() {
		for i := r.firstFilled(0); i >= 0; i = r.firstFilled(i + 1) {
			if i >= len(r.header) || r.header[i] == "" {
				return badLine(r.start, "cell %d holds %.60q, but the header has no name for it; name the column, or quote the value that holds a %q", i+1, r.cells.at(i), r.delimiter)
			}
		}
	}
	return r.file.checkText(r.cells.data, r.start)
}

func (r *records) checkShape() error {
	// Every row may end in spare delimiters. If only some did, a stray one could
	// have shifted their cells.
	n := r.cells.count()
	if !r.started && n > r.most && r.firstFilled(r.most) < 0 {
		r.least, r.most = n, n
	}
	r.started = true
	switch {
	case n < len(r.header):
		return badLine(r.start, "too few cells: %d, where the header has %d; the file may be cut short, or this may be a note or total to remove", n, len(r.header))
	case n < r.least:
		return badLine(r.start, "too few cells: %d, where the rows above have %d; look there for a value that holds a %q and is not quoted", n, r.least, r.delimiter)
	case n > r.most:
		return badLine(r.start, "too many cells: %d, where %d are expected; quote each value that holds a %q", n, r.most, r.delimiter)
	}
	for i, name := range r.header {
		if !sameName(string(r.cells.at(i)), name) {
			return nil
		}
	}
	return badLine(r.start, "the header is repeated, as when files are joined; remove the line")
}
