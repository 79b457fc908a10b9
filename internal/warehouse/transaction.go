package warehouse

import (
	"context"
	"fmt"
	"slices"

	"github.com/fulldelta/fulldelta/internal/sink"
)

// transact applies runs and moves the position, all or nothing. It returns the notes that it leaves.
func (s *tableSink) transact(ctx context.Context, db Session, mode sink.Mode, after sink.Position, runs, later []sink.Run) (notes, error) {
	table, err := s.open(ctx, db, mode, runs, later)
	if err != nil {
		return notes{}, err
	}
	tx, err := s.hold(ctx, db, table, after)
	if err != nil {
		return notes{}, err
	}
	if tx.Filled && !tx.hasData {
		return notes{}, sink.NeedsRepair("%s has been emptied since run %d, so it would hold only later changes", table, tx.Run)
	}
	for i := range runs {
		w, err := tx.writer(mode, &runs[i])
		if err != nil {
			return notes{}, err
		}
		if err := w.apply(ctx, s.lastRunOnly() && i == 0); err != nil {
			return notes{}, fmt.Errorf("run %d: %w", runs[i].Number, err)
		}
		tx.advance(w)
	}
	return tx.notes, tx.commit(ctx)
}

// transaction is an open one, with where the target stands in it.
type transaction struct {
	standing
	sink  *tableSink
	db    Session
	alone bool // no other feed writes to the table

	measure bool // the notes do not know the latest time in the table
}

// hold locks the position, which must be the expected one.
func (s *tableSink) hold(ctx context.Context, db Session, table *Table, after sink.Position) (*transaction, error) {
	// The lock rewrites the row, so this comes first.
	before := standing{table: table, hasPositions: true}
	if err := s.readPosition(ctx, db, &before); err != nil {
		return nil, err
	}
	// It takes the rows of all feeds, so that one at a time writes to the table.
	lock := fmt.Sprintf(`UPDATE %s SET "format" = "format" WHERE "target" = %s`, before.positions(), db.Parameter(1))
	if _, err := db.Exec(ctx, lock, table.Name); err != nil {
		return nil, err
	}
	if !before.hasRow {
		return nil, sink.ErrMoved
	}
	return s.enter(ctx, db, before, after)
}

// enter confirms, in a transaction that has begun, what was read of the position earlier.
func (s *tableSink) enter(ctx context.Context, db Session, before standing, after sink.Position) (tx *transaction, err error) {
	tx = &transaction{standing: before, sink: s, db: db}
	if tx.hasPositions {
		if err := s.readPosition(ctx, db, &tx.standing); err != nil {
			return nil, err
		}
	}
	tx.writtenBy = before.writtenBy
	if err := tx.lookAtRows(ctx, db); err != nil {
		return nil, err
	}
	if !tx.sameRow(before) || !tx.isAt(after) {
		return nil, sink.ErrMoved
	}
	tx.Mark = after.Mark // none, if it was put back
	tx.Empty = tx.Empty || tx.Run == 0 && !tx.hasData
	tx.measure = tx.hasData && (tx.Run == 0 || tx.Settings == nil || tx.Settings.clock() != settingsOf(db, s.Target).clock())
	shared, err := s.hasOtherFeeds(ctx, db, tx.standing)
	tx.alone = !shared
	return tx, err
}

func (tx *transaction) writer(mode sink.Mode, run *sink.Run) (*writer, error) {
	p, err := tx.sink.placeAll(tx.db, tx.standing, run.Table)
	return &writer{tableSink: tx.sink, placement: p, db: tx.db, mode: mode, run: run, first: tx.Run == 0, empty: !tx.hasData, alone: tx.alone}, err
}

// advance moves on to the run that w has written.
func (tx *transaction) advance(w *writer) {
	tx.measure = tx.measure || w.notes.Latest.Before(tx.Latest)
	tx.Mark, tx.notes = w.run.Mark(), w.notes
	tx.Settings, tx.Time = &w.now, w.run.Time.UTC()
	if w.Mode != mirror && w.run.Time.After(tx.Latest) {
		tx.Latest = w.run.Time.UTC()
	}
}

// commit writes the position.
func (tx *transaction) commit(ctx context.Context) (err error) {
	s, db := tx.sink, tx.db
	tx.Filled = false
	if s.Mode != changelog && len(s.Map) == 0 {
		tx.Filled, err = hasRows(ctx, db, tx.table)
		if err != nil {
			return err
		}
	}
	if s.Mode != mirror {
		if err := tx.sign(ctx); err != nil {
			return err
		}
	}
	if err := s.writePosition(ctx, db, &tx.standing); err != nil {
		return err
	}
	if err := startRowOf(tx.standing, s.Feed).write(ctx, db, s.Start); err != nil {
		return err
	}
	return db.Commit(ctx)
}

// open begins the transaction once all tables are ready, since some databases commit at any DDL.
func (s *tableSink) open(ctx context.Context, db Session, mode sink.Mode, runs, later []sink.Run) (*Table, error) {
	var p *placement
	var written []string
	var staged bool
	for i, run := range runs {
		if i > 0 && run.Table.Equal(runs[i-1].Table) {
			continue
		}
		var err error
		p, err = s.prepare(ctx, db, intent{source: run.Table, previous: p, later: slices.Concat(runs[i+1:], later), silent: mode.Silent})
		if err != nil {
			return nil, err
		}
		written = append(written, p.dataNames()...)
		staged = staged || s.Mode != changelog || !s.insertsDirectly(p)
	}
	var tx Transaction
	if staged && !mode.Silent {
		tx = Transaction{Temporary: []string{stageName(db)}, Columns: p.stageColumns(db, written)}
	}
	return p.table, db.Begin(ctx, tx)
}

// insertsDirectly reports whether new rows need nothing that only a statement can compute.
func (s *tableSink) insertsDirectly(p *placement) bool {
	return p.table.Direct && !p.table.Intercepts && s.Sequence == "" && !slices.ContainsFunc(p.data, func(b Binding) bool { return b.Foreign })
}
