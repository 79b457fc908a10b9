package csv

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/fulldelta/fulldelta/internal/source/file"
)

// pieces are byte strings in one buffer, with one ASCII byte after each, which
// keeps the halves of a broken character apart.
type pieces struct {
	data []byte
	ends []int // piece i and that byte lie between ends[i] and ends[i+1]
}

func (p *pieces) reset()          { p.data, p.ends = p.data[:0], append(p.ends[:0], 0) }
func (p *pieces) count() int      { return len(p.ends) - 1 }
func (p *pieces) at(i int) []byte { return p.data[p.ends[i] : p.ends[i+1]-1] }

func (p *pieces) add(piece []byte) {
	p.data = append(append(p.data, piece...), 0)
	p.ends = append(p.ends, len(p.data))
}

// splitter cuts text into records and cells. It reads what encoding/csv does, which knows no lone CR, gathers a
// record of any size, allocates for each, and takes a quote inside a cell only along with one that is never closed.
type splitter struct {
	text      io.Reader
	delimiter byte
	special   [256]bool // the bytes that end a run of plain text
	inline    byte      // the special byte that copyPlain deals with itself

	bareQuote bool   // some quote has been taken as text
	loose     bool   // padding may surround a quoted cell
	spaced    bool   // one space after a delimiter is part of it
	spaces    spaces // if so

	buffer, rest []byte
	err          error // what follows rest

	line     int  // of the next byte
	afterCR  bool // the last byte was a CR that ended a line
	endsInCR bool // the last record ended in a lone CR

	cells pieces // of the record
	start int    // its first line
	size  int    // in the text
	ended bool   // by a line end
}

// spaces counts the delimiters that a space follows, a quote, and other text.
type spaces struct{ wide, quoted, tight int }

func newSplitter(text io.Reader, delimiter byte, line int) *splitter {
	s := splitterOf(nil, delimiter)
	s.text, s.err, s.line, s.buffer = text, nil, line, make([]byte, bufferBytes)
	return s
}

// splitterOf returns a splitter of text that is in memory.
func splitterOf(text []byte, delimiter byte) *splitter {
	s := &splitter{rest: text, err: io.EOF, delimiter: delimiter, inline: delimiter,
		special: [256]bool{0: true, '"': true, '\r': true, '\n': true}}
	s.special[delimiter] = true
	return s
}

// dropSpaces makes one space after a delimiter part of it. No delimiter is 0xff, so copyPlain stops at each.
func (s *splitter) dropSpaces() { s.spaced, s.loose, s.inline = true, true, 0xff }

// ignoreQuotes makes every quote text.
func (s *splitter) ignoreQuotes() { s.special['"'] = false }

// Where in a cell the splitter stands.
const (
	unquoted = iota
	quoted
	afterQuote // which closes the cell, unless another follows
	closed     // in the padding after that
)

// next reads a record, or reports false at the end of the text. An empty line is one empty cell.
func (s *splitter) next() (bool, error) {
	s.cells.reset()
	s.start, s.size, s.ended = s.line, 0, true
	in := unquoted
	for s.fill() {
		if in < afterQuote {
			s.copyPlain(in == quoted)
		}
		if s.size > maxRecordBytes || s.cells.count() >= maxColumns {
			return false, s.limitError()
		}
		if len(s.rest) == 0 {
			continue
		}
		c, afterCR := s.rest[0], s.afterCR
		s.rest, s.afterCR = s.rest[1:], false
		s.size++
		switch {
		case c == 0:
			return false, nulByte(s.line)
		case c == '\n' && afterCR:
			s.endsInCR, s.size = false, s.size-1
		case in == quoted && c == '"':
			in = afterQuote
		case in == quoted && c == s.delimiter:
			s.cells.data = append(s.cells.data, c)
		case in == quoted:
			s.breakInCell(c)
		case c == '\n' || c == '\r':
			s.line, s.afterCR, s.endsInCR = s.line+1, c == '\r', c == '\r'
			s.cells.add(nil)
			return true, nil
		case c == s.delimiter:
			s.cells.add(nil)
			in = unquoted
			if s.spaced {
				s.skipSpace()
			}
		case in == afterQuote && c == '"':
			s.cells.data, in = append(s.cells.data, c), quoted
		case in != unquoted && s.loose && (c == ' ' || c == '\t'):
			in = closed
		case in != unquoted:
			return false, s.notClosed(s.line)
		case len(s.cells.data) == s.cells.ends[s.cells.count()]:
			in = quoted
		default:
			var err error
			in, err = s.quoteInCell()
			if err != nil {
				return false, err
			}
		}
	}
	return s.last(in == quoted)
}

