// Package db says what a database offers, and lists those that there are. All that
// is particular to one is in its own folder. None knows of settings, runs or state.
package db

import (
	"context"
	"strings"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/hana"
	"github.com/fulldelta/fulldelta/internal/source/postgres"
	"github.com/fulldelta/fulldelta/internal/sqldb"
	"github.com/fulldelta/fulldelta/internal/warehouse"
)

// Database is a pool of connections to one server.
type Database interface {
	Source(source.Relation) source.Source
	Target(sink.Target, sink.TargetOptions) sink.Sink
	// List describes the chosen tables and views of a schema.
	List(ctx context.Context, schema string, choose dbkit.Chooser) (dbkit.Listing, error)
	// Ping logs in.
	Ping(context.Context) error
	Close()
}

// Schemes returns what the URLs of databases start with.
func Schemes() []string { return []string{"postgres://", "postgresql://", "hdb://"} }

// Knows reports whether text is the URL of a database.
func Knows(text string) bool {
	scheme, _, found := strings.Cut(strings.TrimSpace(text), "://")
	return found && (scheme == "postgres" || scheme == "postgresql" || scheme == "hdb")
}

// Open checks a URL, and does not connect yet.
func Open(url string, maxConns int) (Database, error) {
	if strings.HasPrefix(strings.TrimSpace(url), "hdb://") {
		pool, err := sqldb.OpenHANA(url, maxConns)
		return hanaDB{pool}, err
	}
	pool, err := sqldb.OpenPostgres(url, maxConns)
	return postgresDB{pool}, err
}

type hanaDB struct{ *sqldb.HANA }

func (d hanaDB) Source(r source.Relation) source.Source {
	return &hana.Source{DB: d.HANA, Schema: r.Schema, Table: r.Table, Where: r.Where, Query: r.Query}
}

func (d hanaDB) Target(t sink.Target, o sink.TargetOptions) sink.Sink {
	return warehouse.HANA(d.HANA, t, o)
}

type postgresDB struct{ *sqldb.Postgres }

func (d postgresDB) Source(r source.Relation) source.Source {
	return &postgres.Source{DB: d.Postgres, Schema: r.Schema, Table: r.Table, Where: r.Where, Query: r.Query, Parallel: r.Parallel}
}

func (d postgresDB) Target(t sink.Target, o sink.TargetOptions) sink.Sink {
	return warehouse.Postgres(d.Postgres, t, o)
}
