package csvfile

import (
	"errors"
	"io"
)

const nulByte = `there is a NUL byte, so this is not text as expected; save the file as CSV, set "encoding" if it is UTF-16, or end its name in ".gz" if it is gzip`

// framer stands before encoding/csv, which knows no lone CR and would gather a
// record of any size. It turns line ends into LF and enforces the limits.
type framer struct {
	text io.Reader
	err  error

	delimiters [256]uint8 // 1 for the delimiter, so that counting needs no branch

	line, recordLine int
	size, cells      int // of the record so far; cells counts its delimiters
	quoted           bool
	afterCR          bool // the last byte was a CR that became LF
	endsInCR         bool // the last record ended in a lone CR
}

func newFramer(text io.Reader, delimiter byte, line int) *framer {
	f := &framer{text: text, line: line, recordLine: line}
	f.delimiters[delimiter] = 1
	return f
}

var framing = [256]bool{0: true, '"': true, '\r': true, '\n': true}

func (f *framer) Read(p []byte) (n int, err error) {
	for n == 0 && f.err == nil && len(p) > 0 {
		n, err = f.text.Read(p)
		switch n, f.err = f.frame(p[:n]); {
		case f.err != nil:
		case err == nil || errors.Is(err, io.EOF):
			f.err = err
		default:
			f.err = readError(f.line, err)
		}
	}
	return n, f.err
}

// frame rewrites p in place, and returns how much of it is to be passed on.
func (f *framer) frame(p []byte) (n int, err error) {
	for i := 0; i < len(p); i++ {
		start, cells := i, 0
		for ; i < len(p) && !framing[p[i]]; i++ {
			cells += int(f.delimiters[p[i]])
		}
		if n != start {
			copy(p[n:], p[start:i])
		}
		n += i - start
		f.size += i - start
		if !f.quoted {
			f.cells += cells
		}
		if f.size > maxRecordBytes || f.cells >= maxColumns {
			return n, f.limitError()
		}
		if i == len(p) {
			f.afterCR = false
			break
		}
		c, afterCR := p[i], f.afterCR && i == start
		f.afterCR = false
		switch {
		case c == 0:
			return n, badLine(f.line, nulByte)
		case c == '"':
			f.quoted = !f.quoted
		case c == '\n' && afterCR:
			f.endsInCR = false
			continue
		case c == '\n' || !f.quoted || f.endsInCR:
			f.afterCR, c = c == '\r', '\n'
			if f.line++; !f.quoted {
				f.recordLine, f.size, f.cells, f.endsInCR = f.line, -1, 0, f.afterCR
			}
		}
		p[n] = c
		n++
		f.size++
	}
	return n, nil
}

func (f *framer) limitError() error {
	if f.cells >= maxColumns {
		return badLine(f.recordLine, `the row is over the limit of %d columns; check the file's line ends and "delimiter"`, maxColumns)
	}
	return badLine(f.recordLine, "the row is over the limit of %d MiB; look for a quote that is never closed", maxRecordBytes>>20)
}
