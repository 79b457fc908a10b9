package mysql

import (
	"cmp"
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/cell"
	"github.com/fulldelta/fulldelta/schemas"
)

// decoder makes rows from the driver's values.
type decoder struct {
	builder *source.Builder
	fields  []field // to select
	columns []column
}

func newDecoder(rel *relation, layout *source.Layout) (*decoder, error) {
	d := &decoder{builder: source.NewBuilder(layout.Table)}
	for i, place := range layout.Fields {
		if place.From < 0 {
			continue
		}
		f, want := rel.fields[place.From], layout.Table.Columns[i]
		if !f.readable {
			return nil, fault.Config(`column %q has a MySQL type that cannot be read; list it under "exclude", or convert it in a "query", as with CAST`, f.name)
		}
		spelling := *cmp.Or(place.Spelling, &source.Spelling{})
		parser, err := cell.NewParser(want.Type, spelling, cell.Options{Database: true})
		if err != nil {
			return nil, fault.Config("column %q: %w", want.Name, err)
		}
		d.fields = append(d.fields, f)
		d.columns = append(d.columns, column{
			has: f.Type, wants: want.Type.Kind, index: i, parser: parser, spelt: place.Spelling != nil || f.Type != want.Type,
			zeroIsNull: isDay(f.Kind) && slices.Contains(spelling.NullIf, zeroDate),
		})
	}
	return d, nil
}

func (d *decoder) row(values []driver.Value) (*schemas.Row, error) {
	for i := range d.columns {
		c := &d.columns[i]
		if err := c.set(&d.builder.Cells[c.index], values[i]); err != nil {
			d.builder.Reject(c.index, err)
		}
	}
	return d.builder.Row()
}

// column sets one cell of each row. A value goes through its text and the parser
// if the settings ask for that, or if it is out of the ordinary.
type column struct {
	has    schemas.Type
	wants  schemas.Kind
	index  int // in the table
	parser *cell.Parser
	spelt  bool // every value goes through the parser

	zeroIsNull bool // with a time of day too
	text       []byte
}

func (c *column) set(v *schemas.Value, value driver.Value) error {
	v.Null = value == nil
	switch value := value.(type) {
	case nil:
		return nil
	case []byte:
		return c.setBytes(v, value)
	case int64:
		return c.setInt(v, value)
	case float32:
		return c.setFloat(v, float64(value), schemas.Float)
	case float64:
		return c.setFloat(v, value, schemas.Double)
	}
	return fmt.Errorf("the driver gave a value of the type %T", value)
}

func (c *column) setInt(v *schemas.Value, n int64) error {
	if !c.spelt && (c.has.Kind == schemas.Int || c.has.Kind == schemas.Long) {
		v.Int = n
		return nil
	}
	c.text = strconv.AppendInt(c.text[:0], n, 10)
	return c.parser.Parse(v, c.text)
}

func (c *column) setFloat(v *schemas.Value, f float64, kind schemas.Kind) error {
	v.Float = f
	if !c.spelt && c.has.Kind == kind {
		return nil
	}
	c.text = schemas.Type{Kind: kind}.Append(c.text[:0], v)
	return c.parser.Parse(v, c.text)
}

// setBytes also gets decimals, dates, times and the largest integers, as text.
func (c *column) setBytes(v *schemas.Value, b []byte) error {
	v.Bytes = b
	switch kind := c.has.Kind; {
	case !c.spelt && (kind == schemas.String || kind == schemas.Bytes):
		return nil
	case !c.spelt && isDay(kind):
		var plain bool
		if v.Int, plain = plainMoment(kind, b); plain {
			return nil
		}
	case kind == schemas.Bytes:
		c.text = c.has.Append(c.text[:0], v)
		b = c.text
	case c.zeroIsNull && isZeroDate(b):
		v.Null = true
		return nil
	}
	err := c.parser.Parse(v, b)
	if err != nil && c.has.Kind == schemas.Time && c.wants == schemas.Time {
		return fmt.Errorf(`the TIME %q is no time of day; under "types", give the column "string" or "null_if"`, b)
	}
	return err
}
