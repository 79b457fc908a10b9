// Package hana reads an SAP HANA table, view or query in one consistent,
// read-only view. It knows nothing of settings, state or sinks.
package hana

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/SAP/go-hdb/driver"
	"github.com/SAP/go-hdb/driver/unicode/cesu8"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/sqldb"
	"github.com/fulldelta/fulldelta/schemas"
)

// Source is a table or view with an optional filter, or else a query.
type Source struct {
	DB                   *sqldb.HANA
	Schema, Table, Where string
	Query                string
}

// Open implements source.Source. It waits for one connection.
func (s Source) Open(ctx context.Context, plan source.Planner) (*source.Scan, error) {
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

func (s Source) open(ctx context.Context, conn *sqldb.HANAConn, plan source.Planner) (*source.Scan, error) {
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
	rows := &stream{view: ctx, conn: conn, decoder: decoder}
	if rows.statement, rows.counted, err = takeView(ctx, conn, rel, decoder.fields); err != nil {
		return nil, failure(ctx, err)
	}
	return &source.Scan{
		Streams:  []schemas.Stream[schemas.Row]{rows},
		Origin:   schemas.Origin{Connector: "hana", DB: databaseName(conn), Schema: rel.Schema, Table: rel.Name},
		Estimate: rows.counted,
		Close:    func() { _ = rows.Close() },
	}, nil
}

// takeView starts the transaction, and returns the statement that reads fields
// with the number of rows that it has to yield.
func takeView(ctx context.Context, conn *sqldb.HANAConn, rel *relation, fields []field) (*sql.Stmt, int64, error) {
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
	// A calculation view aggregates by the columns asked for, so the count names them too.
	var count int64
	err = tx.QueryRowContext(ctx, "SELECT COUNT(*) FROM ("+query+")").Scan(&count)
	if errors.Is(err, sql.ErrNoRows) {
		err = fault.Transient("HANA did not answer how many rows the source has; run again")
	}
	return statement, count, err
}

func databaseName(conn *sqldb.HANAConn) (name string) {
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
	return cmp.Or(ctx.Err(), sqldb.HANAError(err))
}
