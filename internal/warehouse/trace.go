package warehouse

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/fulldelta/fulldelta/internal/sink"
)

// What a table's rows tell of the runs that it has had.

// traceableSink is a changelog.
type traceableSink struct{ *tableSink }

func (s traceableSink) Trace(ctx context.Context) (trace sink.Trace, err error) {
	err = s.with(ctx, func(db Session) error {
		at, err := s.inspect(ctx, db)
		if err != nil {
			return err
		}
		clock := at.table.column(db.ColumnName(s.ChangeTime))
		shared, err := s.hasOtherFeeds(ctx, db, at)
		if err != nil || shared || !clock.keepsMilliseconds() {
			return err
		}
		trace.Time, err = latestIn(ctx, db, at.table, clock)
		return err
	})
	return trace, err
}

// latestIn returns the zero time if c holds none, or is not a column of times.
func latestIn(ctx context.Context, db Session, t *Table, c Column) (time.Time, error) {
	if !c.isInstant() {
		return time.Time{}, nil
	}
	var latest sql.NullTime
	// The limits keep out infinities, which no driver reads as a time.
	query := fmt.Sprintf("SELECT MAX(%[1]s) FROM %[2]s WHERE %[1]s > %[3]s AND %[1]s < %[4]s", c.Quoted(), t, c.time(time.Time{}).sql, c.time(lastDay).sql)
	_, err := db.Scan(ctx, query, nil, &latest)
	return latest.Time.UTC(), err
}

// isPutBack reports whether a changelog or history has rows from runs after its position. It reads
// the table only if someone else has written the position's row since, or the database does not tell.
// A mirror needs no such care, as runs that it takes again lead to the same rows.
func isPutBack(ctx context.Context, db Session, at *standing) (bool, error) {
	was := at.Settings
	if at.Run == 0 || was == nil || was.Mode == mirror || at.writtenBy != "" && at.writtenBy == at.Writer {
		return false, nil
	}
	clock, key := at.table.column(was.clock()), at.table.column(was.GeneratedKey)
	latest, err := latestIn(ctx, db, at.table, clock)
	if err != nil || latest.After(at.Latest) {
		return err == nil, err
	}
	counted := key.Name != "" && !key.Filled && was.Sequence == "" && at.LastKey > 0
	if clock.keepsMilliseconds() || !counted {
		return false, nil
	}
	last, err := largestKey(ctx, db, at.table, key)
	return last > at.LastKey, err
}

// sign puts in the notes what isPutBack goes by.
func (tx *transaction) sign(ctx context.Context) (err error) {
	if tx.measure {
		latest, err := latestIn(ctx, tx.db, tx.table, tx.table.column(tx.Settings.clock()))
		if err != nil {
			return err
		}
		if latest.After(tx.Latest) {
			tx.Latest = latest
		}
	}
	tx.Writer, err = tx.db.TransactionID(ctx)
	return err
}
