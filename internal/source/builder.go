package source

import (
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/schemas"
)

// Builder makes a layout's rows from a database's values, one row at a time.
type Builder struct {
	Cells []schemas.Value // for the caller to set; one that is not read stays NULL

	table *schemas.Table
	codec *schemas.Codec
	row   schemas.Row
	bad   int
	cause error
}

// NewBuilder returns a Builder whose cells are all NULL.
func NewBuilder(table *schemas.Table) *Builder {
	b := &Builder{Cells: make([]schemas.Value, len(table.Columns)), table: table, codec: schemas.NewCodec(table)}
	for i := range b.Cells {
		b.Cells[i].Null = true
	}
	return b
}

// Reject notes that a cell's value does not fit. The caller goes on with the
// row, since the message needs the key, which may come later.
func (b *Builder) Reject(column int, cause error) {
	if b.cause == nil || b.table.IsKey(column) {
		b.bad, b.cause = column, cause
	}
}

// Key is Row without a value, for rows that have passed it before.
func (b *Builder) Key() (*schemas.Row, error) {
	if b.cause != nil {
		return b.Row()
	}
	b.row = schemas.Row{Key: b.codec.Key(b.Cells)}
	return &b.row, nil
}

// Row encodes the cells, into a row that is valid until the next call. Every error is fault.ErrRefused.
func (b *Builder) Row() (*schemas.Row, error) {
	if cause := b.cause; cause != nil {
		b.cause = nil
		if b.table.IsKey(b.bad) && !b.table.Columns[b.bad].Secret {
			return nil, fault.Refused("key column %q: %w", b.table.Columns[b.bad].Name, cause)
		}
		return nil, fault.Refused("%w", b.codec.CellError(b.Cells, b.bad, cause))
	}
	var err error
	b.row, err = b.codec.Encode(b.Cells)
	if err != nil {
		return nil, fault.Refused("%w", err)
	}
	return &b.row, nil
}
