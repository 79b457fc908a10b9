package warehouse

import (
	"context"
	"fmt"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
)

// transact applies runs and moves the position, all or nothing.
func (s *tableSink) transact(ctx context.Context, db session, mode sink.Mode, after sink.Position, runs []sink.Run) error {
	at, err := s.open(ctx, db, mode, runs)
	if err != nil {
		return err
	}
	if err := lockPositions(ctx, db, &at); err != nil {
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
		l, err := s.layOut(db, at, runs[i].Table)
		if err != nil {
			return err
		}
		w := &writer{tableSink: s, layout: l, db: db, mode: mode, run: &runs[i], first: at.Run == 0, empty: !filled}
		if !mode.Silent {
			if err := w.apply(ctx, s.lastRunOnly() && i == 0); err != nil {
				return fmt.Errorf("run %d: %w", runs[i].Number, err)
			}
		}
		at.Mark, at.notes = runs[i].Mark(), l.notes
	}
	if at.Filled = s.Mode != changelog && len(s.Map) == 0; at.Filled {
		if at.Filled, err = hasRows(ctx, db, at.table); err != nil {
			return err
		}
	}
	if err := s.writePosition(ctx, db, &at); err != nil {
		return err
	}
	return db.commit(ctx)
}

// open begins the transaction once all tables are ready, since HANA commits at any DDL.
func (s *tableSink) open(ctx context.Context, db session, mode sink.Mode, runs []sink.Run) (standing, error) {
	var l *layout
	var written []string
	var staged bool
	for i, run := range runs {
		if i > 0 && run.Table.Equal(runs[i-1].Table) {
			continue
		}
		var err error
		if l, err = s.prepare(ctx, db, run.Table, l, false); err != nil {
			return standing{}, err
		}
		written = append(written, each(l.data, func(b binding) string { return b.name })...)
		staged = staged || s.Mode != changelog || !s.loadsDirectly(l)
	}
	var stage []column
	if staged && !mode.Silent {
		stage = []column{stageOp(db), stageSeq(db)}
		for _, c := range l.table.columns {
			if slices.Contains(written, c.name) {
				stage = append(stage, l.inStage(db, c))
			}
		}
	}
	return standing{table: l.table}, db.begin(ctx, stage)
}

// loadsDirectly reports whether new rows need nothing that only a statement can compute.
func (s *tableSink) loadsDirectly(l *layout) bool {
	return l.table.direct && s.Sequence == "" && !slices.ContainsFunc(l.data, func(b binding) bool { return b.foreign })
}
