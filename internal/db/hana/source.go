package hana

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/SAP/go-hdb/driver"
	"github.com/SAP/go-hdb/driver/unicode/cesu8"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/schemas"
)

// Source returns a table or view with an optional filter, or else a query, which
// is read in one consistent, read-only view.
func (db *DB) Source(r source.Relation) source.Source { return reader{db, r} }

type reader struct {
	db *DB
	source.Relation
}

// Open implements source.Source. It waits for one connection.
func (s reader) Open(ctx context.Context, plan source.Planner) (_ *source.Scan, err error) {
	conn, err := s.db.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			conn.Release()
		}
	}()
	rel, err := s.describe(ctx, conn)
	if err != nil {
		return nil, failure(ctx, err)
	}
	layout, err := plan(rel.found())
	if err != nil {
		return nil, err
	}
	decoder, err := newDecoder(rel, layout)
	if err != nil {
		return nil, err
	}
	names, err := s.currentSchema(ctx, conn)
	if err != nil {
		return nil, failure(ctx, err)
	}
	statement, count, err := takeView(ctx, conn, rel, decoder.fields)
	if err != nil {
		return nil, failure(ctx, err)
	}
	read := &cursor{ctx: ctx, conn: conn, statement: statement, decoder: decoder, counted: count, doubtful: true}
	if s.Query == "" && !rel.View {
		read.recount = countSQL(rel.selectSQL(decoder.fields))
	}
	rows := dbkit.Stream(read)
	return &source.Scan{
		Streams:  []schemas.Stream[schemas.Row]{rows},
		Origin:   schemas.Origin{Connector: "hana", DB: databaseName(conn), Schema: rel.Schema, Table: rel.Name},
		Estimate: count,
		Names:    names,
		Doubtful: func() bool { return read.doubtful },
		Close:    func() { _ = rows.Close() },
	}, nil
}

// takeView starts the transaction, and returns the statement that reads fields
// with the number of rows that it has to yield.
func takeView(ctx context.Context, conn *Conn, rel *relation, fields []field) (*sql.Stmt, int64, error) {
	rowBytes := 0
	for _, f := range fields {
		rowBytes += f.maxBytes()
	}
	if err := conn.FitFetches(rowBytes); err != nil {
		return nil, 0, err
	}
	tx, err := conn.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return nil, 0, err
	}
	query := rel.selectSQL(fields)
	statement, now, err := prepare(ctx, tx.PrepareContext, query)
	if err != nil {
		return nil, 0, err
	}
	if !slices.EqualFunc(fields, now, field.decodesLike) {
		return nil, 0, fault.Transient("the source's columns changed as the read began; run again")
	}
	count, err := scanCount(tx.QueryRowContext(ctx, countSQL(query)))
	return statement, count, err
}

// countSQL names the columns too, since a calculation view aggregates by those asked for.
func countSQL(query string) string { return "SELECT COUNT(*) FROM (" + query + ")" }

func scanCount(row *sql.Row) (count int64, err error) {
	err = row.Scan(&count)
	if errors.Is(err, sql.ErrNoRows) {
		err = fault.Transient("HANA did not answer how many rows the source has; run again")
	}
	return count, err
}

func databaseName(conn *Conn) (name string) {
	_ = conn.Raw(func(raw any) error {
		if session, ok := raw.(driver.Conn); ok {
			name = session.DatabaseName()
		}
		return nil
	})
	return name
}

// failure prefers the context's error to whatever its end did to the connection.
func failure(ctx context.Context, err error) error {
	if _, ok := errors.AsType[*cesu8.DecodeError](err); ok {
		return fault.Refused(`a text in HANA is not valid Unicode (%w); correct it, or read it with TO_BINARY in a "query"`, err)
	}
	return cmp.Or(ctx.Err(), Classify(err))
}

// cursor implements dbkit.Cursor.
type cursor struct {
	ctx       context.Context // Open's
	conn      *Conn
	statement *sql.Stmt
	decoder   *decoder

	rows          *sql.Rows // nil until the first Next
	read, counted int64

	recount  string // SQL; empty for a view or query, where the same count says too little
	doubtful bool
}

func (c *cursor) Next() (row schemas.Row, ok bool, err error) {
	if c.rows == nil {
		c.rows, err = c.statement.QueryContext(c.ctx) //nolint:rowserrcheck // confirm does
		if err != nil {
			return row, false, failure(c.ctx, err)
		}
	}
	if !c.rows.Next() {
		return row, false, c.confirm()
	}
	c.read++
	if c.read > c.counted { // not left to the end, which a repeated fetch may never bring
		return row, false, c.confirm()
	}
	if err := c.rows.Scan(c.decoder.columns...); err != nil {
		return row, false, failure(c.ctx, err)
	}
	row, err = c.decoder.Row()
	return row, err == nil, err
}

// confirm returns nil only if the rows so far are all there are. The driver
// takes a fetch that brings no rows for the end.
func (c *cursor) confirm() error {
	if err := c.rows.Err(); err != nil {
		return failure(c.ctx, err)
	}
	if c.read != c.counted {
		return fault.Transient("HANA counted %d rows but %d were read; run again, and if it stays so, "+
			"see that the source gives the same rows twice in one transaction", c.counted, c.read)
	}
	if c.recount == "" {
		return nil
	}
	return c.countAgain()
}

// countAgain counts a table outside the view. No lock keeps a TRUNCATE or a rename away,
// and a virtual table is in no view, but rows that any of them hid make the counts differ.
func (c *cursor) countAgain() error {
	if err := c.conn.commit(); err != nil {
		return failure(c.ctx, err)
	}
	count, err := scanCount(c.conn.QueryRowContext(c.ctx, c.recount))
	err = Classify(err)
	if errors.Is(err, fault.ErrConfig) { // the same has just succeeded
		return fault.Transient("the source changed during the read (%s); run again", err.Error())
	} else if err != nil {
		return failure(c.ctx, err)
	}
	c.doubtful = count != c.read
	return nil
}

// Release also closes the rows and the statement.
func (c *cursor) Release() { c.conn.Release() }
