package postgres

import (
	"context"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/schemas"
)

// cursor implements dbkit.Cursor.
type cursor struct {
	ctx     context.Context // ends with Open's context, or on Release
	cancel  context.CancelFunc
	conn    loan
	query   statement
	decoder *decoder
	read    *reading
	result  *pgconn.ResultReader // nil until the first Next
	locks   *lockWatch           // nil unless the statement can need more locks
}

func newStream(ctx context.Context, conn loan, query statement, decoder *decoder, read *reading) schemas.Stream[schemas.Row] {
	ctx, cancel := context.WithCancel(ctx)
	return dbkit.Stream(&cursor{ctx: ctx, cancel: cancel, conn: conn, query: query, decoder: decoder, read: read})
}

func (c *cursor) Next() (*schemas.Row, error) {
	if c.result == nil {
		if err := c.start(); err != nil {
			return nil, err
		}
	}
	if !c.result.NextRow() {
		return nil, c.confirm()
	}
	return c.decoder.row(c.result.Values())
}

// start sends the statement, which resolves the source's names anew. It decodes no row of another table.
func (c *cursor) start() error {
	if c.read.callsFunctions {
		c.locks = c.conn.WatchLocks(c.ctx, c.read.view.lockWait)
	}
	c.result = c.query.run(c.ctx, c.conn.Conn, c.decoder.formats)
	for i, now := range c.result.FieldDescriptions() {
		if was := c.read.fields[c.decoder.from[i]]; now.TableOID != was.TableOID || now.DataTypeOID != was.DataTypeOID {
			return fault.Transient("the table behind column %q was replaced after the read began; run again", was.Name)
		}
	}
	return nil
}

// confirm returns nil only if the rows so far are all there are.
func (c *cursor) confirm() error {
	_, err := c.result.Close()
	if err == nil {
		err = c.read.checkEnd(c.ctx, c.conn.Conn)
	}
	if err == nil {
		return nil
	} else if c.locks != nil {
		err = c.locks.Explain(err)
	}
	return quotingRows(failure(c.ctx, raced(err)))
}

func (c *cursor) Release() {
	c.cancel() // first, or closing the result would read all its rows
	if c.locks != nil {
		c.locks.Stop()
	}
	if c.result != nil {
		_, _ = c.result.Close()
	}
	c.conn.end()
}
