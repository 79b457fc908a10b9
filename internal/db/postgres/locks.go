package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
)

// The pause between two looks grows while there is nothing to see, since each look logs in.
const (
	firstLook  = time.Second
	rarestLook = 30 * time.Second
)

// lockWatch tells wait.For when a connection waits for a lock. It asks on a
// connection of its own, outside the pool. Where it cannot log in, it says nothing. Behind
// a pooler it does not ask: that hides the server's process, and may have no connection to spare.
type lockWatch struct {
	limit time.Duration
	stop  func()
	waits dbkit.LockWaits
}

// WatchLocks watches the connection's statements until Stop, and does nothing in
// the first second. limit is their lock_timeout, or 0, which the caller sets with
// LockTimeoutSQL; looks come often enough to see a wait before that ends it.
func (c *Conn) WatchLocks(ctx context.Context, limit time.Duration) *lockWatch {
	if c.db.pooler.present.Load() {
		return &lockWatch{limit: limit, stop: func() {}}
	}
	rarest := rarestLook
	if limit > 0 {
		rarest = min(rarest, max(limit/3, 50*time.Millisecond))
	}
	first := min(firstLook, rarest)
	ctx, cancel := context.WithCancel(ctx)
	w, done := &lockWatch{limit: limit}, make(chan struct{})
	look := lookout{config: c.db.pool.Config, server: c.PgConn().Conn().RemoteAddr(), pid: c.PgConn().PID()}
	timer := time.AfterFunc(first, func() {
		defer close(done)
		w.watch(ctx, &look, first, rarest)
	})
	w.stop = sync.OnceFunc(func() {
		cancel()
		if !timer.Stop() {
			<-done
		}
	})
	return w
}

// LockTimeoutSQL limits each wait for a lock until the transaction ends. For 0, nothing does.
func LockTimeoutSQL(limit time.Duration) string {
	milliseconds := (min(limit, 24*24*time.Hour) + time.Millisecond - 1).Milliseconds() // the server has 31 bits for it
	return fmt.Sprintf("SET LOCAL lock_timeout = %d;", milliseconds)
}

// Stop ends the watch, and any wait that it has reported. Further calls do nothing.
func (w *lockWatch) Stop() { w.stop() }

// Explain turns a lock timeout into a fault.ErrTransient that names the lock and its
// holder, if they were seen. It returns any other error as it is. It may follow Stop.
func (w *lockWatch) Explain(err error) error {
	server, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || server.Code != "55P03" || w.limit == 0 {
		return err
	}
	return fault.Transient("%s (PostgreSQL: %w)", w.waits.GaveUp(w.limit), server)
}

func (w *lockWatch) watch(ctx context.Context, look *lookout, first, rarest time.Duration) {
	defer w.waits.End()
	defer look.close(ctx)
	for pause := first; ; {
		what := look.ask(ctx)
		if ctx.Err() != nil {
			return
		}
		w.waits.See(ctx, what)
		if what == "" {
			look.close(ctx)
			pause = min(2*pause, rarest)
		} else {
			pause = first
		}
		if !dbkit.Pause(ctx, pause) {
			return
		}
	}
}

// blockedSQL needs no right. Who waits for a row waits for its writer's transaction, and
// holds a tuple lock meanwhile. Holders come before those who are only ahead in the queue.
// A pooler makes process numbers up, so one counts only if it is a session like ours.
const blockedSQL = `SELECT coalesce((SELECT relname::text FROM pg_locks l JOIN pg_class c ON c.oid = relation
		WHERE l.pid = a.pid AND (NOT granted OR locktype = 'tuple') ORDER BY granted LIMIT 1), ''), blocker
	FROM pg_stat_activity a, unnest(pg_blocking_pids(a.pid)) AS blocker
	WHERE a.pid = $1::int8 AND datname = current_database() AND usename = session_user
	ORDER BY cardinality(pg_blocking_pids(blocker)), blocker LIMIT 1`

// lookout asks a server about one of its processes.
type lookout struct {
	config func() *pgxpool.Config
	server net.Addr
	pid    uint32
	conn   *pgx.Conn // nil between waits
}

// ask returns what the process waits for, or nothing.
func (l *lookout) ask(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if l.conn == nil && l.connect(ctx) != nil {
		return ""
	}
	var table string
	var blocker int64
	if err := l.conn.QueryRow(ctx, blockedSQL, int64(l.pid)).Scan(&table, &blocker); err != nil {
		return ""
	}
	holder := fmt.Sprintf("process %d", blocker)
	if blocker == 0 {
		holder = "a prepared transaction"
	}
	if table == "" {
		return "a lock held by " + holder
	}
	return fmt.Sprintf("a lock on %q, held by %s", table, holder)
}

// connect passes over the URL's other hosts, where the number is another process's.
func (l *lookout) connect(ctx context.Context) (err error) {
	config := l.config().ConnConfig
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != l.server.String() {
			return nil, errors.New("it is another server")
		}
		return dial(ctx, network, address)
	}
	l.conn, err = pgx.ConnectConfig(ctx, config)
	return err
}

func (l *lookout) close(ctx context.Context) {
	if l.conn != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = l.conn.Close(ctx)
		l.conn = nil
	}
}
