package warehouse

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
)

// noStart is the Position.Started of a target that is known to have been served, without a "start".
const noStart = "none"

// startRow is where the position table keeps the "start" that a target has obeyed. Its
// "target" is empty, as no table's name is, so it outlasts the table and the table's position.
type startRow struct {
	positions string // "" while there is no such table
	feed      string
}

type startNotes struct {
	Start string `json:"start"`
}

func startRowOf(at standing, feed string) startRow {
	if !at.hasPositions {
		return startRow{}
	}
	return startRow{at.positions(), feed + " " + dbkit.Quote(at.table.Name)}
}

func (r startRow) from(db Session) string {
	return fmt.Sprintf(`FROM %s WHERE "target" = '' AND "feed" = %s`, r.positions, db.Parameter(1))
}

// read returns "" if there is no row, and noStart if it cannot be understood.
func (r startRow) read(ctx context.Context, db Session) (start string, err error) {
	if r.positions == "" {
		return "", nil
	}
	var text LongText
	found, err := db.Scan(ctx, `SELECT "notes" `+r.from(db), []any{r.feed}, &text)
	if !found {
		return "", err
	}
	kept := startNotes{noStart}
	_ = json.Unmarshal([]byte(text), &kept) // the next run writes it anew
	return kept.Start, nil
}

// write leaves no row for "". The caller holds the target's position.
func (r startRow) write(ctx context.Context, db Session, start string) error {
	kept, err := r.read(ctx, db)
	if err != nil || kept == start {
		return err
	}
	if _, err := db.Exec(ctx, "DELETE "+r.from(db), r.feed); err != nil || start == "" {
		return err
	}
	text, err := json.Marshal(startNotes{start})
	if err != nil {
		return err
	}
	_, err = db.Exec(ctx, fmt.Sprintf(`INSERT INTO %s ("target", "feed", "format", "run", "run_id", "notes") VALUES ('', %s, %d, 0, '', %s)`,
		r.positions, db.Parameter(1), formatVersion, db.Parameter(2)), r.feed, string(text))
	return err
}
