package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/schemas"
)

// maxSteps is well above the steps that a table needs, as each may fail because
// another process has just taken it.
const maxSteps = 12

// prepare places the source's columns in the target and, unless dry, creates what is missing.
// previous is the placement of the run before, if that is still to be applied.
func (s *tableSink) prepare(ctx context.Context, db Session, source *schemas.Table, previous *placement, dry bool) (*placement, error) {
	if s.Sequence != "" {
		found, err := db.HasSequence(ctx, s.Schema, s.Sequence)
		if err != nil {
			return nil, err
		}
		if !found {
			return nil, fault.Config(`there is no sequence %s; create it, or leave "sequence" out`, dbkit.Name(s.Schema, s.Sequence))
		}
	}
	for step := 1; ; step++ {
		at, err := s.inspect(ctx, db)
		if err != nil {
			return nil, err
		}
		if err := s.checkRights(at); err != nil {
			return nil, err
		}
		if previous != nil {
			at.Columns = previous.notes.Columns
		}
		p, err := s.placeAll(db, at, source)
		if err != nil || dry {
			return p, err
		}
		ready, err := s.build(ctx, db, at, p)
		if ready {
			return p, nil
		}
		if errors.Is(err, fault.ErrTransient) || step == maxSteps {
			return nil, fmt.Errorf("preparing %s: %w", at.table, cmp.Or(err, errors.New("the table keeps changing")))
		}
		db.Rollback(ctx)
	}
}

// checkRights refuses a target that the user could not write, before a run is stored for it.
func (s *tableSink) checkRights(at standing) error {
	needed := map[string]bool{"SELECT": true, "INSERT": true, "UPDATE": s.Mode != changelog,
		"DELETE": s.lastRunOnly() || s.OnDelete == "delete" || s.OnDelete == "purge" || s.PurgeAfter != nil}
	var errs []error
	for _, right := range at.table.Denied {
		if needed[right] {
			errs = append(errs, fault.Config("the database user lacks %s on %s; grant it", right, at.table))
		} else if right == "CREATE" && (!at.table.Exists || !at.hasPositions) {
			errs = append(errs, fault.Config("the database user lacks CREATE on schema %s, where the target and %s belong; grant it", dbkit.Quote(at.table.Schema), positionTable))
		}
	}
	return errors.Join(errs...)
}

// build takes the next step towards a table that fits the placement, if one is left.
func (s *tableSink) build(ctx context.Context, db Session, at standing, p *placement) (ready bool, err error) {
	statements := p.alterations
	switch {
	case !at.hasPositions:
		statements = []string{db.CreateTable(at.positions(), positionDefinition(db))}
	case !at.table.Exists:
		at.notes = p.notes
		if err := s.startOver(ctx, db, at); err != nil {
			return false, err
		}
		definition := List(p.table.Columns, Column.Definition)
		if key := p.table.PrimaryKey; len(key) > 0 {
			definition += ", PRIMARY KEY (" + List(key, dbkit.Quote) + ")"
		}
		statements = []string{db.CreateTable(at.table.String(), definition)}
	case !at.hasRow:
		return false, s.writePosition(ctx, db, &at)
	case len(statements) == 0 && s.Mode != changelog:
		if index := db.IndexKey(at.table, p.keyNames()); index != "" {
			statements = []string{index}
		}
	}
	for _, sql := range statements {
		if _, err := db.Exec(ctx, sql); err != nil {
			return false, err
		}
	}
	return len(statements) == 0, nil
}
