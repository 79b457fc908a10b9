// Package source says what the pipeline needs of a place that rows come from,
// and lays a source's columns out as a table's settings ask. The databases and
// files themselves are in the packages below it. None of them knows of state
// or sinks.
package source

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/fulldelta/fulldelta/schemas"
)

// Source is a table, query or file.
type Source interface {
	// Open takes one consistent view, describes its columns to plan, and reads
	// them as the answer says. It returns plan's error unchanged.
	Open(ctx context.Context, plan Planner) (*Scan, error)
}

// Planner decides what to read, once the source has said what there is.
type Planner func(Found) (*Layout, error)

// Found is what a source has, under the source's own names.
type Found struct {
	Columns    []Column
	PrimaryKey []string // empty if there is none

	Guessed     bool // the names are from a row that looks like a header
	FromFolders int  // so many of the last columns are not in the file, but in its path

	ReplacesInvalid bool // it obeys Spelling.ReplaceInvalid
	Abilities
}

// Column is a column of a source.
type Column struct {
	Name string
	Type schemas.Type // what it becomes unless the settings say otherwise

	Length int  // that a string or bytes is declared with, or 0
	Large  bool // it is a LOB
}

// Layout tells a source which rows to make.
type Layout struct {
	Table  *schemas.Table
	Fields []Field // one for each of Table.Columns

	Part    *Part  // nil for all rows
	Tracked bool   // the scan must have a Horizon
	SplitBy string // a key column, by the source's name, whose ranges may each be read in a view of their own

	KeysOnly bool // the rows need no values

	finish *finish // nil if a source can make the rows by itself
}

// Field says where a column's values come from.
type Field struct {
	From int // an index into Found.Columns; -1 makes the column NULL

	// Spelling is nil where the source's value is taken as it is. Otherwise the
	// value is read as text and parsed into the column's type by these rules.
	Spelling *Spelling

	Fixed *schemas.Value // with From -1, every row's value in place of NULL
}

// Blank returns a row's cells before any is read.
func (l *Layout) Blank() []schemas.Value {
	cells := make([]schemas.Value, len(l.Fields))
	for i, f := range l.Fields {
		cells[i] = *cmp.Or(f.Fixed, &schemas.Value{Null: true})
	}
	return cells
}

// Spelling holds the rules for parsing one column's text.
type Spelling struct {
	Format string   // in strftime's terms; empty for the usual forms
	NullIf []string // texts that stand for NULL
	Clamp  bool     // move a date or time outside the range to its nearest end
	Typed  bool     // the user named the type, and so accepts its precision

	ReplaceInvalid bool // U+FFFD takes the place of what is not a character
}

// Scan is an open view of a source.
type Scan struct {
	// Streams together yield each row once, in no order, and may be read at the
	// same time. A stream ends without error only if all its rows were read;
	// cancelling the context that Open was given unblocks it. A value that does
	// not fit is fault.ErrRefused, and a lost connection fault.ErrTransient.
	Streams []schemas.Stream[schemas.Row]

	Origin   schemas.Origin // Connector, DB, Schema and Table
	Estimate int64          // rows expected, or 0 if unknown
	Buffers  int64          // bytes that the streams hold, if that is enough for a sort to make room

	// Names is a fingerprint of where the unqualified names in the source's SQL lead.
	// It is empty if there is no SQL, or no way to tell.
	Names string

	// Variables is a fingerprint of the session's variables, which a view may filter on. It is empty if the user has set none.
	Variables string

	IfEmpty  string   // a likely cause of finding no rows, and its remedy; may be empty
	Warnings []string // what this read cannot promise, each with its remedy

	// Moment says, in the source's own terms, how far its server had come at this read.
	// It is short, names no host, and is empty if the server does not tell.
	Moment string
	Behind *Lag // nil unless the server lacks some of what it had at Relation.Since

	// Doubtful, if not nil, tells after the streams' end whether rows can have been
	// missed without an error, because some lie where the view does not reach.
	Doubtful func() bool

	// Horizon says, in the source's own terms, from where on a write can be missing from this view.
	Horizon string
	Sequel

	// Close releases the view, and any stream that is still open.
	Close func()
}

// ErrStartOver is in the error of a stream that the source will read better if it is opened again. That is
// no failure of the server, and does not go on for ever.
var ErrStartOver = errors.New("the read has to start over")

// Lag describes a server that has gone back in time.
type Lag struct {
	Cause   string // completes "the server"
	Standby bool   // it may yet catch up
}

// Relation names rows in a database: those of a table or view that meet Where, or those of Query.
type Relation struct {
	Schema, Table, Where, Query string
	Parallel                    int           // the most connections to read on
	LockWait                    time.Duration // how long to wait for a lock; 0 for ever
	Since                       string        // the Moment of the last read, if any
}
