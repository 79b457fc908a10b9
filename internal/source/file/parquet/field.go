package parquet

import (
	"bytes"
	"cmp"
	"slices"
	"unicode/utf8"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/cell"
	"github.com/fulldelta/fulldelta/internal/source/file"
	"github.com/fulldelta/fulldelta/schemas"
)

// field turns a value of the file's type into a cell of the table's.
type field struct {
	from     *column
	to       *schemas.Value
	want     schemas.Kind
	spelling source.Spelling
	parser   *cell.Parser
	spelt    bool // every value goes through its text and the parser
	trim     bool
}

// newField returns a field that has yet to be given its column and cell.
// Text is parsed as a CSV's is, and any other type as a database's.
func (s Source) newField(n *node, want schemas.Type, spelling *source.Spelling, marks *cell.Marks) (f field, err error) {
	own := n.scalar.Type
	f = field{want: want.Kind, spelling: *cmp.Or(spelling, &source.Spelling{})}
	if isTemporal(own.Kind) && isTemporal(want.Kind) {
		f.spelling.Format = "" // it describes the same table as text
	}
	options := cell.Options{Database: true}
	if own.Kind == schemas.String {
		options = cell.Options{DecimalSeparator: s.DecimalSeparator, Marks: marks}
		f.trim = s.trims()
	}
	f.spelt = !sameForm(own, want) || len(f.spelling.NullIf) > 0 || f.spelling.Clamp || f.spelling.ReplaceInvalid || f.trim
	f.parser, err = cell.NewParser(want, f.spelling, options)
	return f, err
}

func (s Source) trims() bool { return s.Trim != nil && *s.Trim }

func (s Source) trimmed(text []byte) []byte {
	if s.trims() {
		return file.Trim(text)
	}
	return text
}

// sameForm reports whether a value of one type is one of the other as it is, if it is in range.
func sameForm(a, b schemas.Type) bool {
	both := func(x, y schemas.Kind) bool { return (a.Kind == x || a.Kind == y) && (b.Kind == x || b.Kind == y) }
	return a.Kind == b.Kind && a.Scale == b.Scale || both(schemas.Int, schemas.Long) || both(schemas.Timestamp, schemas.TimestampTZ)
}

// direct reports whether the column can be read straight into the cell.
func (f *field) direct() bool {
	return !f.spelt && f.from.scalar.form != asNanos && f.from.scalar.form != asInt96
}

func (f *field) convert() error {
	c := f.from
	if c.Null || !f.spelt && c.nanos == 0 {
		f.to.Null, f.to.Int, f.to.Float, f.to.Bytes = c.Null, c.Int, c.Float, c.Bytes
		return nil
	}
	text := c.text()
	if f.spelling.ReplaceInvalid && !utf8.Valid(text) {
		text = bytes.ToValidUTF8(text, []byte("\uFFFD"))
	}
	if f.trim {
		text = file.Trim(text)
	}
	if isTemporal(c.scalar.Kind) && isTemporal(f.want) && !slices.Contains(f.spelling.NullIf, string(text)) {
		return f.convertTime(text)
	}
	return f.parser.Parse(f.to, text)
}

func (f *field) convertTime(text []byte) error {
	c := f.from
	least, _ := c.scalar.Kind.Range()
	switch {
	case f.spelling.Clamp && c.Int < least && c.scalar.Kind != schemas.Time:
		text = []byte("-infinity") // the parser knows no years below zero
	case c.nanos == 0 || f.want == schemas.Date:
	case !f.spelling.Typed:
		return fault.Errorf(`%q is finer than a microsecond; under "types", make the column %q to cut it, or "string" to keep it`, fault.Data(text), c.scalar.String())
	default:
		c.nanos = 0
		text = c.text()
	}
	return f.parser.Parse(f.to, text)
}
