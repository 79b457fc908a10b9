package hana

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/SAP/go-hdb/driver"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/warehouse"
)

const (
	codeLockTimeout = 131

	// ownerSQL finds nothing, or fails, for a user who may not monitor other sessions.
	ownerSQL = "SELECT COALESCE(WAITING_OBJECT_NAME, ''), LOCK_OWNER_CONNECTION_ID FROM SYS.M_BLOCKED_TRANSACTIONS WHERE BLOCKED_CONNECTION_ID = ?"
)

// targetLocks limits the waits of a target's session for locks, and tells wait.For of them.
type targetLocks struct {
	limit   time.Duration // 0 leaves the server's own
	cancel  context.CancelFunc
	watcher sync.WaitGroup
	waits   dbkit.LockWaits
}

// start sets the limit for the rest of the session, which no one else will have.
func (l *targetLocks) start(ctx context.Context, c *Conn) error {
	watching, cancel := context.WithCancel(ctx)
	l.cancel = cancel
	every := 5 * time.Second
	if l.limit > 0 {
		every = min(every, max(l.limit/3, 50*time.Millisecond))
		milliseconds := min(max(l.limit.Milliseconds(), 1), math.MaxInt32)
		if _, err := c.ExecContext(ctx, fmt.Sprint("SET TRANSACTION LOCK WAIT TIMEOUT ", milliseconds)); err != nil {
			return Classify(err)
		}
	}
	if err := c.identify(ctx); err != nil {
		return err
	}
	l.watcher.Go(func() { l.watch(watching, c, every) })
	return nil
}

func (l *targetLocks) stop() {
	l.cancel()
	l.watcher.Wait()
}

// watch logs in only for a session that lasts, and gives up if it cannot.
func (l *targetLocks) watch(ctx context.Context, watched *Conn, every time.Duration) {
	if !dbkit.Pause(ctx, min(every, time.Second)) {
		return
	}
	conn, err := watched.beside(ctx)
	if err != nil {
		return
	}
	defer conn.Release()
	defer l.waits.End()
	for more := true; more; more = dbkit.Pause(ctx, every) {
		l.waits.See(ctx, waitOf(ctx, conn, watched.id))
	}
}

// waitOf returns what a session waits for, or nothing.
func waitOf(ctx context.Context, c *Conn, id int64) string {
	var table string
	var owner int64
	if err := c.QueryRowContext(ctx, ownerSQL, id).Scan(&table, &owner); err != nil {
		return ""
	}
	if table == "" {
		return fmt.Sprintf("a lock held by connection %d", owner)
	}
	return fmt.Sprintf("a lock on %q, held by connection %d", table, owner)
}

// classify is Classify, except that a wait which has reached our own limit is not to be tried again, and for violations.
func (l *targetLocks) classify(err error) error {
	server, ok := errors.AsType[driver.DBError](err)
	if ok && isViolation(server.Code()) {
		return &warehouse.Violation{Reference: server.Code() != codeUnique, Words: "HANA: " + err.Error(), Cause: err}
	}
	if !ok || server.Code() != codeLockTimeout || l.limit == 0 {
		return Classify(err)
	}
	return fault.Mark(warehouse.ErrLocked, fmt.Errorf("%s (HANA: %s)", l.waits.GaveUp(l.limit), err.Error()))
}
