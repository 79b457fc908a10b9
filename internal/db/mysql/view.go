package mysql

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
)

// view is one transaction, in which sources are read one after another: MySQL cannot
// share it among connections. It implements source.View.
type view struct {
	conn    *conn
	turns   *dbkit.Turns
	members []*member

	// lost is set by whoever has the turn. After a failure the server may have
	// rolled the transaction back, and would read the next table in a new one.
	lost bool
}

// View implements source.Viewer. It waits for one connection.
func (db *DB) View(ctx context.Context, relations []source.Relation) (source.View, error) {
	c, err := db.acquire(ctx)
	if err != nil {
		return nil, err
	}
	v := &view{conn: c, turns: dbkit.NewTurns(len(relations), c.release)}
	if err := v.take(ctx, relations); err != nil {
		v.Close()
		return nil, err
	}
	return v, nil
}

func (v *view) Source(i int) source.Source { return v.turns.Source(i, v.members[i]) }

func (v *view) Close() { v.turns.Close() }

// take leaves the connection in a transaction that has locked the definitions of all its tables.
//
// A table that is filled and renamed into place after a view is fixed looks empty in it, so
// the locks must come first. That rules out WITH CONSISTENT SNAPSHOT: the first row that is read
// fixes the view. Even planning a query can read one, so a single statement takes all locks.
func (v *view) take(ctx context.Context, relations []source.Relation) error {
	err := v.conn.exec(ctx, lockWaitSQL(relations[0].LockWait), "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
	if err != nil {
		return failure(ctx, err)
	}
	var each []string
	for i, asked := range relations {
		rel, err := locate(ctx, v.conn, asked)
		if err != nil {
			return &source.RelationError{Index: i, Err: failure(ctx, err)}
		}
		v.members = append(v.members, &member{view: v, relation: rel})
		each = append(each, "("+rel.selecting("1", "")+" LIMIT 0)")
	}
	if err := v.conn.exec(ctx, "START TRANSACTION", strings.Join(each, " UNION ALL ")); err != nil {
		return raced(failure(ctx, err))
	}
	for i, m := range v.members {
		if err := m.describe(ctx, v.conn); err != nil {
			return &source.RelationError{Index: i, Err: failure(ctx, err)}
		}
	}
	return nil
}

// lockWaitSQL rounds up to whole seconds. A year is the most that the server takes.
func lockWaitSQL(wait time.Duration) string {
	const year = 365 * 24 * time.Hour
	if wait <= 0 || wait > year {
		wait = year
	}
	return fmt.Sprintf("SET lock_wait_timeout = %d", (wait+time.Second-1)/time.Second)
}

// raced is for an error from SQL that the server has just accepted. It keeps only
// the text of one that would be taken for the user's mistake.
func raced(err error) error {
	if errors.Is(err, fault.ErrConfig) {
		return fault.Transient("the source changed as the read began (%s); run again", err.Error())
	}
	return err
}

// turn waits for the connection, and has it until pass is first called.
func (v *view) turn(ctx context.Context) (pass func(), err error) {
	if err := v.turns.Wait(ctx); err != nil {
		return nil, err
	}
	if v.lost {
		v.turns.Pass()
		return nil, failure(ctx, dbkit.ViewLost())
	}
	return sync.OnceFunc(v.turns.Pass), nil
}
