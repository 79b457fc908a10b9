// Package csv reads delimited text as a table. A file as a person or
// a spreadsheet saves it gives the same rows as a clean one; any damage that
// shows is an error. It knows nothing of paths, compression, state or sinks.
package csv

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/file"
	"github.com/fulldelta/fulldelta/schemas"
)

// The stated limits, which docs/csv.md repeats.
const (
	maxRecordBytes = 16 << 20
	maxColumns     = 16_384  // a spreadsheet's
	maxHeadBytes   = 1 << 20 // the header ends within these,
	maxHeadLines   = 100     // and starts within this many lines that are not empty
)

// streamBytes is the least that is worth a stream.
const streamBytes = 1 << 20

// Source is a CSV file.
type Source struct {
	File             file.Ref
	Delimiter        string // empty to take it from the header
	Encoding         string // empty for UTF-8; a byte-order mark overrides it
	DecimalSeparator string
	Parallel         int // the most streams

	Header   []string // the names, for a file that has none
	Trim     *bool    // nil if it is not set
	SkipRows file.SkipRows
	Past     *Past // nil if no run has read the table

	// Key names the columns by which the header is found. A header cell that is
	// one of Key or Known but for case or padding takes that spelling.
	Key, Known []string
}

// Open finds the header and starts to read the rows below it.
func (s Source) Open(ctx context.Context, plan source.Planner) (_ *source.Scan, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if len(s.Key) == 0 {
		return nil, fault.Config(`a file has no primary key; name the columns that identify a row in "key"`)
	}
	f, err := openInput(ctx, s.File, s.Encoding)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			f.Close()
		}
	}()
	records, err := s.readHeader(ctx, f)
	if err != nil {
		return nil, f.Explain(err)
	}
	found := source.Found{Guessed: len(s.Header) == 0}
	for _, name := range records.names {
		found.Columns = append(found.Columns, source.Column{Name: name})
	}
	layout, err := plan(found)
	if err != nil {
		return nil, err
	}
	view, cancel := context.WithCancel(ctx)
	context.AfterFunc(view, f.Close)
	scan := &source.Scan{
		Origin:   schemas.Origin{Connector: "csv", Table: filepath.Base(s.File.Path)},
		Estimate: max(f.estimateLines()-int64(records.line-1), 0),
		Close:    func() { cancel(); f.Close() },
	}
	shared := &reading{view: view, source: s, records: records}
	scan.Streams, err = shared.streams(max(1, min(s.Parallel, int(f.Size()/streamBytes))), layout, s.DecimalSeparator)
	if err != nil {
		cancel()
		return nil, fmt.Errorf("%s: %w", s.File.Path, err)
	}
	return scan, nil
}

// badLine refuses the data at a line of the file.
func badLine(line int, format string, args ...any) error {
	return fault.Refused("line %d: %w", line, fault.Errorf(format, args...))
}
