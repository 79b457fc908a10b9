package postgres

import (
	"context"
	"time"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
)

// joinWait is how long a further connection may take to start its transaction. A pooler
// that has no server connection left accepts the login, and then waits for one of ours.
const joinWait = 3 * time.Second

// lender hands out connections that have a view: the one that fixed it, in turns, and others that join it.
type lender struct {
	db       *DB
	conn     *Conn
	turns    *dbkit.Turns
	lockWait time.Duration

	id   string // the view's, as SQL; empty if it cannot be joined
	used bool   // conn has had a turn
}

// loan is a connection that has the view.
type loan struct {
	*Conn
	joined bool
	end    func()
}

// offer makes a view that has just been fixed ready for several members, or for one that is read in ranges.
func (l *lender) offer(ctx context.Context, several, ranges bool) error {
	var sql string
	joinable := (several || ranges) && l.db.room.Size() > 1
	if joinable {
		sql = "SELECT quote_literal(pg_export_snapshot());"
	}
	if several {
		sql += "SAVEPOINT turn"
	}
	if sql == "" {
		return nil
	}
	results, err := l.conn.PgConn().Exec(ctx, sql).ReadAll()
	if err == nil && joinable {
		l.id = string(results[0].Rows[0][0])
	}
	return err
}

// lend returns a connection on which to read sql. It waits only if there is none that is free.
func (l *lender) lend(ctx context.Context, sql string) (loan, error) {
	if l.turns.Try() {
		return l.turn(ctx)
	}
	if other, ok := l.join(ctx, sql); ok {
		return other, nil
	}
	return l.first(ctx)
}

// first waits for the connection that fixed the view.
func (l *lender) first(ctx context.Context) (loan, error) {
	if err := l.turns.Wait(ctx); err != nil {
		return loan{}, err
	}
	return l.turn(ctx)
}

// turn undoes what the last one has left: the locks and settings of its functions, or its error.
func (l *lender) turn(ctx context.Context) (loan, error) {
	var err error
	if wire := l.conn.PgConn(); wire.IsClosed() {
		err = dbkit.ViewLost()
	} else if l.used {
		err = wire.Exec(ctx, "ROLLBACK TO turn").Close()
	}
	if err != nil {
		l.turns.Pass()
		return loan{}, failure(ctx, err)
	}
	l.used = true
	return loan{Conn: l.conn, end: l.turns.Pass}, nil
}

// join returns a further connection, with the locks that sql needs, if one can be had at once.
func (l *lender) join(ctx context.Context, sql string) (loan, bool) {
	conn, ok := l.enter(ctx)
	if !ok {
		return loan{}, false
	}
	if explain(ctx, conn, sql) != nil || conn.PgConn().Exec(ctx, LockTimeoutSQL(l.lockWait)).Close() != nil {
		conn.Release()
		return loan{}, false
	}
	return loan{Conn: conn, joined: true, end: conn.Release}, true
}

// enter starts a transaction in the view that gives up on a lock quickly. It could be queued
// behind a TRUNCATE that waits for our first connection, a deadlock that the server cannot see.
func (l *lender) enter(ctx context.Context) (*Conn, bool) {
	if l.id == "" || l.db.pooler.wasLatelyFull() {
		return nil, false
	}
	limited, cancel := context.WithTimeout(ctx, joinWait)
	defer cancel()
	conn, ok := l.db.TryAcquire(limited)
	if ok && begin(limited, conn, "SET LOCAL lock_timeout = '100ms'; SET TRANSACTION SNAPSHOT "+l.id) != nil {
		conn.Release()
		ok = false
	}
	if !ok && limited.Err() != nil && ctx.Err() == nil {
		l.db.pooler.noteFull()
	}
	return conn, ok
}
