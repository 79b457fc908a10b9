package xlsx

import (
	"bytes"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/file"
)

// header names a sheet's columns.
type header struct {
	row    int // 0 if the names are from the settings
	names  []string
	places []int          // each name's column, from left to right
	folded map[string]int // an index into names
}

// headRow is one of a sheet's first rows, without its blank cells.
type headRow struct {
	number int
	values []value
}

// chooser picks the header among a sheet's first rows, of which there is at least one.
type chooser func(head []headRow) (headRow, error)

func (s Source) readHeader(b *book, t tab, choose chooser) (*header, error) {
	var row headRow
	for i, name := range s.Header {
		row.values = append(row.values, value{column: i, text: []byte(name)})
	}
	if len(s.Header) > 0 {
		return s.newHeader(row)
	}
	head, err := readHead(b, t)
	if err != nil {
		return nil, err
	}
	row, err = choose(head)
	if err != nil {
		return nil, err
	}
	return s.newHeader(row)
}

func readHead(b *book, t tab) (head []headRow, err error) {
	const valueBytes = 64 // what a cell takes beside its text
	s, err := openSheet(b, t)
	if err != nil {
		return nil, err
	}
	for size := 0; len(head) < maxHeadRows && size < maxHeadBytes; {
		ok, err := s.next()
		if err != nil {
			return nil, err
		}
		if !ok {
			break
		}
		row := headRow{number: s.row}
		for _, v := range s.values {
			if !v.blank() {
				v.text = bytes.Clone(v.text)
				row.values, size = append(row.values, v), size+valueBytes+len(v.text)
			}
		}
		head = append(head, row)
	}
	if len(head) == 0 {
		return nil, fault.Config(`it is empty; it needs at least a header, or check "sheet"`)
	}
	return head, nil
}

// find returns the column that holds a name, or -1.
func (r headRow) find(name string) int {
	name = file.Fold(name)
	for _, v := range r.values {
		if file.Fold(string(v.text)) == name {
			return v.column
		}
	}
	return -1
}

// lacks returns one of names that the row does not hold, or "".
func (r headRow) lacks(names []string) string {
	for _, name := range names {
		if r.find(name) < 0 {
			return name
		}
	}
	return ""
}

func (r headRow) allText() bool {
	return !slices.ContainsFunc(r.values, func(v value) bool { return v.kind != textValue })
}

// findHeader returns the first row that holds the key's names, unless that is a title or label.
func (s Source) findHeader(head []headRow) (headRow, error) {
	at := slices.IndexFunc(head, func(r headRow) bool { return r.lacks(s.Key) == "" })
	if at < 0 {
		return headRow{}, s.noHeader(head)
	}
	for i := at + 1; i < len(head); i++ {
		first, later := head[at], head[i]
		wider := len(later.values) > len(first.values)
		switch {
		case !later.allText() || later.lacks(s.Key) != "":
		case wider && i == at+1: // the first has no rows of its own
			at = i
		case wider || len(later.values) == len(first.values) && !first.allText():
			return first, fault.Config(`row %d or row %d may be the header, as both hold the key's names; remove the first if it is a title or label, or give each table its own sheet`, first.number, later.number)
		}
	}
	return head[at], s.checkAbove(head[:at], head[at])
}

// checkAbove refuses rows above the header that may be data. One may be a row of labels, unless its key is no text.
func (s Source) checkAbove(above []headRow, header headRow) error {
	width, key := len(header.values), header.find(s.Key[0])
	alike, below := 0, header.number
	for _, row := range slices.Backward(above) {
		// Labels with their values have two cells too, and a gap below them.
		if width == 1 || width == 2 && row.number != below-1 {
			break
		}
		below = row.number
		if !slices.EqualFunc(row.values, header.values, func(a, b value) bool { return a.column == b.column }) {
			continue
		}
		alike++
		if alike > 1 || slices.ContainsFunc(row.values, func(v value) bool { return v.column == key && v.kind != textValue }) {
			return fault.Refused("row %d is the header, but row %d above it looks like data, as after sorting; put the header first", header.number, row.number)
		}
	}
	return nil
}

func (s Source) noHeader(head []headRow) error {
	row, _ := guessHeader(head)
	var names []string
	for _, v := range row.values {
		names = append(names, string(file.Trim(v.text)))
	}
	missing := row.lacks(s.Key)
	return fault.Config(`no header: none of the first %d rows holds the key's columns %q; check "key" and "sheet", or set "header" if there is none. Row %d lacks %q%s`,
		maxHeadRows, s.Key, row.number, missing, source.HeaderHint(missing, names))
}

// guessHeader returns the first of the fullest rows, which a title is not. If that
// is not all text, it may be data with a note beside it, and a row of text above it comes first.
func guessHeader(head []headRow) (headRow, error) {
	byWidth := func(a, b headRow) int { return len(a.values) - len(b.values) }
	fullest := slices.MaxFunc(head, byWidth)
	best := headRow{}
	for _, row := range head {
		if row.number <= fullest.number && row.allText() && byWidth(row, best) > 0 {
			best = row
		}
	}
	if 2*len(best.values) > len(fullest.values) {
		return best, nil
	}
	return fullest, nil
}

func (s Source) newHeader(row headRow) (*header, error) {
	h := &header{row: row.number, folded: map[string]int{}}
	var cells []string
	for _, v := range row.values {
		if v.kind == errorValue || v.kind == noValue {
			return nil, fault.Refused("cell %s of the header holds an error, or a formula without a value; type the column's name there", address(v.column, row.number))
		}
		if !v.blank() {
			cells, h.places = append(cells, string(v.text)), append(h.places, v.column)
		}
	}
	h.names = file.Spell(cells, s.Key, s.Known)
	at := map[string]int{}
	for i, name := range h.names {
		if first, twice := at[name]; twice {
			return nil, fault.Config("columns %s and %s of the header are both called %.60q; give one another name", letters(first), letters(h.places[i]), fault.Data(name))
		}
		at[name], h.folded[file.Fold(name)] = h.places[i], i
	}
	return h, nil
}

func (h *header) columns() []source.Column {
	columns := make([]source.Column, len(h.names))
	for i, name := range h.names {
		columns[i].Name = name
	}
	return columns
}

// index returns that of a name, in any case or padding if need be.
func (h *header) index(name string) (int, bool) {
	if i := slices.Index(h.names, name); i >= 0 {
		return i, true
	}
	i, ok := h.folded[file.Fold(name)]
	return i, ok
}
