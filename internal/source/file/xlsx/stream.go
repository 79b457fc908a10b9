package xlsx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/cell"
	"github.com/fulldelta/fulldelta/internal/source/file"
	"github.com/fulldelta/fulldelta/schemas"
)

const (
	keptDigits = 15   // by a spreadsheet, of a number that is typed or shown
	longNumber = 1e15 // the least with more digits
)

var errNoValue = errors.New("its formula has no stored result; open the workbook in a spreadsheet and save it, or have values written in place of formulas")

// stream yields a table's rows.
type stream struct {
	source Source
	table  *table
	fields []field
	codec  *schemas.Codec
	values []schemas.Value

	// Of the last row.
	texts    [][]byte
	totalIn  string // as SkipRows.TotalIn gives it
	totalRow int

	ended bool
	err   error
}

var _ file.Placed = (*stream)(nil)

func newStream(of Source, t *table, layout *source.Layout) (*stream, error) {
	s := &stream{source: of, table: t, codec: schemas.NewCodec(layout.Table), values: layout.Blank()}
	typed := cell.Options{DecimalSeparator: of.DecimalSeparator, Marks: new(cell.Marks)}
	for i, from := range layout.Fields {
		if from.From < 0 {
			continue
		}
		column := layout.Table.Columns[i]
		f, err := newField(column.Type, *cmp.Or(from.Spelling, &source.Spelling{}), typed)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", column.Name, err)
		}
		f.column, f.from = i, from.From
		s.fields, t.read = append(s.fields, f), append(t.read, t.header.places[f.from])
	}
	slices.Sort(t.read)
	return s, nil
}

func (s *stream) Next(ctx context.Context) (schemas.Row, bool, error) {
	if err := cmp.Or(ctx.Err(), s.table.view.Err(), s.err); err != nil || s.ended {
		return schemas.Row{}, false, err
	}
	row, ok, err := s.nextRow()
	if !ok {
		s.ended, s.err = true, s.table.explain(err)
	}
	if !ok && s.err == nil && s.totalIn != "" && s.source.Warn != nil {
		s.source.Warn(file.KeptTotal, s.source.File.Path, "row", s.totalRow, "column", s.totalIn)
	}
	return row, ok, s.err
}

// noteTotal looks at a row that may be the sheet's last.
func (s *stream) noteTotal() {
	t := s.table
	s.texts = s.texts[:0]
	for _, c := range t.cells {
		s.texts = append(s.texts, c.text)
	}
	s.totalIn, s.totalRow = s.source.SkipRows.TotalIn(t.header.names, s.texts), t.sheet.row
}

func (s *stream) nextRow() (schemas.Row, bool, error) {
	t := s.table
	if ok, err := t.next(); !ok {
		return schemas.Row{}, false, err
	}
	for i := range s.fields {
		f := &s.fields[i]
		if err := f.parse(&s.values[f.column], t.cells[f.from]); err != nil {
			return schemas.Row{}, false, t.badCell(f.from, err)
		}
	}
	row, err := s.codec.Encode(s.values)
	if err != nil {
		// A key is often empty because it is merged with the one above.
		return schemas.Row{}, false, cmp.Or(t.finish(), fault.Refused("%s: %w", s.Place(), err))
	}
	s.noteTotal()
	return row, true, nil
}

// Place implements file.Placed.
func (s *stream) Place() string { return "row " + strconv.Itoa(s.table.sheet.row) }

// Close leaves the file to the scan.
func (s *stream) Close() error { return nil }

// field is where a column of the table comes from.
type field struct {
	column int // of the table
	from   int // an index into the header's names

	typ    schemas.Type
	nullIf []string
	typed  *cell.Parser // for what a person typed as text, by the settings
	native *cell.Parser // for numbers and times, which have one spelling
}

func newField(typ schemas.Type, spelling source.Spelling, typed cell.Options) (f field, err error) {
	f = field{typ: typ, nullIf: spelling.NullIf}
	f.typed, err = cell.NewParser(typ, spelling, typed)
	if err != nil {
		return f, err
	}
	spelling.Format = ""
	f.native, err = cell.NewParser(typ, spelling, cell.Options{DecimalSeparator: "."})
	return f, err
}

func (f *field) parse(v *schemas.Value, c value) error {
	switch {
	case c.kind == textValue:
		return f.typed.Parse(v, c.text)
	case c.kind == noValue:
		return errNoValue
	case slices.Contains(f.nullIf, string(c.text)):
		v.Null = true
		return nil
	case c.kind == errorValue:
		return fault.Errorf(`it holds the error %.60q; correct it or, under "types", list it in "null_if"`, fault.Data(c.text))
	case c.kind == numberValue:
		return f.parseNumber(v, c)
	}
	return f.native.Parse(v, c.text)
}

func (f *field) parseNumber(v *schemas.Value, c value) error {
	size := math.Abs(c.number)
	switch f.typ.Kind {
	case schemas.Date, schemas.Time, schemas.Timestamp, schemas.TimestampTZ:
		// Digits such as 20181003 are read as they are in a CSV file.
		if f.typed.Parse(v, c.text) != nil {
			return fault.Errorf(`the number %.60s is not a valid %s; give the cell a date or time format or, under "types", set "format" or list it in "null_if"`, fault.Data(c.text), f.typ)
		}
		return nil
	case schemas.String, schemas.Long:
		if size >= longNumber {
			return fault.Errorf(`the number %.60s has more than the %d digits that a spreadsheet keeps, so the last may be wrong; export the column as text, or make it "decimal" or "double" under "types"`, fault.Data(c.text), keptDigits)
		}
	}
	err := f.native.Parse(v, c.text)
	// Arithmetic leaves noise past the digits that a spreadsheet keeps, as in
	// 0.30000000000000004. It is dropped if the type's digits all lie before those.
	if err != nil && size < math.Pow10(keptDigits-1-f.typ.Scale) {
		kept, _ := strconv.ParseFloat(strconv.FormatFloat(c.number, 'e', keptDigits-1, 64), 64)
		return f.native.Parse(v, appendNumber(nil, kept, format{}))
	}
	return err
}
