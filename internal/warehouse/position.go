package warehouse

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/schemas"
)

// The position table has a row for each table of its schema and each feed into
// it. Run 0 stands before the first run.
const (
	positionTable = "fulldelta_position"
	formatVersion = 1
)

func positionDefinition(d Dialect) string {
	text := d.Declare("", schemas.Type{Kind: schemas.String}).SQLType
	return fmt.Sprintf(`"target" %[1]s NOT NULL, "feed" %[1]s NOT NULL, "format" INTEGER NOT NULL, `+
		`"run" BIGINT NOT NULL, "run_id" %[1]s NOT NULL, "notes" %[2]s NOT NULL, PRIMARY KEY ("target", "feed")`, text, d.LongTextType())
}

// notes is what must be remembered beside the run, as JSON.
type notes struct {
	Created bool         `json:"created,omitempty"`  // the table and its types are ours
	Filled  bool         `json:"filled,omitempty"`   // the last run left rows in a mirror or history
	LastKey int64        `json:"last_key,omitempty"` // so that a deleted row's generated key is not given again
	Columns []seenColumn `json:"columns,omitempty"`  // all that the source has had
}

type seenColumn struct {
	Name   string       `json:"name"`
	Type   schemas.Type `json:"type"`
	Target string       `json:"target,omitempty"` // where it was last written
	Gone   bool         `json:"gone,omitempty"`   // the last run did not have it
}

func (n *notes) index(name string) int {
	return slices.IndexFunc(n.Columns, func(c seenColumn) bool { return c.Name == name })
}

// standing is what the database holds of a target.
type standing struct {
	table *Table
	sink.Mark
	notes
	hasPositions, hasRow bool
}

func (at *standing) positions() string { return dbkit.Name(at.table.Schema, positionTable) }

// inspect changes nothing. A position that has outlived its table counts for nothing.
func (s *tableSink) inspect(ctx context.Context, db Session) (at standing, err error) {
	at.table, err = db.Describe(ctx, s.Schema, s.Table)
	if err != nil {
		return at, err
	}
	positions, err := db.Describe(ctx, at.table.Schema, positionTable)
	if err != nil {
		return at, err
	}
	at.hasPositions = positions.Exists
	if at.hasPositions && at.table.Exists {
		err = s.readPosition(ctx, db, &at)
	}
	return at, err
}

func (s *tableSink) readPosition(ctx context.Context, db Session, at *standing) (err error) {
	var format int64
	var text LongText
	at.Mark, at.notes = sink.Mark{}, notes{}
	at.hasRow, err = db.Scan(ctx, fmt.Sprintf(`SELECT "format", "run", "run_id", "notes" FROM %s WHERE "target" = %s AND "feed" = %s`,
		at.positions(), db.Parameter(1), db.Parameter(2)), []any{at.table.Name, s.Feed}, &format, &at.Run, &at.ID, &text)
	switch {
	case err != nil || !at.hasRow:
		return err
	case format > formatVersion:
		return fault.Damaged("the row for %s in %s has format %d, from a newer version; upgrade the producer", at.table, at.positions(), format)
	}
	err = json.Unmarshal([]byte(text), &at.notes)
	if err != nil || format < 1 || at.Run < 0 || (at.Run == 0) != (at.ID == "") {
		return fault.Damaged(`the row for %s in %s is damaged; restore it, or delete it and set the target's "start"`, at.table, at.positions())
	}
	return nil
}

// LongText is scanned from a column of the dialect's LongTextType.
type LongText string

func (s *tableSink) writePosition(ctx context.Context, db Session, at *standing) error {
	text, err := json.Marshal(at.notes)
	if err != nil {
		return err
	}
	sql := `INSERT INTO %s ("format", "run", "run_id", "notes", "target", "feed") VALUES (%d, %s, %s, %s, %s, %s)`
	if at.hasRow {
		sql = `UPDATE %s SET "format" = %d, "run" = %s, "run_id" = %s, "notes" = %s WHERE "target" = %s AND "feed" = %s`
	}
	p := db.Parameter
	_, err = db.Exec(ctx, fmt.Sprintf(sql, at.positions(), formatVersion, p(1), p(2), p(3), p(4), p(5)), at.Run, at.ID, string(text), at.table.Name, s.Feed)
	return err
}

// startOver replaces the positions that a dropped table has left. It comes before
// the table is created, since some databases cannot do both in one transaction.
func (s *tableSink) startOver(ctx context.Context, db Session, at standing) error {
	if err := db.Begin(ctx, nil); err != nil {
		return err
	}
	if _, err := db.Exec(ctx, fmt.Sprintf(`DELETE FROM %s WHERE "target" = %s`, at.positions(), db.Parameter(1)), at.table.Name); err != nil {
		return err
	}
	if err := s.writePosition(ctx, db, &at); err != nil {
		return err
	}
	// Checked while the rows are held: another process may have created and filled the table meanwhile.
	now, err := db.Describe(ctx, at.table.Schema, at.table.Name)
	if err != nil {
		return err
	}
	if now.Exists {
		return sink.ErrMoved
	}
	return db.Commit(ctx)
}
