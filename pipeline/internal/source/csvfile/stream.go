package csvfile

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/pipeline/internal/source"
	"github.com/fulldelta/fulldelta/pipeline/internal/source/cell"
	"github.com/fulldelta/fulldelta/schemas"
)

// batches is how many go round: one being filled, one waiting and one being typed.
const batches = 3

// stream types and encodes rows while a goroutine splits the next ones.
type stream struct {
	records *records
	fields  []field
	codec   *schemas.Codec
	cells   []schemas.Value

	full, spare chan *batch
	batch       *batch
	row         int   // the next in batch
	err         error // once set, every Next returns it

	stopped <-chan struct{}
	cause   func() error
	stop    func()
}

// field is where a column of the table comes from.
type field struct {
	from   int // an index into records.names, or -1
	parser *cell.Parser
}

func newStream(r *records, layout *source.Layout, decimalSeparator string) (*stream, error) {
	s := &stream{
		records: r,
		codec:   schemas.NewCodec(layout.Table),
		cells:   make([]schemas.Value, len(layout.Fields)),
		full:    make(chan *batch, batches),
		spare:   make(chan *batch, batches),
		batch:   &batch{},
	}
	for range batches - 1 {
		s.spare <- &batch{}
	}
	for i, f := range layout.Fields {
		column := layout.Table.Columns[i]
		var spelling source.Spelling
		if f.Spelling != nil {
			spelling = *f.Spelling
		}
		parser, err := cell.NewParser(column.Type, spelling, cell.Options{DecimalSeparator: decimalSeparator})
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", column.Name, err)
		}
		s.fields, s.cells[i].Null = append(s.fields, field{f.From, parser}), f.From < 0
	}
	return s, nil
}

// start sets a goroutine to fill batches until the file ends or stop is called.
func (s *stream) start(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var reading sync.WaitGroup
	s.stopped, s.cause = ctx.Done(), ctx.Err
	s.stop = sync.OnceFunc(func() {
		cancel()
		s.records.file.close() // first, so that a read under way fails
		reading.Wait()
	})
	reading.Go(func() {
		for last := false; !last; {
			select {
			case <-ctx.Done():
				return
			case b := <-s.spare:
				s.records.fill(b)
				last = b.last
				s.full <- b
			}
		}
	})
}

func (s *stream) Next(ctx context.Context) (row schemas.Row, ok bool, err error) {
	for s.err == nil && s.row == len(s.batch.lines) {
		if s.batch.last {
			return row, false, s.batch.err
		}
		s.err = s.nextBatch(ctx)
	}
	if s.err != nil {
		return row, false, s.err
	}
	if row, err = s.encode(); err != nil {
		s.err = s.records.file.explain(err)
		return row, false, s.err
	}
	s.row++
	return row, true, nil
}

func (s *stream) nextBatch(ctx context.Context) error {
	s.spare <- s.batch
	select {
	case s.batch = <-s.full:
		s.row = 0
	case <-ctx.Done():
	case <-s.stopped:
	}
	return cmp.Or(ctx.Err(), s.cause())
}

func (s *stream) encode() (schemas.Row, error) {
	names, line := s.records.names, s.batch.lines[s.row]
	for i, f := range s.fields {
		if f.from < 0 {
			continue
		}
		if err := f.parser.Parse(&s.cells[i], s.batch.cell(s.row*len(names)+f.from)); err != nil {
			return schemas.Row{}, fault.Refused("line %d, column %q: %w", line, names[f.from], err)
		}
	}
	row, err := s.codec.Encode(s.cells)
	if err != nil {
		return row, badLine(line, "%w", err)
	}
	return row, nil
}

func (s *stream) Close() error {
	s.stop()
	return nil
}
