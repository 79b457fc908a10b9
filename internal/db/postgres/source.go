package postgres

import (
	"cmp"
	"context"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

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

// Open implements source.Source. It waits for one connection and takes others
// only if they are free, so any number of sources can share a pool.
func (s reader) Open(ctx context.Context, plan source.Planner) (_ *source.Scan, err error) {
	if strings.ContainsRune(s.Schema+s.Table+s.Where+s.Query, 0) {
		return nil, fault.Config("the source's name or SQL holds a NUL character, which PostgreSQL does not allow; remove it")
	}
	conn, err := s.db.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			conn.Release()
		}
	}()
	rel, err := s.takeView(ctx, conn)
	if err != nil {
		return nil, failure(ctx, err)
	}
	layout, err := plan(rel.found())
	if err != nil {
		return nil, err
	}
	first, err := newDecoder(rel, layout)
	if err != nil {
		return nil, err
	}
	// A missing right to a column shows here, before any row is read.
	if err := explain(ctx, conn, rel.selectSQL(first.from, "")); err != nil {
		return nil, failure(ctx, err)
	}
	others, err := s.share(ctx, conn, rel)
	if err != nil {
		return nil, failure(ctx, err)
	}
	conns := append([]*Conn{conn}, others...)
	scan := &source.Scan{
		Origin: schemas.Origin{Connector: "postgresql", DB: cmp.Or(conn.Config().Database, conn.Config().User), Schema: rel.Schema, Table: rel.Name},
	}
	if rel.where == "" {
		scan.Estimate = rel.Rows
	}
	for i, conn := range conns {
		decoder, _ := newDecoder(rel, layout) // it cannot fail where the first did not
		sql := rel.selectSQL(decoder.from, blockRange(rel.Blocks, i, len(conns)))
		scan.Streams = append(scan.Streams, newStream(ctx, conn, sql, decoder))
	}
	scan.Close = func() {
		for _, stream := range scan.Streams {
			_ = stream.Close()
		}
	}
	return scan, nil
}

// failure prefers the context's error to whatever its end did to the connection.
func failure(ctx context.Context, err error) error {
	return cmp.Or(ctx.Err(), Classify(err))
}

// cursor implements dbkit.Cursor.
type cursor struct {
	ctx     context.Context // ends with Open's context, or on Release
	cancel  context.CancelFunc
	conn    *Conn
	sql     string
	decoder *decoder
	result  *pgconn.ResultReader // nil until the first Next
}

func newStream(ctx context.Context, conn *Conn, sql string, decoder *decoder) schemas.Stream[schemas.Row] {
	ctx, cancel := context.WithCancel(ctx)
	return dbkit.Stream(&cursor{ctx: ctx, cancel: cancel, conn: conn, sql: sql, decoder: decoder})
}

func (c *cursor) Next() (schemas.Row, bool, error) {
	if c.result == nil {
		c.result = c.conn.PgConn().ExecParams(c.ctx, c.sql, nil, nil, nil, c.decoder.formats)
	}
	if !c.result.NextRow() {
		return schemas.Row{}, false, c.confirm()
	}
	row, err := c.decoder.row(c.result.Values())
	return row, err == nil, err
}

// confirm returns nil only if the rows so far are all there are. The view is
// checked again because a table that a function reads is locked only on its call.
func (c *cursor) confirm() error {
	_, err := c.result.Close()
	if err == nil {
		err = checkView(c.ctx, c.conn)
	}
	if err != nil {
		return failure(c.ctx, err)
	}
	return nil
}

func (c *cursor) Release() {
	c.cancel() // first, or closing the result would read all its rows
	if c.result != nil {
		_, _ = c.result.Close()
	}
	c.conn.Release()
}
