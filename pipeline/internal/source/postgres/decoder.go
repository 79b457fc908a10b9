package postgres

import (
	"cmp"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/pipeline/internal/source"
	"github.com/fulldelta/fulldelta/pipeline/internal/source/cell"
	"github.com/fulldelta/fulldelta/schemas"
)

// decoder makes rows from what one connection receives.
type decoder struct {
	from    []int   // the relation's fields to select
	formats []int16 // binary or text, for each of them
	columns []column

	table *schemas.Table
	codec *schemas.Codec
	cells []schemas.Value
}

type column struct {
	index  int // in the table
	decode decodeFunc
}

func newDecoder(rel *relation, layout *source.Layout) (*decoder, error) {
	table := layout.Table
	d := &decoder{table: table, codec: schemas.NewCodec(table), cells: make([]schemas.Value, len(table.Columns))}
	for i, field := range layout.Fields {
		if field.From < 0 {
			d.cells[i].Null = true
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

func (d *decoder) row(values [][]byte) (schemas.Row, error) {
	var bad int
	var cause error
	for i, c := range d.columns {
		v := &d.cells[c.index]
		if v.Null = values[i] == nil; v.Null {
			continue
		}
		// Go on after an error: its message needs the key, which may come later.
		if err := c.decode(v, values[i]); err != nil && (cause == nil || d.table.IsKey(c.index)) {
			bad, cause = c.index, err
		}
	}
	if cause != nil {
		if d.table.IsKey(bad) {
			return schemas.Row{}, fault.Refused("key column %q: %w", d.table.Columns[bad].Name, cause)
		}
		return schemas.Row{}, fault.Refused("%w", d.codec.CellError(d.cells, bad, cause))
	}
	row, err := d.codec.Encode(d.cells)
	if err != nil {
		return row, fault.Refused("%w", err)
	}
	return row, nil
}
