// Package program takes a table's rows from a function of the program that embeds
// the pipeline. It knows nothing of state or sinks.
package program

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"iter"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/pipeline/internal/source"
	"github.com/fulldelta/fulldelta/pipeline/internal/source/cell"
	"github.com/fulldelta/fulldelta/schemas"
)

// Source is a function with the description of its rows.
type Source struct {
	Name  string
	Found source.Found
	Read  func(ctx context.Context, add func(values ...any) error) error
}

// Open implements source.Source. Read is not called until a row is asked for.
func (s *Source) Open(ctx context.Context, plan source.Planner) (*source.Scan, error) {
	layout, err := plan(s.Found)
	if err != nil {
		return nil, err
	}
	r := &rows{Source: s, builder: source.NewBuilder(layout.Table)}
	for i, field := range layout.Fields {
		if field.From < 0 {
			continue
		}
		// With a database's rules, a time's seventh digit would be cut unasked.
		spelling := cmp.Or(field.Spelling, new(source.Spelling))
		parser, err := cell.NewParser(layout.Table.Columns[i].Type, *spelling, cell.Options{Database: spelling.Typed, DecimalSeparator: "."})
		if err != nil {
			return nil, fault.Config("column %q: %w", layout.Table.Columns[i].Name, err)
		}
		r.columns = append(r.columns, column{from: field.From, to: i, parser: parser})
	}
	r.next, r.stop = iter.Pull(func(yield func(schemas.Row) bool) { r.read(ctx, yield) })
	return &source.Scan{Streams: []schemas.Stream[schemas.Row]{r}, Origin: schemas.Origin{Connector: "program", Table: s.Name}, Close: r.stop}, nil
}

type column struct {
	from, to int
	parser   *cell.Parser
	text     []byte
}

type rows struct {
	*Source
	columns []column
	builder *source.Builder
	next    func() (schemas.Row, bool)
	stop    func()
	err     error
}

var errStopped = errors.New("the run has stopped reading")

// read keeps the first error, so that a Read which passes over it cannot shorten the table.
func (r *rows) read(ctx context.Context, yield func(schemas.Row) bool) {
	err := r.Read(ctx, func(values ...any) error {
		if r.err = cmp.Or(r.err, ctx.Err()); r.err != nil {
			return r.err
		}
		var row schemas.Row
		if row, r.err = r.row(values); r.err == nil && !yield(row) {
			r.err = errStopped
		}
		return r.err
	})
	if err != nil {
		err = fmt.Errorf("source %q: %w", r.Name, err)
	}
	r.err = cmp.Or(r.err, err, ctx.Err())
}

func (r *rows) row(values []any) (schemas.Row, error) {
	if len(values) != len(r.Found.Columns) {
		return schemas.Row{}, fault.Refused("source %q gave %d values for its %d columns; give one for each, and nil for NULL", r.Name, len(values), len(r.Found.Columns))
	}
	for i := range r.columns {
		c := &r.columns[i]
		to := &r.builder.Cells[c.to]
		value, err := driver.DefaultParameterConverter.ConvertValue(values[c.from])
		if to.Null = isNull(value); err == nil && !to.Null {
			c.text = appendText(c.text[:0], value, r.Found.Columns[c.from].Type.Kind)
			err = c.parser.Parse(to, c.text)
		}
		if err != nil {
			r.builder.Reject(c.to, err)
		}
	}
	return r.builder.Row()
}

func (r *rows) Next(context.Context) (schemas.Row, bool, error) {
	row, ok := r.next()
	return row, ok, r.err
}

func (r *rows) Close() error {
	r.stop()
	return nil
}
