package scaffold

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/zeebo/xxh3"

	"github.com/fulldelta/fulldelta/internal/source/file"
)

// A key is looked for among the first columns only: alone, and with others.
const (
	maxAlone    = 32
	maxTogether = 6
)

// maxShown is the most names of a header that are printed.
const maxShown = 12

// File says which file to propose.
type File struct {
	Survey *file.Survey
	Name   string

	// These are written as settings of the source.
	Path, Encoding, Delimiter, Sheet string
	Header                           []string
}

// Propose reads the whole file for rows that are not data, for its types, and again for each key that it tries.
func (f File) Propose(ctx context.Context) (*Proposal, error) {
	skips, err := findSkips(ctx, f.Survey)
	if err != nil {
		return nil, err
	}
	survey := skips.without(f.Survey)
	columns, rows, err := readColumns(ctx, survey)
	if err != nil {
		return nil, err
	}
	t := Table{Name: tableName(f.Path), source: f.settings()}
	if err := t.findFileKey(ctx, survey, columns, rows); err != nil {
		return nil, err
	}
	if len(skips) > 0 {
		t.source = append(t.source, skips.setting(survey))
		t.remark("these rows look like totals or units, not data: " + skips.setting(survey))
	}
	if survey.Header != "" {
		t.remark(headerRemark(survey))
	}
	if !survey.Typed {
		t.proposeTypes(columns)
	}
	return &Proposal{Name: cmp.Or(f.Name, "feed"), Tables: []Table{t}}, nil
}

var placeholders = strings.NewReplacer(file.Date, "", file.Timestamp, "")

// tableName takes the last part of a path that names more than one of its files.
func tableName(path string) string {
	for _, part := range slices.Backward(strings.Split(filepath.ToSlash(path), "/")) {
		stem, _, _ := strings.Cut(part, ".")
		if undated := placeholders.Replace(stem); undated != stem {
			stem = strings.Trim(undated, "_- ")
		}
		if stem != "" && !strings.Contains(stem, "*") && !strings.HasSuffix(stem, "=") {
			return legal(stem, "table")
		}
	}
	return "table"
}

func (f File) settings() []string {
	settings := []string{"file: " + value(filepath.ToSlash(f.Path))}
	if f.Encoding != "" {
		settings = append(settings, "encoding: "+value(f.Encoding))
	}
	if f.Delimiter != "" {
		settings = append(settings, "delimiter: "+value(f.Delimiter))
	}
	if f.Sheet != "" {
		settings = append(settings, "sheet: "+value(f.Sheet))
	}
	if len(f.Header) > 0 {
		settings = append(settings, "header: "+list(f.Header))
	}
	return settings
}

func readColumns(ctx context.Context, survey *file.Survey) (columns []*column, rows int64, err error) {
	for _, found := range survey.Columns {
		c, err := newColumn(found.Name)
		if err != nil {
			return nil, 0, err
		}
		columns = append(columns, c)
	}
	err = survey.Rows(ctx, func(cells [][]byte) bool {
		for i, text := range cells {
			columns[i].see(bytes.TrimSpace(text))
		}
		rows++
		return true
	})
	return columns, rows, err
}

// headerRemark shows the names, since a first row of text passes for a header.
func headerRemark(survey *file.Survey) string {
	var names []string
	for _, c := range survey.Columns[:min(len(survey.Columns), maxShown)] {
		names = append(names, c.Name)
	}
	shown := list(names)
	if more := len(survey.Columns) - len(names); more > 0 {
		shown += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf(`the names %s are from %s; if that is data, run init again with --header, which sets "header"`, shown, survey.Header)
}

// remark adds to what is printed about the table.
func (t *Table) remark(text string) {
	if t.Left != "" {
		t.Left += "; " + text
	} else {
		t.Note += "; " + text
	}
}

func (t *Table) findFileKey(ctx context.Context, survey *file.Survey, columns []*column, rows int64) error {
	const remedy = `; put the columns that identify a row in "key", and uncomment it`
	if rows == 0 {
		t.Left = "the file has no rows to find a key by" + remedy
		return nil
	}
	if survey.Header != "" && slices.ContainsFunc(columns, func(c *column) bool { return looksLikeData.MatchString(c.name) }) {
		t.Left = survey.Header + " looks like data, so the file may lack a header; if it has one, name the key and uncomment it"
		return nil
	}
	for _, key := range keysToTry(columns) {
		if ok, err := unique(ctx, survey, key); err != nil {
			return err
		} else if ok {
			for _, i := range key {
				t.Key = append(t.Key, columns[i].name)
			}
			t.Note = fmt.Sprintf("unique in this file's %s %s; make sure that it always is", humanize.Comma(rows), english.PluralWord(int(rows), "row", ""))
			return nil
		}
	}
	t.goKeyless("no likely key is unique and always filled", "")
	return nil
}

// keysToTry lists sets of columns, the likeliest key first. An amount is never part of one.
func keysToTry(columns []*column) (keys [][]int) {
	var usable []int
	for i, c := range columns[:min(len(columns), maxAlone)] {
		if !c.blanks && c.amounts*2 < c.filled && (c.numbers().off || c.numbers().scale == 0) {
			usable = append(usable, i)
		}
	}
	add := func(key ...int) {
		if !slices.ContainsFunc(keys, func(k []int) bool { return slices.Equal(k, key) }) {
			keys = append(keys, key)
		}
	}
	if i := slices.IndexFunc(usable, func(i int) bool { return keyLike.MatchString(columns[i].name) }); i >= 0 {
		add(usable[i])
	}
	leading := usable[:min(len(usable), maxTogether)]
	for n := range min(len(leading), 2) {
		add(leading[:n+1]...)
	}
	for _, i := range usable {
		if keyLike.MatchString(columns[i].name) {
			add(i)
		}
	}
	for n := range leading {
		add(leading[:n+1]...)
	}
	for _, i := range usable {
		add(i)
	}
	return keys
}

// unique keeps 8 bytes a row, and looks for a repeat each time the rows have
// doubled, so that a poor key is soon given up. A collision only passes a key over.
func unique(ctx context.Context, survey *file.Survey, key []int) (bool, error) {
	var hashes []uint64
	rows := 0
	distinct := func() bool {
		slices.Sort(hashes)
		hashes = slices.Compact(hashes)
		return len(hashes) == rows
	}
	err := survey.Rows(ctx, func(cells [][]byte) bool {
		var hash uint64
		for _, i := range key {
			hash = xxh3.HashSeed(cells[i], hash)
		}
		hashes, rows = append(hashes, hash), rows+1
		return rows&(rows-1) != 0 || distinct()
	})
	return distinct(), err
}
