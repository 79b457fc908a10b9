package postgres

import (
	"cmp"
	"context"
	"errors"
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
	locks := conn.WatchLocks(ctx, s.LockWait)
	defer locks.Stop()
	v, err := s.takeView(ctx, conn)
	if err != nil {
		return nil, failure(ctx, locks.Explain(err))
	}
	layout, err := plan(v.found())
	if err != nil {
		return nil, err
	}
	first, err := newDecoder(v.relation, layout)
	if err != nil {
		return nil, err
	}
	// A missing right to a column shows here, before any row is read.
	reach, err := s.survey(ctx, conn, v, first.from)
	if err != nil {
		return nil, failure(ctx, locks.Explain(raced(err)))
	}
	scan := &source.Scan{
		Origin: schemas.Origin{Connector: "postgresql", DB: cmp.Or(conn.Config().Database, conn.Config().User), Schema: v.Schema, Table: v.Name},
		Names:  reach.names,
	}
	scan.Moment, scan.Behind, err = v.compare(ctx, conn, s.Since)
	if err != nil {
		return nil, failure(ctx, err)
	}
	others, err := s.share(ctx, conn, v.relation)
	if err != nil {
		return nil, failure(ctx, err)
	}
	if scan.Behind != nil {
		s.db.pool.Reset() // so that the next try starts again from the URL's first host
	}
	if v.where == "" {
		scan.Estimate = v.Rows
	}
	read := &reading{view: v, callsFunctions: reach.callsFunctions, lockWait: s.LockWait}
	scan.Doubtful = read.doubtful
	conns := append([]*Conn{conn}, others...)
	for i, conn := range conns {
		decoder, _ := newDecoder(v.relation, layout) // it cannot fail where the first did not
		sql := v.selectSQL(decoder.from, blockRange(v.Blocks, i, len(conns)))
		scan.Streams = append(scan.Streams, newStream(ctx, conn, sql, decoder, read))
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

// raced is for an error from SQL that the server has already accepted. If it now
// objects to the text itself, as to a name that is gone, the catalogue has changed.
func raced(err error) error {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Position > 0 && server.Code != "42501" {
		return changedMeanwhile(err)
	}
	return err
}

// cursor implements dbkit.Cursor.
type cursor struct {
	ctx     context.Context // ends with Open's context, or on Release
	cancel  context.CancelFunc
	conn    *Conn
	sql     string
	decoder *decoder
	read    *reading
	result  *pgconn.ResultReader // nil until the first Next
	locks   *LockWatch           // nil unless the statement can need more locks
}

func newStream(ctx context.Context, conn *Conn, sql string, decoder *decoder, read *reading) schemas.Stream[schemas.Row] {
	ctx, cancel := context.WithCancel(ctx)
	return dbkit.Stream(&cursor{ctx: ctx, cancel: cancel, conn: conn, sql: sql, decoder: decoder, read: read})
}

func (c *cursor) Next() (schemas.Row, bool, error) {
	if c.result == nil {
		if err := c.start(); err != nil {
			return schemas.Row{}, false, err
		}
	}
	if !c.result.NextRow() {
		return schemas.Row{}, false, c.confirm()
	}
	row, err := c.decoder.row(c.result.Values())
	return row, err == nil, err
}

// start sends the statement, which resolves the source's names anew. It decodes no row of another table.
func (c *cursor) start() error {
	if c.read.callsFunctions {
		c.locks = c.conn.WatchLocks(c.ctx, c.read.lockWait)
	}
	c.result = c.conn.PgConn().ExecParams(c.ctx, c.sql, nil, nil, nil, c.decoder.formats)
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
		err = c.read.checkEnd(c.ctx, c.conn)
	}
	if err == nil {
		return nil
	} else if c.locks != nil {
		err = c.locks.Explain(err)
	}
	return failure(c.ctx, raced(err))
}

func (c *cursor) Release() {
	c.cancel() // first, or closing the result would read all its rows
	if c.locks != nil {
		c.locks.Stop()
	}
	if c.result != nil {
		_, _ = c.result.Close()
	}
	c.conn.Release()
}
