package hana

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/schemas"
)

// cursor reads one statement's rows in a view, and makes sure that they are all.
type cursor struct {
	ctx     context.Context // Open's
	view    *view
	query   statement
	decoder *decoder
	// counts is only for a table. To count a view would take as long as to read
	// it, and need not give as many rows: HANA then leaves out a to-one join.
	counts bool
	room   int    // bytes for one fetch
	capKey string // in DB.fetchCaps

	statement *sql.Stmt
	meter     *meter
	counted   int64
	counting  time.Duration // how long that took

	rows              *sql.Rows // nil until the statement is executed
	read              int64
	started, complete bool
}

// prepare makes the statement, and counts or starts it, so that one which cannot run fails here.
func (c *cursor) prepare() error {
	if err := c.view.begin(); err != nil {
		return err
	}
	tx := c.view.conn.tx
	statement, now, err := prepare(c.ctx, tx.PrepareContext, c.query)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(c.decoder.fields, now, field.decodesLike) {
		return fault.Transient("the source's columns changed as the read began; run again")
	}
	c.statement = statement
	if !c.counts {
		return c.execute()
	}
	start := time.Now()
	c.counted, err = scanCount(tx.QueryRowContext(c.ctx, countSQL(c.query.sql), c.query.args...))
	c.counting = time.Since(start)
	return err
}

func (c *cursor) execute() (err error) {
	most := fetchRows
	if known, ok := c.view.db.fetchCaps.Load(c.capKey); ok {
		most, _ = known.(int)
	}
	c.meter = newMeter(c.decoder.fields, c.room, most)
	c.view.conn.line.meter.Store(c.meter)
	c.rows, err = c.statement.QueryContext(c.ctx, c.query.args...) //nolint:rowserrcheck // confirm does
	return err
}

// due returns how many rows there are at most. The driver repeats a fetch's rows if the next reply has no part for any.
func (c *cursor) due() int64 {
	if c.counts {
		return c.counted
	}
	return c.meter.rows
}

func countSQL(query string) string { return "SELECT COUNT(*) FROM (" + query + ")" }

func scanCount(row *sql.Row) (count int64, err error) {
	err = row.Scan(&count)
	if errors.Is(err, sql.ErrNoRows) {
		err = fault.Transient("HANA did not answer how many rows the source has; run again")
	}
	return count, err
}

func (c *cursor) Next() (*schemas.Row, error) {
	c.started = true
	if c.rows == nil {
		if err := c.execute(); err != nil {
			return nil, failure(c.ctx, err)
		}
	}
	if !c.rows.Next() {
		return nil, c.confirm()
	}
	c.read++
	if c.read > c.due() { // not left to the end, which a repeated fetch may never bring
		return nil, c.confirm()
	}
	if err := c.rows.Scan(c.decoder.columns...); err != nil {
		return nil, failure(c.ctx, err)
	}
	return c.decoder.Row()
}

// confirm returns nil only if the rows so far are all there are. The driver
// takes a fetch that brings no rows for the end.
func (c *cursor) confirm() error {
	if c.meter.oversized {
		c.view.db.fetchCaps.Store(c.capKey, c.meter.most)
		return fault.Transient("%w with smaller fetches, as its rows have become much longer", source.ErrStartOver)
	}
	if err := c.rows.Err(); err != nil {
		return failure(c.ctx, err)
	}
	if !c.counts {
		return c.confirmEnd()
	}
	if c.read != c.counted {
		return fault.Transient("HANA counted %d rows but %d were read; run again, and if it stays so, "+
			"see that the source gives the same rows twice in one transaction", c.counted, c.read)
	}
	c.complete = true
	return nil
}

func (c *cursor) confirmEnd() error {
	c.complete = c.meter.ended && c.read == c.meter.rows
	if !c.complete {
		return fault.Transient("HANA stopped sending rows after %d, without saying that they were all; run again", c.meter.rows)
	}
	return nil
}

// close reports whether the view is fit for another statement. If none follows, or this one
// has failed, it leaves what is open to the end of the connection.
func (c *cursor) close(another bool) (sound bool) {
	sound = c.complete || !c.started
	if sound && another {
		sound = (c.rows == nil || c.rows.Close() == nil) && c.statement.Close() == nil
	}
	c.view.conn.line.meter.Store(nil)
	return sound
}
