// Package program takes a table's rows from a function of the program that embeds
// the pipeline. It knows nothing of state or sinks.
package program

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"sync"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/cell"
	"github.com/fulldelta/fulldelta/internal/stream"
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
	r.ctx, r.cancel = context.WithCancel(ctx)
	return &source.Scan{Streams: []schemas.Stream[schemas.Row]{r}, Origin: schemas.Origin{Connector: "program", Table: s.Name}, Close: func() { r.Close() }}, nil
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

	ctx     context.Context
	cancel  context.CancelFunc
	reading sync.WaitGroup
	in      *stream.Receiver // nil until Read is called
	err     error            // read's, until it has ended
}

// read has a goroutine of its own, which Read may lock to a thread. It keeps the
// first error, so that a Read which passes over it cannot shorten the table.
func (r *rows) read(out *stream.Sender) {
	defer out.Close()
	r.err = fmt.Errorf("source %q did not return", r.Name) // stands if it panics
	var first error
	err := r.Read(r.ctx, func(values ...any) error {
		if first == nil {
			first = r.send(out, values)
		}
		return first
	})
	if err != nil {
		err = fmt.Errorf("source %q: %w", r.Name, err)
	}
	r.err = cmp.Or(first, err, r.ctx.Err())
}

func (r *rows) send(out *stream.Sender, values []any) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if len(values) != len(r.Found.Columns) {
		return fault.Refused("source %q gave %d values for its %d columns; give one for each, and nil for NULL", r.Name, len(values), len(r.Found.Columns))
	}
	for i := range r.columns {
		c := &r.columns[i]
		to := &r.builder.Cells[c.to]
		value, err := driver.DefaultParameterConverter.ConvertValue(values[c.from])
		to.Null = isNull(value)
		if err == nil && !to.Null {
			c.text = appendText(c.text[:0], value, r.Found.Columns[c.from].Type.Kind)
			err = c.parser.Parse(to, c.text)
		}
		if err != nil {
			r.builder.Reject(c.to, err)
		}
	}
	row, err := r.builder.Row()
	if err != nil {
		return err
	}
	if sent := out.Send(r.ctx, &schemas.Change{Key: row.Key, After: row.Value}); !sent {
		return r.ctx.Err()
	}
	return nil
}

func (r *rows) Next(ctx context.Context) (schemas.Row, bool, error) {
	if r.in == nil {
		var out *stream.Sender
		out, r.in = stream.NewPipe()
		r.reading.Go(func() { r.read(out) })
	}
	c, err := r.in.Receive(ctx)
	if err != nil {
		return schemas.Row{}, false, err
	} else if c == nil {
		return schemas.Row{}, false, r.err
	}
	return schemas.Row{Key: c.Key, Value: c.After}, true, nil
}

func (r *rows) Close() error {
	r.cancel()
	r.reading.Wait()
	return nil
}
