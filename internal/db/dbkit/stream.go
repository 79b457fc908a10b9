package dbkit

import (
	"context"
	"errors"

	"github.com/fulldelta/fulldelta/schemas"
)

// checkEvery is the number of rows between two looks at Next's context.
const checkEvery = 4096

var errClosed = errors.New("the read was closed before its end")

// Cursor reads the rows of one statement on a connection of its own.
type Cursor interface {
	// Next returns nil with an error, or once it is sure that no row is left.
	// Rows go by pointer because copying one at each step costs more than the steps.
	Next() (*schemas.Row, error)
	// Release frees the connection. It is called once, and last.
	Release()
}

// Stream yields a cursor's rows, and releases it as soon as they end.
func Stream(cursor Cursor) schemas.Stream[schemas.Row] { return &stream{cursor: cursor} }

type stream struct {
	cursor Cursor // nil once it has ended
	rows   uint
	err    error // why it ended; repeated, so that a failure never turns into the end
}

func (s *stream) Next(ctx context.Context) (schemas.Row, bool, error) {
	if s.rows%checkEvery == 0 && ctx.Err() != nil {
		s.end(ctx.Err())
	}
	if s.cursor == nil {
		return schemas.Row{}, false, s.err
	}
	s.rows++
	row, err := s.cursor.Next()
	if row == nil {
		s.end(err)
		return schemas.Row{}, false, err
	}
	return schemas.Row{Key: row.Key, Value: row.Value}, true, nil
}

func (s *stream) Close() error {
	s.end(errClosed)
	return nil
}

func (s *stream) end(err error) {
	if s.cursor != nil {
		s.cursor.Release()
		s.cursor, s.err = nil, err
	}
}
