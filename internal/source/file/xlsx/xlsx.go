// Package xlsx reads one worksheet of a workbook as a table, by the values that
// its cells hold. It knows nothing of paths, state or sinks.
//
// It reads the zip and the XML itself. The row iterator of excelize ends without
// an error on a sheet that is cut short, which would become deletes, and that
// library holds the whole zip in memory.
package xlsx

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/file"
	"github.com/fulldelta/fulldelta/schemas"
)

// The stated limits, which docs/workbooks.md repeats.
const (
	maxRows    = 1 << 20 // a spreadsheet's,
	maxColumns = 1 << 14 // as are these

	maxUnzippedBytes  = 16 << 30
	maxRatio          = 250       // of the unzipped size to the file's,
	anyRatioBytes     = 256 << 20 // if it is above this
	maxDirectoryBytes = 4 << 20   // the zip's list of parts
	maxIndexBytes     = 64 << 20  // a part that lists sheets, links or styles,
	maxEntries        = 1 << 17   // and the entries of one kind in it

	maxSharedBytes   = 4<<30 - 1
	maxSharedStrings = 200_000_000

	maxDepth     = 32
	maxCellBytes = 1 << 20 // also of a tag
	maxRowBytes  = 16 << 20

	maxHeadRows  = 100      // the header is among this many rows that are not blank,
	maxHeadBytes = 16 << 20 // and starts within these
)

// Source is a worksheet.
type Source struct {
	File             file.Ref
	Sheet            string // empty for the only one that holds data
	DecimalSeparator string // of numbers in text cells
	TempDir          string // for shared strings that do not fit in memory

	Header   []string // the names from column A on, for a sheet that has none
	Trim     *bool    // nil if it is not set
	SkipRows file.SkipRows

	Warn func(message, path string, attrs ...any) // may be nil

	// Key names the columns by which the header is found. A header cell that is
	// one of Key or Known but for case or padding takes that spelling.
	Key, Known []string
}

// Open finds the sheet and its header, and starts to read the rows below it.
func (s Source) Open(ctx context.Context, plan source.Planner) (_ *source.Scan, err error) {
	if len(s.Key) == 0 {
		return nil, fault.Config(`a file has no primary key; name the columns that identify a row in "key"`)
	}
	t, err := s.openTable(ctx, s.findHeader)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			t.close()
		}
	}()
	layout, err := plan(source.Found{Columns: t.header.columns(), Guessed: len(s.Header) == 0})
	if err != nil {
		return nil, err
	}
	rows, err := newStream(s, t, layout)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.File.Path, err)
	}
	return &source.Scan{
		Streams:  []schemas.Stream[schemas.Row]{rows},
		Origin:   schemas.Origin{Connector: "xlsx", Table: filepath.Base(s.File.Path)},
		Estimate: int64(max(t.sheet.claimedRows-t.header.row, 0)),
		Close:    t.close,
	}, nil
}

// Survey finds the header by the shape of the rows, and ignores Key. It gives
// a cell without a value as empty, and leaves it and merged cells for a run to
// refuse, since their column may not be read.
func (s Source) Survey(ctx context.Context) (*file.Survey, error) {
	t, err := s.openTable(ctx, guessHeader)
	if err != nil {
		return nil, err
	}
	defer t.close()
	survey := &file.Survey{Columns: t.header.columns()}
	if t.header.row > 0 {
		survey.Header = fmt.Sprintf("row %d", t.header.row)
	}
	survey.Rows = func(ctx context.Context, visit func([][]byte) bool) error {
		return s.surveyRows(ctx, len(survey.Columns), visit)
	}
	return survey, nil
}

func (s Source) surveyRows(ctx context.Context, columns int, visit func([][]byte) bool) error {
	t, err := s.openTable(ctx, guessHeader)
	if err != nil {
		return err
	}
	defer t.close()
	if len(t.cells) != columns {
		return fault.Refused("%s changed while it was read; try again once it is complete", s.File.Path)
	}
	texts := make([][]byte, columns)
	for {
		ok, err := t.next()
		if !ok {
			return t.explain(err)
		}
		for i, c := range t.cells {
			texts[i] = c.text
			if c.kind == errorValue {
				texts[i] = nil
			}
		}
		if !visit(texts) {
			return nil
		}
	}
}

// damaged refuses a workbook that breaks its format's rules.
func damaged(format string, args ...any) error {
	return fault.Refused("the workbook is cut short or damaged%s; copy or export it again", fault.Aside(fmt.Sprintf(" (%.200s)", fmt.Sprintf(format, args...))))
}

// pastLimit refuses a workbook for a size.
func pastLimit(format string, args ...any) error {
	return fault.Refused("%s, which is the limit; check what wrote the workbook, or export the table as CSV or Parquet", fmt.Sprintf(format, args...))
}
