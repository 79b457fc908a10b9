// Package parquet reads one Parquet file as a table. Each value is carried exactly or
// refused, and any damage that shows is an error. It knows nothing of paths, parts, state or sinks.
//
// parquet-go decodes the footer and the pages' headers. The pages are decoded here, a few values
// at a time, since the library holds a whole page of every column, and allocates whatever size a
// page claims: a wide or damaged file would exhaust the memory.
package parquet

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/file"
	"github.com/fulldelta/fulldelta/schemas"
)

// The stated limits, which docs/parquet.md repeats.
const (
	maxFooterBytes = 64 << 20
	maxRowGroups   = 250_000
	maxColumns     = 16_384 // each field of a nested one counts
	maxDepth       = 64
	maxPageBytes   = 256 << 20 // DuckDB writes pages of 100 MiB
	maxCellBytes   = 16 << 20
	maxHeldBytes   = 512 << 20 // a stream's decoded values
)

// Source is a Parquet file.
type Source struct {
	File     file.Ref
	Parallel int // the most streams
	SkipRows file.SkipRows

	// For columns of text.
	Trim             *bool // nil if it is not set
	DecimalSeparator string
}

// Open reads the footer, and prepares to read the columns that plan chooses.
func (s Source) Open(ctx context.Context, plan source.Planner) (_ *source.Scan, err error) {
	f, contents, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	view, cancel := context.WithCancel(ctx)
	context.AfterFunc(view, f.Close)
	release := func() { cancel(); f.Close() }
	defer func() {
		if err != nil {
			release()
		}
	}()
	layout, err := plan(source.Found{Columns: contents.found(), ReplacesInvalid: true})
	if err != nil {
		return nil, err
	}
	streams, err := s.streams(&reading{view: view, file: f, contents: contents}, layout)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.File.Path, err)
	}
	origin := schemas.Origin{Connector: "parquet", Table: filepath.Base(s.File.Path)}
	return &source.Scan{Streams: streams, Origin: origin, Estimate: contents.rows, Close: release}, nil
}

func (s Source) open(ctx context.Context) (*file.File, *contents, error) {
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	f, err := s.File.Open(ctx)
	if err != nil {
		return nil, nil, err
	}
	contents, err := readFooter(f, f.Size())
	if err != nil {
		defer f.Close()
		return nil, nil, f.Explain(err)
	}
	return f, contents, nil
}

// Survey returns the file's columns. The cells of one that cannot be read are empty, as NULL is.
func (s Source) Survey(ctx context.Context) (*file.Survey, error) {
	f, contents, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	f.Close()
	survey := &file.Survey{Columns: contents.found(), Typed: true}
	survey.Rows = func(ctx context.Context, visit func(cells [][]byte) bool) error {
		return s.surveyRows(ctx, len(survey.Columns), visit)
	}
	return survey, nil
}

func (s Source) surveyRows(ctx context.Context, width int, visit func(cells [][]byte) bool) error {
	f, contents, err := s.open(ctx)
	if err != nil {
		return err
	}
	defer f.Close()
	if len(contents.columns) != width {
		return fmt.Errorf("%s changed while it was read; try again once it is complete", s.File.Path)
	}
	r := newRows(&reading{view: ctx, file: f, contents: contents})
	columns := map[int]*column{}
	for i, n := range contents.columns {
		if n.unreadable == "" {
			columns[i] = r.column(i)
		}
	}
	if err := r.skip(s.SkipRows); err != nil {
		return f.Explain(err)
	}
	cells := make([][]byte, width)
	for {
		ok, err := r.next(ctx)
		if !ok {
			return r.explain(err)
		}
		for i, c := range columns {
			cells[i] = s.trimmed(c.text())
		}
		if !visit(cells) {
			return nil
		}
	}
}

// damaged refuses a file that contradicts itself or the format.
func damaged(format string, args ...any) error {
	return fault.Refused("the file is damaged: %s; copy or export it again", fault.Data(fmt.Sprintf(format, args...)))
}

// refusePanic is deferred where a file's bytes reach a library.
func refusePanic(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged("it cannot be decoded (%v)", cause)
	}
}
