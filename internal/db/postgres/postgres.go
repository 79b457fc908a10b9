// Package postgres holds all that is particular to PostgreSQL: connections, errors, the
// catalogue, reading, and the SQL for targets. It knows nothing of settings or state.
package postgres

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"math"
	"net"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
)

// DB is a bounded pool of connections to one PostgreSQL database.
type DB struct {
	pool    *pgxpool.Pool
	primary *primary
	pooler  pooler
	room    dbkit.Room // pgxpool cannot acquire without waiting, so we count too
}

// Conn is a connection taken from a DB.
type Conn struct {
	*pgx.Conn
	pooled *pgxpool.Conn
	db     *DB
}

// Open returns a pool of at most so many connections, which are made when first needed.
func Open(url string, o dbkit.Options) (*DB, error) {
	if len(o.Variables) > 0 {
		return nil, fault.Config(`"session_variables" is for HANA; give PostgreSQL's settings in the URL, as in ?app.tenant=100`)
	}
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	config.MaxConns = int32(min(max(o.MaxConns, 1), math.MaxInt32))
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, dbkit.ConnectTimeout)
	conn.DialFunc = (&net.Dialer{
		Timeout:         conn.ConnectTimeout,
		KeepAliveConfig: dbkit.KeepAlive,
	}).DialContext
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "fulldelta")
	conn.RuntimeParams["client_encoding"] = "UTF8"
	conn.DefaultQueryExecMode = pgx.QueryExecModeExec // PgBouncer may lose named statements
	conn.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		return pgproto3.NewFrontend(bufio.NewReaderSize(r, dbkit.ReadBuffer), w)
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, fault.Config("the PostgreSQL URL is not valid: %w", err)
	}
	primary, err := newPrimary(pool)
	if err != nil {
		pool.Close()
		return nil, err
	}
	return &DB{pool: pool, primary: primary, room: dbkit.NewRoom(int(config.MaxConns))}, nil
}

// Acquire waits for a connection. A caller that already holds one must use
// TryAcquire, or callers can wait for each other for ever.
func (db *DB) Acquire(ctx context.Context) (*Conn, error) { return db.acquire(ctx, db.pool) }

func (db *DB) acquire(ctx context.Context, from *pgxpool.Pool) (*Conn, error) {
	if err := db.room.Take(ctx); err != nil {
		return nil, err
	}
	conn, err := db.connect(ctx, from)
	if err != nil {
		return nil, err
	}
	if err := db.pooler.detect(ctx, conn); err != nil {
		conn.Release()
		return nil, failure(ctx, err)
	}
	return conn, nil
}

// TryAcquire returns a connection only if the pool has room and the server
// accepts it.
func (db *DB) TryAcquire(ctx context.Context) (conn *Conn, ok bool) {
	if !db.room.TryTake() {
		return nil, false
	}
	conn, err := db.connect(ctx, db.pool)
	return conn, err == nil
}

func (db *DB) connect(ctx context.Context, from *pgxpool.Pool) (*Conn, error) {
	pooled, err := from.Acquire(ctx)
	if err != nil {
		db.room.Free()
		return nil, cmp.Or(ctx.Err(), Classify(err))
	}
	return &Conn{Conn: pooled.Conn(), pooled: pooled, db: db}, nil
}

// Ping logs in.
func (db *DB) Ping(ctx context.Context) error {
	conn, err := db.Acquire(ctx)
	if err == nil {
		conn.Release()
	}
	return err
}

// Close waits until every connection is released, and closes them.
func (db *DB) Close() {
	db.primary.pool.Close()
	db.pool.Close()
}

// Release rolls back an open transaction and returns the connection to its
// pool, which discards a broken one. Further calls do nothing.
func (c *Conn) Release() {
	if c.pooled == nil {
		return
	}
	if wire := c.PgConn(); !wire.IsClosed() && !wire.IsBusy() && wire.TxStatus() != 'I' {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_ = wire.Exec(ctx, "ROLLBACK").Close()
	}
	c.pooled.Release()
	c.pooled = nil
	c.db.room.Free()
}