// quoteInCell takes a quote that is not a cell's first byte, and returns where the splitter then stands.
func (s *splitter) quoteInCell() (int, error) {
	start := s.cells.ends[s.cells.count()]
	switch before := bytes.TrimRightFunc(s.cells.data[start:], file.IsPadding); {
	case string(before) == "=":
		return 0, badLine(s.line, `a cell starts with =", so it may be text or a spreadsheet's formula; export plain values, or put the whole cell in quotes and double those inside it`)
	case len(before) > 0:
		s.cells.data, s.bareQuote = append(s.cells.data, '"'), true
		return unquoted, nil
	case !s.loose:
		return 0, badLine(s.line, `a quote follows padding, so it may be text or open a quoted cell; set "trim: true" if it opens one, or put the whole cell in quotes and double those inside it`)
	}
	s.cells.data = s.cells.data[:start]
	return quoted, nil
}

func (s *splitter) skipSpace() {
	if !s.fill() {
		return
	}
	switch s.rest[0] {
	case ' ':
		s.rest = s.rest[1:]
		s.spaces.wide++
	case '"':
		s.spaces.quoted++
	case s.delimiter, '\r', '\n':
	default:
		s.spaces.tight++
	}
}

// last is next at the end of the text.
func (s *splitter) last(open bool) (bool, error) {
	switch {
	case !errors.Is(s.err, io.EOF):
		return false, fmt.Errorf("line %d: %w", s.line, s.err)
	case open && bytes.HasSuffix(s.cells.data, []byte("\n")):
		return false, s.notClosed(s.line - 1)
	case open:
		return false, s.notClosed(s.line)
	}
	s.cells.add(nil)
	s.ended = false
	return s.size > 0, nil
}

func (s *splitter) fill() bool {
	for len(s.rest) == 0 && s.err == nil {
		var n int
		n, s.err = s.text.Read(s.buffer)
		s.rest = s.buffer[:n]
	}
	return len(s.rest) > 0
}

// copyPlain takes all up to the next quote, line end or NUL. Outside quotes, each delimiter ends a cell.
func (s *splitter) copyPlain(inQuotes bool) {
	rest, ends, n := s.rest, s.cells.ends, 0
	for ; n < len(rest); n++ {
		if c := rest[n]; s.special[c] {
			if c != s.inline {
				break
			} else if !inQuotes {
				ends = append(ends, len(s.cells.data)+n+1)
			}
		}
	}
	s.cells.data, s.cells.ends, s.rest = append(s.cells.data, rest[:n]...), ends, rest[n:]
	s.size, s.afterCR = s.size+n, s.afterCR && n == 0
}

// breakInCell stores a line end as LF. A lone CR is one only where the records end in it.
func (s *splitter) breakInCell(c byte) {
	if c == '\r' && !s.endsInCR && (!s.fill() || s.rest[0] != '\n') {
		s.cells.data = append(s.cells.data, c)
		return
	}
	s.cells.data, s.line, s.afterCR = append(s.cells.data, '\n'), s.line+1, c == '\r'
}

func (s *splitter) notClosed(line int) error {
	return badLine(s.start, "a quoted cell is not closed properly by line %d; the file may be cut short, or a quote inside the cell is not doubled", line)
}

func (s *splitter) limitError() error {
	if s.cells.count() >= maxColumns {
		return badLine(s.start, `the row is over the limit of %d columns; check the file's line ends and "delimiter"`, maxColumns)
	}
	return badLine(s.start, "the row is over the limit of %d MiB; look for a quote that is never closed", maxRecordBytes>>20)
}

func nulByte(line int) error {
	return badLine(line, `there is a NUL byte, so this is not text as expected; save the file as CSV, set %w if it is UTF-16, or end its name in ".gz", ".zip", ".parquet" or ".xlsx" if it is one of those; save an ".xls" as ".xlsx"`, ErrEncoding)
}
