// Package postgres reads a PostgreSQL table, view or query in one consistent,
// read-only view. It knows nothing of settings, state or sinks.
package postgres

import (
	"cmp"
	"context"
	"strings"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/sqldb"
	"github.com/fulldelta/fulldelta/schemas"
)

// Source is a table or view with an optional filter, or else a query.
type Source struct {
	DB                   *sqldb.Postgres
	Schema, Table, Where string
	Query                string
	Parallel             int // the most streams, each on its own connection
}

// Open implements source.Source. It waits for one connection and takes others
// only if they are free, so any number of sources can share a pool.
func (s Source) Open(ctx context.Context, plan source.Planner) (*source.Scan, error) {
	if strings.ContainsRune(s.Schema+s.Table+s.Where+s.Query, 0) {
		return nil, fault.Config("the source's name or SQL holds a NUL character, which PostgreSQL does not allow; remove it")
	}
	conn, err := s.DB.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	scan, err := s.open(ctx, conn, plan)
	if err != nil {
		conn.Release()
	}
	return scan, err
}

func (s Source) open(ctx context.Context, conn *sqldb.PostgresConn, plan source.Planner) (*source.Scan, error) {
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
	conns := append([]*sqldb.PostgresConn{conn}, others...)
	scan := &source.Scan{
		Origin: schemas.Origin{Connector: "postgresql", DB: cmp.Or(conn.Config().Database, conn.Config().User), Schema: rel.Schema, Table: rel.Name},
	}
	if rel.where == "" {
		scan.Estimate = rel.Rows
	}
	scan.Close = func() {
		for _, stream := range scan.Streams {
			_ = stream.Close()
		}
		for _, conn := range conns {
			conn.Release()
		}
	}
	for i, conn := range conns {
		decoder, err := newDecoder(rel, layout)
		if err != nil {
			scan.Close()
			return nil, err
		}
		sql := rel.selectSQL(decoder.from, blockRange(rel.Blocks, i, len(conns)))
		scan.Streams = append(scan.Streams, newStream(ctx, conn, sql, decoder))
	}
	return scan, nil
}

// failure prefers the context's error to whatever its end did to the connection.
func failure(ctx context.Context, err error) error {
	return cmp.Or(ctx.Err(), sqldb.PostgresError(err))
}
