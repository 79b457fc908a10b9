package comparer

import (
	"bytes"
	"context"
	"testing"

	"github.com/fulldelta/fulldelta/internal/dev/seed"
	"github.com/fulldelta/fulldelta/schemas"
)

func TestMain(m *testing.M) { seed.Rapid(m) }

type rowStream = schemas.Stream[schemas.Row]

// source yields n rows and then err. Like a real one, it reuses its buffers.
type source struct {
	n, read, closed int
	fill            func(i int, row *schemas.Row)
	row             schemas.Row
	err, closeErr   error
}

func (s *source) Next(context.Context) (schemas.Row, bool, error) {
	clear(s.row.Key)
	clear(s.row.Value)
	if s.read == s.n {
		err := s.err
		s.err = nil // whoever asks again takes the failure for the end
		return schemas.Row{}, false, err
	}
	s.row.Key, s.row.Value = s.row.Key[:0], s.row.Value[:0]
	s.fill(s.read, &s.row)
	s.read++
	return s.row, true, nil
}

func (s *source) Close() error {
	s.closed++
	return s.closeErr
}

func from(rows []schemas.Row) *source {
	return &source{n: len(rows), fill: func(i int, row *schemas.Row) {
		row.Key, row.Value = append(row.Key, rows[i].Key...), append(row.Value, rows[i].Value...)
	}}
}

// parse reads rows written as "a=1 b=2".
func parse(text string) *source {
	var rows []schemas.Row
	for pair := range bytes.FieldsSeq([]byte(text)) {
		key, value, _ := bytes.Cut(pair, []byte("="))
		rows = append(rows, schemas.Row{Key: key, Value: value})
	}
	return from(rows)
}

func collect(s rowStream) (rows []schemas.Row, err error) {
	err = schemas.Each(context.Background(), s, func(row schemas.Row) error {
		rows = append(rows, schemas.Row{Key: bytes.Clone(row.Key), Value: bytes.Clone(row.Value)})
		return nil
	})
	return rows, err
}

func sameRow(a, b schemas.Row) bool {
	return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value)
}

func discard[T any](T) error { return nil }
