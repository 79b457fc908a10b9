package csv

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/file"
)

var sepLine = regexp.MustCompile(`^"?(?i:sep)=([[:punct:]\t ])"?[,;\t|]*[\r\n]`)

// delimiters returns those that the file may have.
func (s Source) delimiters(head []byte) (string, error) {
	switch d := s.Delimiter; {
	case d == "tab" || d == `\t`:
		return "\t", nil
	case len(d) == 1 && d[0] < utf8.RuneSelf && !strings.ContainsAny(d, "\"\r\n\x00"):
		return d, nil
	case d != "":
		return "", fault.Config(`"delimiter" is %q; it must be "tab" or one ASCII character other than a quote or line end`, d)
	}
	if m := sepLine.FindSubmatch(head); m != nil && m[1][0] != '"' {
		return string(m[1]), nil
	}
	return ",;\t|", nil
}

// findHeader returns the first row that holds the key's names. It tries each
// line afresh, so a title need not be well-formed CSV.
func (s Source) findHeader(f *input) (candidate, error) {
	delimiters, err := s.delimiters(f.head)
	if err != nil {
		return candidate{}, err
	}
	text := f.wholeLines()
	var header, widest candidate
	end, tried := 0, 0
	for line := range bytes.Lines(bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))) {
		start := end
		end += len(line)
		if len(bytes.Trim(line, " \t\n,;|")) == 0 {
			continue
		}
		tried++
		if tried > maxHeadLines || len(header.names) > 1 {
			break
		}
		for _, delimiter := range []byte(delimiters) {
			c := split(text, start, delimiter)
			if len(c.names) > len(widest.names) {
				widest = c
			}
			if s.missingKey(c) != "" {
				continue
			}
			switch {
			case header.names == nil, start == header.offset && len(header.names) == 1 && len(c.names) > 1:
				header = c
			case len(c.names) == 1:
			case start == header.offset:
				return c, fault.Config(`line %d: the header can be split at %q or at %q; set "delimiter"`, f.lineAt(start), header.delimiter, delimiter)
			default:
				// A title that is the key's name would pass for the header of one column.
				return c, fault.Config(`line %d or line %d may be the header; remove the first if it is a title, or quote the second if it is a value`, f.lineAt(header.offset), f.lineAt(start))
			}
		}
	}
	if header.names == nil {
		return header, s.noHeader(f, text[:end], widest)
	}
	header = s.pastLabel(text, header)
	if rows := rowsAbove(text, header); rows > 1 { // one may be a row of labels
		return header, fault.Refused(`line %d is the header, but %d lines above it look like rows, as after sorting or joining files; put the header first or, if they are labels, end each label in ":"`, f.lineAt(header.offset), rows)
	}
	return header, nil
}

// pastLabel returns the header below first, if first is only a label that has the key's name, as in "Client;100".
func (s Source) pastLabel(text []byte, first candidate) candidate {
	if len(first.names) != 2 || s.missingKey(candidate{names: first.names[:1]}) != "" {
		return first
	}
	below := candidates(text, first.end, first.delimiter)
	at := slices.IndexFunc(below, func(c candidate) bool { return len(c.names) > 2 })
	if at < 0 || at == len(below)-1 || s.missingKey(below[at]) != "" || below[at+1].cells < below[at].cells {
		return first
	}
	return below[at]
}

// rowsAbove counts the lines before a header that have a value for each of its names, and are not labels.
func rowsAbove(text []byte, header candidate) (rows int) {
	above := candidates(text[:header.offset], 0, header.delimiter)
	above = slices.DeleteFunc(above, func(c candidate) bool { return c.rule || len(c.names) != len(header.names) })
	if len(header.names) == 1 || len(above) == 0 {
		return 0
	}
	apart := above[len(above)-1].end != header.offset || unlikeRows(text, above, header)
	for _, c := range above {
		label := len(c.names) == 2 && (strings.HasSuffix(c.names[0], ":") || apart && !hasDigit(c.names[0]))
		if !label {
			rows++
		}
	}
	return rows
}

