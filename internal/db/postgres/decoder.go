package postgres

import (
	"cmp"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/cell"
	"github.com/fulldelta/fulldelta/schemas"
)

// decoder makes rows from what one connection receives.
type decoder struct {
	from     []int   // the relation's fields to select
	formats  []int16 // binary or text, for each of them
	columns  []column
	builder  *source.Builder
	keysOnly bool
}

type column struct {
	index  int // in the table
	decode decodeFunc
}

func newDecoder(rel *relation, layout *source.Layout) (*decoder, error) {
	table := layout.Table
	d := &decoder{builder: source.NewBuilder(table), keysOnly: layout.KeysOnly}
	for i, field := range layout.Fields {
		if field.From < 0 {
			continue
		}
		want, format := table.Columns[i].Type, int16(pgtype.BinaryFormatCode)
		have, decode := wireType(rel.fields[field.From])
		if field.Spelling != nil || have != want {
			parser, err := cell.NewParser(want, *cmp.Or(field.Spelling, &source.Spelling{}), cell.Options{Database: true})
			if err != nil {
				return nil, fault.Config("column %q: %w", table.Columns[i].Name, err)
			}
			decode, format = parser.Parse, pgtype.TextFormatCode
		} else if have.Kind == schemas.String {
			format = pgtype.TextFormatCode
		}
		d.from, d.formats = append(d.from, field.From), append(d.formats, format)
		d.columns = append(d.columns, column{i, decode})
	}
	return d, nil
}

func (d *decoder) row(values [][]byte) (*schemas.Row, error) {
	for i, c := range d.columns {
		v := &d.builder.Cells[c.index]
		v.Null = values[i] == nil
		if v.Null {
			continue
		}
		if err := c.decode(v, values[i]); err != nil {
			d.builder.Reject(c.index, err)
		}
	}
	if d.keysOnly {
		return d.builder.Key()
	}
	return d.builder.Row()
}
