package source

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/nearest"
	"github.com/fulldelta/fulldelta/schemas"
)

// HeaderHint is nearest.Hint among the cells of what was taken for a header, and may be a row.
func HeaderHint(name string, cells []string) fault.Aside {
	return fault.Aside(nearest.Hint(name, cells))
}

// unknown refuses a setting's name that is not among names.
func (f Found) unknown(setting, name string, names []string) error {
	const format = "%q names %q, which is not a column%s"
	if f.Guessed {
		return fault.Config(format, setting, name, HeaderHint(name, names))
	}
	return fault.Config(format, setting, name, nearest.Hint(name, names))
}

// checkHeader refuses a guessed header that may be a row of a table with masks: its cells
// would be shown as the names of columns, and no mask would find its own.
func (s Shape) checkHeader(found Found, names []string, prev *schemas.Table) error {
	if !found.Guessed {
		return nil
	}
	cells, last := names[:len(names)-found.FromFolders], cmp.Or(prev, new(schemas.Table))
	switch {
	case slices.ContainsFunc(cells, func(name string) bool { return last.Index(name) >= 0 }):
	case slices.ContainsFunc(last.Columns, func(c schemas.Column) bool { return c.Mask != "" }):
		return fault.Config(`no header: the file's first row holds none of the last run's columns; add the header, or name the columns in "header"`)
	case s.Keyless && len(s.Masks) > 0 && len(s.Columns) == 0 && !slices.ContainsFunc(cells, s.underMask):
		return fault.Config(`the file's first row holds no name from "mask", so it may be a row, and all values would be published in the clear; ` +
			`name the columns in "header" or, if that row is the header, list one of its columns under the table's "mask", as in "COLUMN: none"`)
	}
	return nil
}

// underMask reports whether "mask" has an entry for a column, be it "none".
func (s Shape) underMask(name string) bool {
	_, masked := s.Masks[name]
	return masked || slices.Contains(s.Unmasked, name)
}

// MaskedNames returns the names that the masked columns can have in the source.
func (s Shape) MaskedNames() (names []string) {
	for _, name := range slices.Concat(slices.Collect(maps.Keys(s.Masks)), slices.Collect(maps.Keys(s.Rename))) {
		if _, masked := s.Masks[s.newName(name)]; masked {
			names = append(names, name)
		}
	}
	return names
}
