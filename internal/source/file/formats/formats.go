// Package formats is the one list of the formats that a source's file may have,
// and of the settings that each takes. It knows nothing of where a file lies.
package formats

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/file"
	"github.com/fulldelta/fulldelta/internal/source/file/csv"
	"github.com/fulldelta/fulldelta/internal/source/file/parquet"
	"github.com/fulldelta/fulldelta/internal/source/file/xlsx"
)

// Settings are those of all formats. The formats' sources describe them.
type Settings struct {
	Format string // empty to go by the name

	Sheet, Delimiter, Encoding, DecimalSeparator string

	Header   []string
	Trim     *bool
	SkipRows file.SkipRows
	Optional []string // the names of those that need not apply, because they were given for all tables at once

	Key, Known []string
	Past       *csv.Past
	Parallel   int
	TempDir    string
}

// Source is one file.
type Source interface {
	source.Source
	Survey(context.Context) (*file.Survey, error)
}

// Format is a way to read a file.
type Format struct {
	Name       string
	MayBeEmpty bool // a part without rows may have no bytes either
	Source     func(file.Ref, Settings) Source

	endings []string
	takes   []string // of the settings that not all do
}

// all starts with the format of any name that is not known.
var all = []Format{
	{Name: "csv", MayBeEmpty: true, takes: []string{"header", "delimiter", "encoding"}, Source: func(f file.Ref, s Settings) Source {
		return csv.Source{File: f, Delimiter: s.Delimiter, Encoding: s.Encoding, DecimalSeparator: s.DecimalSeparator, Parallel: s.Parallel,
			Header: s.Header, Trim: s.Trim, SkipRows: s.SkipRows, Past: s.Past, Key: s.Key, Known: s.Known}
	}},
	{Name: "parquet", endings: []string{".parquet", ".parq", ".pq"}, Source: func(f file.Ref, s Settings) Source {
		return parquet.Source{File: f, Parallel: s.Parallel, SkipRows: s.SkipRows, Trim: s.Trim, DecimalSeparator: s.DecimalSeparator}
	}},
	{Name: "xlsx", endings: []string{".xlsx", ".xlsm"}, takes: []string{"header", "sheet"}, Source: func(f file.Ref, s Settings) Source {
		return xlsx.Source{File: f, Sheet: s.Sheet, DecimalSeparator: s.DecimalSeparator, TempDir: s.TempDir, Warn: s.Past.Warn,
			Header: s.Header, Trim: s.Trim, SkipRows: s.SkipRows, Key: s.Key, Known: s.Known}
	}},
}

// Choose returns a file's format.
func (s Settings) Choose(name string) Format {
	ending := strings.ToLower(path.Ext(name))
	for _, f := range all {
		if f.Name == s.Format || s.Format == "" && slices.Contains(f.endings, ending) {
			return f
		}
	}
	return all[0]
}

// given tells, for each setting that only some formats take, whether it is set.
func (s Settings) given() map[string]bool {
	return map[string]bool{"sheet": s.Sheet != "", "header": len(s.Header) > 0, "delimiter": s.Delimiter != "", "encoding": s.Encoding != ""}
}

// SettingNames returns the settings that only some formats take.
func SettingNames() []string { return slices.Sorted(maps.Keys(Settings{}.given())) }

// Check refuses a setting that means nothing in the format.
func (f Format) Check(s Settings) error {
	for _, name := range SettingNames() {
		if s.given()[name] && !slices.Contains(f.takes, name) && !slices.Contains(s.Optional, name) {
			return fault.Config(`%q does not apply to the format %s; remove it, or set "format"`, name, f.Name)
		}
	}
	return nil
}
