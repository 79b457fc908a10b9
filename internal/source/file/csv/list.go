package csv

import (
	"slices"
	"strings"
	"unicode"

	"github.com/fulldelta/fulldelta/internal/source/file"
)

// list follows a file that is laid out for reading, as SAP GUI saves one: cells between "|",
// rules, and the title and the header again on each page.
type list struct {
	framed  bool     // the header starts and ends with "|"
	printed bool     // so must each row, and no cell is quoted
	boxed   bool     // a rule lies above the header, and so one must follow the last row
	titles  []string // the lines above the header, as titleOf gives them

	rules  int  // since the last row; the one below a header does not count
	stray  int  // the first line since the last row or header that can only be a title, or 0
	footer bool // that line follows a rule, and no page has begun since
}

// titleOf leaves out what differs from page to page.
func titleOf(cells []string) string {
	return strings.Map(func(r rune) rune {
		if file.IsPadding(r) || unicode.IsDigit(r) {
			return -1
		}
		return r
	}, strings.Join(cells, ""))
}

// isRow tells a row from the top of a page. The record is neither blank nor a rule.
func (l *list) isRow(r *records) (bool, error) {
	n := r.cells.count()
	switch {
	case r.isHeader():
		l.stray, l.rules = 0, -1
		return false, nil
	case n < r.most && (n == 1 && l.framed || l.isTitle(r)):
		if l.stray == 0 {
			l.stray, l.footer = r.start, l.rules > 0
		}
		l.footer = l.footer && !l.isTitle(r)
		return false, nil
	case l.stray != 0:
		return false, l.strayError()
	case l.printed && n < r.most:
		return false, badLine(r.start, `too few cells between "|": the list may be cut short, or this may be a note to remove`)
	case l.printed && n > r.most:
		return false, badLine(r.start, `too many cells between "|": a value holds one, which a list cannot show; export the table as CSV or as a workbook`)
	}
	l.rules = 0
	return true, nil
}

func (l *list) isTitle(r *records) bool { return slices.Contains(l.titles, titleOf(r.texts())) }

// end checks a list whose last line has been read.
func (l *list) end(line int) error {
	switch {
	case l.stray != 0 && !l.footer:
		return l.strayError()
	case l.boxed && l.rules <= 0:
		return badLine(line, `the list starts with a rule of "-" but does not end with one, so it may be cut short; save it again, or add the rule if it is complete`)
	}
	return nil
}

func (l *list) strayError() error {
	return badLine(l.stray, "this is no row of the list, and no header follows it as on a new page; the list may be cut short or damaged, or this may be a note to remove")
}
