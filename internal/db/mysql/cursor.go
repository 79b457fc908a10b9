package mysql

import (
	"context"
	"database/sql/driver"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/schemas"
)

// cursor implements dbkit.Cursor, for a member whose turn it is.
type cursor struct {
	ctx     context.Context // Open's
	view    *view
	sql     string
	decoder *decoder
	done    func()

	result *result // nil until the first Next
	values []driver.Value
}

func (c *cursor) Next() (*schemas.Row, error) {
	if c.result == nil {
		if err := c.start(); err != nil {
			return nil, quotingRows(failure(c.ctx, err))
		}
	}
	more, err := c.result.next(c.ctx, c.values)
	if more {
		return c.decoder.row(c.values)
	}
	if err == nil {
		err = c.view.conn.confirm(c.ctx)
	}
	c.view.lost = err != nil
	return nil, quotingRows(failure(c.ctx, err))
}

// start takes the view for lost until the last row has come.
func (c *cursor) start() (err error) {
	if c.view.lost {
		return dbkit.ViewLost()
	}
	c.view.lost, c.values = true, make([]driver.Value, len(c.decoder.fields))
	c.result, err = c.view.conn.query(c.ctx, c.sql)
	return err
}

func (c *cursor) Release() {
	if c.result != nil {
		c.result.close()
	}
	c.done()
}
