package warehouse

import (
	"context"
	"fmt"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
)

// transact applies runs and moves the position, all or nothing.
func (s *tableSink) transact(ctx context.Context, db Session, mode sink.Mode, after sink.Position, runs []sink.Run) error {
	at, err := s.open(ctx, db, mode, runs)
	if err != nil {
		return err
	}
	// This takes the rows of all feeds, so that one at a time writes to the table.
	lock := fmt.Sprintf(`UPDATE %s SET "format" = "format" WHERE "target" = %s`, at.positions(), db.Parameter(1))
	if _, err := db.Exec(ctx, lock, at.table.Name); err != nil {
		return err
	}
	if err := s.readPosition(ctx, db, &at); err != nil {
		return err
	}
	filled, err := hasRows(ctx, db, at.table)
	if err != nil {
		return err
	}
	if !at.hasRow || after != (sink.Position{Mark: at.Mark, HasData: filled && at.Run == 0}) {
		return sink.ErrMoved
	}
	if at.Filled && !filled {
		return fault.Damaged("%s has been emptied since run %d, so it would hold only later changes; to have it filled again, drop it, or delete its row in %s", at.table, at.Run, at.positions())
	}
	for i := range runs {
		p, err := s.placeAll(db, at, runs[i].Table)
		if err != nil {
			return err
		}
		w := &writer{tableSink: s, placement: p, db: db, mode: mode, run: &runs[i], first: at.Run == 0, empty: !filled}
		if !mode.Silent {
			if err := w.apply(ctx, s.lastRunOnly() && i == 0); err != nil {
				return fmt.Errorf("run %d: %w", runs[i].Number, err)
			}
		}
		at.Mark, at.notes = runs[i].Mark(), p.notes
	}
	at.Filled = false
	if s.Mode != changelog && len(s.Map) == 0 {
		at.Filled, err = hasRows(ctx, db, at.table)
		if err != nil {
			return err
		}
	}
	if err := s.writePosition(ctx, db, &at); err != nil {
		return err
	}
	return db.Commit(ctx)
}

// open begins the transaction once all tables are ready, since some databases commit at any DDL.
func (s *tableSink) open(ctx context.Context, db Session, mode sink.Mode, runs []sink.Run) (standing, error) {
	var p *placement
	var written []string
	var staged bool
	for i, run := range runs {
		if i > 0 && run.Table.Equal(runs[i-1].Table) {
			continue
		}
		var err error
		p, err = s.prepare(ctx, db, run.Table, p, false)
		if err != nil {
			return standing{}, err
		}
		written = append(written, each(p.data, func(b Binding) string { return b.Name })...)
		staged = staged || s.Mode != changelog || !s.insertsDirectly(p)
	}
	var stage []Column
	if staged && !mode.Silent {
		stage = []Column{stageOp(db), stageSeq(db)}
		for _, c := range p.table.Columns {
			if slices.Contains(written, c.Name) {
				stage = append(stage, p.inStage(db, c))
			}
		}
	}
	return standing{table: p.table}, db.Begin(ctx, stage)
}

// insertsDirectly reports whether new rows need nothing that only a statement can compute.
func (s *tableSink) insertsDirectly(p *placement) bool {
	return p.table.Direct && s.Sequence == "" && !slices.ContainsFunc(p.data, func(b Binding) bool { return b.Foreign })
}
