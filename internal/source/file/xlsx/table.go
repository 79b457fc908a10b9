package xlsx

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/file"
)

// table reads the rows of data below a sheet's header.
type table struct {
	view   context.Context // ends with Open's context, or on close
	cancel context.CancelFunc
	file   *file.File
	shared *sharedStrings

	name   string // of the sheet, once it is chosen
	sheet  *sheet
	header *header
	trim   bool
	skips  []skip

	cells []value // of the last row, one for each of the header's names

	// Merged cells are listed after the rows. They matter only where these two cross.
	read []int // the columns that are read, in order
	rows []int // the rows so far
}

// skip holds the texts in one column that mark a row as no data.
type skip struct {
	name  int // an index into the header's
	texts []string
}

func (s Source) openTable(ctx context.Context, choose chooser) (*table, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	f, err := s.File.Open(ctx)
	if err != nil {
		return nil, err
	}
	t := &table{file: f, shared: newSharedStrings(s.TempDir), trim: s.Trim != nil && *s.Trim}
	t.view, t.cancel = context.WithCancel(ctx)
	context.AfterFunc(t.view, f.Close)
	if err := t.start(s, choose); err != nil {
		defer t.close()
		return nil, t.explain(err)
	}
	return t, nil
}

func (t *table) start(s Source, choose chooser) error {
	b, err := openBook(t.view, t.file, t.shared)
	if err != nil {
		return err
	}
	chosen, err := b.choose(s.Sheet)
	if err != nil {
		return err
	}
	t.name = chosen.name
	t.header, err = s.readHeader(b, chosen, choose)
	if err != nil {
		return err
	}
	t.cells = make([]value, len(t.header.names))
	for _, name := range slices.Sorted(maps.Keys(s.SkipRows)) {
		i, ok := t.header.index(name)
		if !ok {
			return fault.Config(`"skip_rows" names %q, which is not a column%s`, name, source.HeaderHint(name, t.header.names))
		}
		t.skips = append(t.skips, skip{i, s.SkipRows[name]})
	}
	t.sheet, err = openSheet(b, chosen)
	return err
}

// next moves to the next row of data. It reports false without an error only at the end of a whole sheet.
func (t *table) next() (bool, error) {
	for {
		ok, err := t.sheet.next()
		if err != nil {
			return false, err
		}
		if !ok {
			return false, t.finish()
		}
		if t.sheet.row <= t.header.row {
			continue
		}
		data, err := t.takeRow()
		if err != nil {
			return false, err
		}
		if data {
			t.rows = append(t.rows, t.sheet.row)
			return true, nil
		}
	}
}

// takeRow sets the cells, and reports whether they are data.
func (t *table) takeRow() (bool, error) {
	stray := t.place()
	for _, skip := range t.skips {
		c := t.cells[skip.name]
		if c.kind == noValue {
			return false, t.badCell(skip.name, errNoValue)
		}
		if slices.ContainsFunc(skip.texts, func(text string) bool { return bytes.Equal(file.Trim([]byte(text)), file.Trim(c.text)) }) {
			return false, nil
		}
	}
	switch {
	case t.isRule():
		return false, nil
	case stray != nil:
		return false, fault.Refused(`cell %s holds %.60q, but the header has no name for column %s; name the column, remove the value, or list the row in "skip_rows"`,
			address(stray.column, t.sheet.row), fault.Data(stray.text), letters(stray.column))
	}
	names, inPlace := t.countNames()
	switch {
	case names < len(t.cells):
		return true, nil
	case len(t.cells) == 1:
		return false, fault.Refused(`row %d may be a value or the header again; remove it, or list it in "skip_rows"`, t.sheet.row)
	case inPlace == len(t.cells): // the header again, as on each page of a list
		return false, nil
	}
	return false, fault.Refused("row %d has the header's names in another order, as when tables are joined; give all rows one order of columns, and remove this one", t.sheet.row)
}

// place puts the row's values under their names, and returns the first that has none, or nil.
func (t *table) place() (stray *value) {
	clear(t.cells)
	i, places := 0, t.header.places
	for n, v := range t.sheet.values {
		for i < len(places) && places[i] < v.column {
			i++
		}
		if t.trim {
			v.text = file.Trim(v.text)
		}
		if i < len(places) && places[i] == v.column {
			t.cells[i] = v
		} else if stray == nil && !v.blank() {
			stray = &t.sheet.values[n]
		}
	}
	return stray
}

// isRule reports whether the row is a line drawn with dashes.
func (t *table) isRule() bool {
	long := false
	for _, v := range t.sheet.values {
		text := file.Trim(v.text)
		if v.kind != textValue || len(bytes.Trim(text, "-=")) > 0 {
			return false
		}
		long = long || len(text) >= 3
	}
	return long
}

// countNames counts the row's first cells that are names of the header, and those among them that are under their own.
func (t *table) countNames() (names, inPlace int) {
	for i, c := range t.cells {
		name := file.Fold(string(c.text))
		if _, ok := t.header.folded[name]; !ok {
			break
		}
		names++
		if name == file.Fold(t.header.names[i]) {
			inPlace++
		}
	}
	return names, inPlace
}

// finish reads the rest of the sheet, without its rows.
func (t *table) finish() error { return t.sheet.finish(t.checkMerged) }

// checkMerged refuses merged cells if one that was read is hidden by the first of them.
func (t *table) checkMerged(a area) error {
	crosses := func(left, top int) bool { return anyWithin(t.read, left, a.right) && anyWithin(t.rows, top, a.bottom) }
	if crosses(a.left+1, a.top) || crosses(a.left, a.top+1) {
		return fault.Refused(`cells %s are merged, so their value may belong to one of them or to each; unmerge them and fill each, or use "exclude" or "skip_rows"`, a)
	}
	return nil
}

func anyWithin(sorted []int, least, most int) bool {
	i, _ := slices.BinarySearch(sorted, least)
	return i < len(sorted) && sorted[i] <= most
}

// badCell refuses the last row's cell under a name.
func (t *table) badCell(name int, err error) error {
	return fault.Refused("cell %s, column %q: %w", address(t.header.places[name], t.sheet.row), t.header.names[name], err)
}

// explain returns the outcome of a read that ended with err, which may be nil.
func (t *table) explain(err error) error {
	if err != nil && t.name != "" {
		err = fmt.Errorf("sheet %s: %w", quoted(t.name), err)
	}
	err = t.file.Explain(err)
	return cmp.Or(t.view.Err(), err)
}

// close also ends a read under way.
func (t *table) close() {
	t.cancel()
	t.file.Close()
	t.shared.close()
}
