// Package publish opens the sinks for package pipeline: Kafka topics, which it can
// also read back, Avro files and warehouse tables. It knows nothing of state.
//
// Delivery to Kafka uses no transactions, which would hand aborted records to
// ordinary consumers: a stored run always gives the same records, and the
// broker's duplicate check does the rest.
package publish

import (
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/sqldb"
	"github.com/fulldelta/fulldelta/internal/warehouse"
	"github.com/fulldelta/fulldelta/publish/internal/files"
)

// Files returns the sink that writes one table's runs into a folder.
func Files(dir string) sink.Sink { return files.New(dir) }

// Postgres returns the sink for a table in PostgreSQL.
func Postgres(db *sqldb.Postgres, t sink.Target, o sink.TargetOptions) sink.Sink {
	return warehouse.Postgres(db, t, o)
}

// HANA returns the sink for a table in SAP HANA.
func HANA(db *sqldb.HANA, t sink.Target, o sink.TargetOptions) sink.Sink {
	return warehouse.HANA(db, t, o)
}
