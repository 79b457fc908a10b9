package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fulldelta/fulldelta/internal/sqldb"
	"github.com/fulldelta/fulldelta/schemas"
)

// checkEvery is the number of rows between two looks at Next's context.
const checkEvery = 4096

var errClosed = errors.New("the read was closed before its end")

// stream yields the rows of one statement, and frees its connection as soon as
// it ends.
type stream struct {
	view    context.Context // ends with Open's context, or on Close
	cancel  context.CancelFunc
	conn    *sqldb.PostgresConn
	sql     string
	decoder *decoder

	result *pgconn.ResultReader // nil until the first Next
	rows   uint
	ended  bool
	err    error // why it ended; repeated, so that a failure never turns into the end
}

func newStream(ctx context.Context, conn *sqldb.PostgresConn, sql string, decoder *decoder) *stream {
	view, cancel := context.WithCancel(ctx)
	return &stream{view: view, cancel: cancel, conn: conn, sql: sql, decoder: decoder}
}

func (s *stream) Next(ctx context.Context) (schemas.Row, bool, error) {
	if s.ended {
		return schemas.Row{}, false, s.err
	}
	if s.rows%checkEvery == 0 {
		if err := ctx.Err(); err != nil {
			return schemas.Row{}, false, s.end(err)
		}
		if s.result == nil {
			s.result = s.conn.PgConn().ExecParams(s.view, s.sql, nil, nil, nil, s.decoder.formats)
		}
	}
	if !s.result.NextRow() {
		return schemas.Row{}, false, s.end(s.confirm())
	}
	s.rows++
	row, err := s.decoder.row(s.result.Values())
	if err != nil {
		return schemas.Row{}, false, s.end(err)
	}
	return row, true, nil
}

// confirm returns nil only if the rows so far are all there are. The view is
// checked again because a table that a function reads is locked only on its call.
func (s *stream) confirm() error {
	_, err := s.result.Close()
	if err == nil {
		err = checkView(s.view, s.conn)
	}
	if err != nil {
		return failure(s.view, err)
	}
	return nil
}

func (s *stream) end(err error) error {
	s.ended, s.err = true, err
	s.cancel() // first, or closing the result would read all its rows
	if s.result != nil {
		_, _ = s.result.Close()
	}
	s.conn.Release()
	return err
}

func (s *stream) Close() error {
	if !s.ended {
		_ = s.end(errClosed)
	}
	return nil
}
