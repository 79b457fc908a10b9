package hana

import (
	"context"
	"database/sql"
	"errors"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sqldb"
	"github.com/fulldelta/fulldelta/schemas"
)

// checkEvery is the number of rows between two looks at Next's context.
const checkEvery = 4096

var errClosed = errors.New("the read was closed before its end")

// stream yields the rows of one statement, and frees its connection as soon as
// it ends.
type stream struct {
	view      context.Context // Open's
	conn      *sqldb.HANAConn
	statement *sql.Stmt
	decoder   *decoder

	rows          *sql.Rows // nil until the first Next
	read, counted int64
	ended         bool
	err           error // why it ended; repeated, so that a failure never turns into the end
}

func (s *stream) Next(ctx context.Context) (row schemas.Row, ok bool, err error) {
	if s.ended {
		return row, false, s.err
	}
	if s.read%checkEvery == 0 {
		if err = ctx.Err(); err == nil && s.rows == nil {
			s.rows, err = s.statement.QueryContext(s.view) //nolint:rowserrcheck // confirm does
		}
		if err != nil {
			return row, false, s.end(failure(s.view, err))
		}
	}
	if !s.rows.Next() {
		return row, false, s.end(s.confirm())
	}
	if s.read++; s.read > s.counted { // not left to the end, which a repeated fetch may never bring
		return row, false, s.end(s.confirm())
	}
	if err := s.rows.Scan(s.decoder.columns...); err != nil {
		return row, false, s.end(failure(s.view, err))
	}
	if row, err = s.decoder.Row(); err != nil {
		return row, false, s.end(err)
	}
	return row, true, nil
}

// confirm returns nil only if the rows so far are all there are. The driver
// takes a fetch that brings no rows for the end.
func (s *stream) confirm() error {
	if err := s.rows.Err(); err != nil {
		return failure(s.view, err)
	}
	if s.read != s.counted {
		return fault.Transient("HANA counted %d rows but %d were read; run again, and if it stays so, "+
			"see that the source gives the same rows twice in one transaction", s.counted, s.read)
	}
	return nil
}

func (s *stream) end(err error) error {
	s.ended, s.err = true, err
	s.conn.Release() // which closes the rows and the statement
	return err
}

func (s *stream) Close() error {
	if !s.ended {
		_ = s.end(errClosed)
	}
	return nil
}
