// Package sqldb keeps the two types that the released signatures of publish.Postgres and
// publish.HANA name. Nothing else may use it: the databases are in package db.
package sqldb

import "github.com/fulldelta/fulldelta/internal/sink"

// Warehouse is a database that can hold targets, as a db.Warehouse is.
type Warehouse interface {
	Target(sink.Target, sink.TargetOptions) sink.Sink
}

// Postgres is a PostgreSQL database.
type Postgres struct{ Warehouse }

// HANA is an SAP HANA database.
type HANA struct{ Warehouse }
