package publish

import (
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/sqldb"
)

// Package pipeline no longer calls these. They stay because no release removes an exported name.

// Files returns the sink that writes one table's runs into a folder, as Avro.
func Files(dir string) sink.Sink { return FilesAs(sink.Files{Dir: dir, Format: "avro"}) }

// Postgres returns the sink for a table in PostgreSQL.
func Postgres(db *sqldb.Postgres, t sink.Target, o sink.TargetOptions) sink.Sink {
	return db.Target(t, o)
}

// HANA returns the sink for a table in SAP HANA.
func HANA(db *sqldb.HANA, t sink.Target, o sink.TargetOptions) sink.Sink {
	return db.Target(t, o)
}
