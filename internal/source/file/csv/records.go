package csv

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source/file"
)

// records reads the rows below the header, as text.
type records struct {
	*splitter
	style style
	file  *input

	headerLine int      // 0 if the file has none
	header     []string // a name for each cell up to the last named one; "" for none
	names      []string // those that are not ""
	places     []int    // of each name in header

	skips      []skip
	dropsRules func() (bool, error) // those that could be rows

	// A row has from least to most cells; those past the header's are empty.
	least, most int
	firstLine   int  // of the first row; 0 before it
	coded       bool // the first row's first cell has a digit
	afterBlank  int  // the line that follows the last blank row

	spare pieces
}

func (s Source) readHeader(ctx context.Context, f *input) (*records, error) {
	s.Past = cmp.Or(s.Past, new(Past))
	find := s.findHeader
	if len(s.Header) > 0 {
		find = s.firstRow
	}
	found, err := find(f)
	if err != nil {
		return nil, err
	}
	r := &records{file: f, style: style{trimmed: s.Trim != nil && *s.Trim}}
	r.splitter = newSplitter(io.MultiReader(bytes.NewReader(f.head[found.offset:]), f.rest), found.delimiter, f.lineAt(found.offset))
	r.afterCR = bytes.HasSuffix(f.head[:found.offset], []byte("\r"))
	if len(s.Header) > 0 {
		err = r.setHeader(file.Spell(s.Header, s.Key, s.Known))
	} else {
		err = s.takeHeader(ctx, r, found)
	}
	if err != nil {
		return nil, err
	}
	r.dropsRules = func() (bool, error) {
		drops, err := s.Past.drops(ctx, droppedRules, func(h held) bool { return h.rule })
		if err == nil && !drops {
			s.Past.Warn(keptRule, s.File.Path)
		}
		return drops, err
	}
	r.loose = r.style.trimmed
	if r.style.spaced {
		r.dropSpaces()
	}
	if l := r.style.list; l != nil && l.printed {
		r.ignoreQuotes()
	}
	r.skips, err = skipsOf(s.SkipRows, r.header)
	return r, err
}

// takeHeader reads the file's own header, at which r stands.
func (s Source) takeHeader(ctx context.Context, r *records, found candidate) (err error) {
	r.headerLine, r.loose = r.line, true
	if _, err := r.next(); err != nil {
		return err
	}
	if err := r.file.checkText(r.cells.data, r.headerLine); err != nil {
		return err
	}
	if err := r.setHeader(file.Spell(r.texts(), s.Key, s.Known)); err != nil {
		return err
	}
	r.style, err = s.styleOf(ctx, r.file, found, len(r.header))
	return err
}

func (r *records) setHeader(header []string) error {
	at := map[string]int{}
	for i, name := range header {
		if name == "" {
			continue
		}
		if first, twice := at[name]; twice && r.headerLine == 0 {
			return fault.Config(`columns %d and %d of "header" are both called %.60q; give one another name`, first+1, i+1, name)
		} else if twice {
			return fault.Config("line %d: columns %d and %d of the header are both called %.60q; give one another name", r.headerLine, first+1, i+1, fault.Data(name))
		}
		at[name], r.names, r.places, r.least = i, append(r.names, name), append(r.places, i), i+1
	}
	if len(r.names) == 0 {
		return fault.Config(`"header" names no column; list the file's columns there, in their order`)
	}
	r.header, r.most = header[:r.least], len(header)
	return nil
}

func (r *records) texts() []string {
	cells := make([]string, r.cells.count())
	for i := range cells {
		cells[i] = string(r.cells.at(i))
	}
	return cells
}

// nextRow moves to the next row of data, or reports false at the end of the file.
func (r *records) nextRow() (bool, error) {
	for {
		ok, err := r.next()
		if !ok {
			if err == nil && r.style.list != nil {
				err = r.style.list.end(r.start)
			}
			return false, r.file.Explain(err)
		}
		if !r.isPlainRow() {
			ok, err = r.isData()
		}
		if ok && err == nil {
			err = r.check()
		}
		if err != nil {
			return false, r.file.Explain(err)
		}
		if ok {
			return true, nil
		}
	}
}

// isPlainRow is a quick way to know what isData would say of most rows.
func (r *records) isPlainRow() bool {
	first := r.cells.at(0)
	return len(first) > 0 && isInk(first[0]) && !inRule[first[0]] && r.firstLine > 0 && r.style.list == nil && !r.style.trimmed && len(r.skips) == 0
}