// unlikeRows reports whether a line that starts with a word cannot be one of the rows, as each of those starts
// with a number or code. A descending sort also puts words before numbers, and so proves nothing.
func unlikeRows(text []byte, above []candidate, header candidate) bool {
	below := candidates(text, header.end, header.delimiter)
	if len(below) == 0 || slices.ContainsFunc(below, func(c candidate) bool { return !c.rule && !hasDigit(c.names[0]) }) {
		return false
	}
	descending := func(a, b candidate) int { return strings.Compare(file.Fold(b.names[0]), file.Fold(a.names[0])) }
	return len(above) == 1 || !slices.IsSortedFunc(append(slices.Clip(above), header), descending)
}

// firstRow returns the start of a file that has no header, with the delimiter that gives most rows a cell for each name.
func (s Source) firstRow(f *input) (candidate, error) {
	delimiters, err := s.delimiters(f.head)
	if err != nil {
		return candidate{}, err
	}
	first := candidate{offset: len(sepLine.Find(f.head)), delimiter: delimiters[0]}
	if len(s.Header) == 1 {
		return first, nil
	}
	most, rival := 0, byte(0)
	for _, delimiter := range []byte(delimiters) {
		score := 0
		for _, c := range candidates(f.wholeLines(), first.offset, delimiter) {
			if c.cells >= len(s.Header) && len(c.names) <= len(s.Header) {
				score += maxHeadLines
			} else if c.cells > 1 { // so that a wrong "header" is refused with the file's own number of cells
				score++
			}
		}
		if score > most {
			first.delimiter, most, rival = delimiter, score, 0
		} else if score == most && score > 0 {
			rival = delimiter
		}
	}
	if rival != 0 {
		return first, fault.Config(`the rows can be split at %q or at %q; set "delimiter"`, first.delimiter, rival)
	}
	return first, nil
}

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

// missingKey returns a name of the key that c lacks, or "".
func (s Source) missingKey(c candidate) string {
	for _, key := range s.Key {
		if !slices.ContainsFunc(c.names, func(name string) bool { return sameName(name, key) }) {
			return key
		}
	}
	return ""
}

// noHeader gives the likeliest reason why the searched text has no header.
func (s Source) noHeader(f *input, searched []byte, widest candidate) error {
	switch {
	case len(f.head) < maxHeadBytes && len(bytes.TrimSpace(f.head)) == 0:
		return fault.Config("the file is empty; it needs a header that holds the key's columns %q", s.Key)
	case len(searched) == 0:
		return badLine(1, "the header does not end within the limit of %d MiB; check that this is a CSV file", maxHeadBytes>>20)
	case bytes.IndexByte(searched, 0) >= 0:
		return nulByte(f.lineAt(bytes.IndexByte(searched, 0)))
	}
	if err := f.checkText(f.head[:len(searched)], 1); err != nil {
		return err
	}
	var lack string
	var hint fault.Aside
	if len(widest.names) > 0 {
		missing := s.missingKey(widest)
		names := widest.names[:min(len(widest.names), 200)]
		for i, name := range names {
			quoted := fmt.Sprintf("%.60q", name)
			names[i] = quoted[1 : len(quoted)-1]
		}
		lack, hint = fmt.Sprintf(". Line %d lacks %q", f.lineAt(widest.offset), missing), source.HeaderHint(missing, names)
	}
	return fault.Config(`no header: none of the first %d rows holds the key's columns %q; check "key", "delimiter" and the header's quotes, or name the columns in "header" if the file has none%s%s`, maxHeadLines, s.Key, lack, hint)
}

// trim is file.Trim for a string, and quick where there is no padding.
func trim(cell string) string {
	if n := len(cell); n > 0 && isInk(cell[0]) && isInk(cell[n-1]) {
		return cell
	}
	return strings.TrimFunc(cell, file.IsPadding)
}

func isInk(c byte) bool { return c > ' ' && c < utf8.RuneSelf }

func sameName(a, b string) bool { return strings.EqualFold(trim(a), trim(b)) }