// isData tells a row from all else that a file may have below its header.
func (r *records) isData() (bool, error) {
	if r.firstFilled(0) < 0 {
		r.afterBlank = r.line
		return false, nil
	}
	if r.style.trimmed {
		r.trimCells()
	}
	rule, list := isRule(&r.cells, ruleLength), r.style.list
	if rule && list != nil {
		list.rules++
	}
	switch {
	case len(r.skips) > 0 && r.isSkipped():
		return false, nil
	case rule && r.cells.count() < len(r.header):
		return false, nil
	case rule:
		drops, err := r.dropsRules()
		return !drops, err
	case list != nil:
		return list.isRow(r)
	}
	// A file may have the header that "header" gives it.
	return r.firstLine > 0 || r.headerLine > 0 || !r.isHeader(), nil
}

func (r *records) trimCells() {
	r.spare.reset()
	for i := range r.cells.count() {
		r.spare.add(file.Trim(r.cells.at(i)))
	}
	r.cells, r.spare = r.spare, r.cells
}

// isSkipped reports whether "skip_rows" names the row. A total may lack cells, but a row that may be cut or shifted is left to check.
func (r *records) isSkipped() bool {
	n := r.cells.count()
	short := n < len(r.header)
	if short && !r.ended || r.firstFilled(r.most) >= 0 {
		return false
	}
	for _, s := range r.skips {
		if s.place >= n {
			continue
		}
		if text := file.Trim(r.cells.at(s.place)); s.texts[string(text)] && (len(text) > 0 || !short) {
			return true
		}
	}
	return false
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
				return badLine(r.start, "cell %d holds %.60q, but the header has no name for it; name the column, or quote the value that holds a %q", i+1, fault.Data(r.cells.at(i)), r.delimiter)
			}
		}
	}
	return r.file.checkText(r.cells.data, r.start)
}

func (r *records) checkShape() error {
	// Every row may end in spare delimiters. If only some did, a stray one could
	// have shifted their cells.
	n := r.cells.count()
	if r.firstLine == 0 && n > r.most && r.firstFilled(r.most) < 0 {
		r.least, r.most = n, n
	}
	if r.firstLine == 0 {
		r.firstLine, r.coded = r.start, hasDigit(string(r.cells.at(0)))
	}
	switch {
	case n < len(r.header):
		return r.completeLast()
	case n < r.least:
		return badLine(r.start, "too few cells: %d, where the rows above have %d; look there for a value that holds a %q and is not quoted", n, r.least, r.delimiter)
	case n > r.most:
		return badLine(r.start, "too many cells: %d, where %d are expected; quote each value that holds a %q", n, r.most, r.delimiter)
	}
	if r.isHeader() {
		return badLine(r.start, "the header is repeated, as when files are joined; remove the line")
	}
	return nil
}

func (r *records) isHeader() bool {
	if r.cells.count() < len(r.header) {
		return false
	}
	if cell, name := r.cells.at(0), r.header[0]; len(cell) > 0 && name != "" && isInk(cell[0]) && isInk(name[0]) && cell[0]|0x20 != name[0]|0x20 {
		return false // as for most rows, at little cost
	}
	for i, name := range r.header {
		if !sameName(string(r.cells.at(i)), name) {
			return false
		}
	}
	return true
}

// completeLast gives the file's last row the empty last cell that it lacks, and refuses any other row that is short.
func (r *records) completeLast() error {
	line, n, first := r.start, r.cells.count(), trim(string(r.cells.at(0)))
	short := func(cause string) error {
		return badLine(line, "too few cells: %d, where the header has %d; %s", n, len(r.header), cause)
	}
	if !r.ended {
		return short("the line has no end, so the file may be cut short; copy it again or, if it is complete, add the missing delimiters")
	}
	refusal := short(`add the missing delimiters or, if this is a note or total, remove it or list it in "skip_rows"`)
	note := line == r.afterBlank || hasDigit(first) != r.coded || n == 1 && strings.Contains(first, " ")
	if n != r.least-1 || note || r.style.list != nil {
		return refusal
	}
	row := r.cells
	r.cells = pieces{}
	for {
		more, err := r.next()
		if err != nil || r.firstFilled(0) >= 0 {
			r.start = line
			return refusal
		}
		if !more {
			break
		}
	}
	r.cells, r.start = row, line
	r.cells.add(nil)
	return nil
}
