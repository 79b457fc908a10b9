package hana

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"fmt"
	"time"

	"github.com/SAP/go-hdb/driver"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// cancelTime is what an interrupted session's end may take.
const cancelTime = 3 * time.Second

// server is what it takes to log in.
type server struct {
	config  *driver.ConnectorConfig
	tls     *tls.Config // nil for none
	account *account
}

// Conn is a connection taken from a DB.
type Conn struct {
	*sql.Conn
	server *server
	free   func()          // its room in the DB; nil once it is released
	ctx    context.Context // Acquire's
	id     int64           // the server's number for it, or 0 before identify
	single *sql.DB         // holds only Conn
	line   *line
	tx     *sql.Tx // nil outside a transaction
}

// login calls free when the connection is released, or if there is none.
func (s *server) login(ctx context.Context, free func()) (*Conn, error) {
	c := &Conn{server: s, free: free, ctx: ctx, line: &line{tls: s.tls}}
	c.line.ctx, c.line.cut = context.WithCancel(ctx)
	if err := s.account.enter(ctx, c.connect); err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

// beside returns a connection that takes no room, for work on behalf of one that may have taken the last.
func (c *Conn) beside(ctx context.Context) (*Conn, error) { return c.server.login(ctx, func() {}) }

func (c *Conn) connect() error {
	config := *c.server.config
	config.Dialer = c.line
	connector, err := driver.NewConfigConnector(&config)
	if err != nil {
		return fault.Config("the HANA URL is not valid: %w", err)
	}
	c.single = sql.OpenDB(connector)
	// The driver's login heeds no context, and a server may accept and then say nothing.
	timer := time.AfterFunc(config.DialTimeout, c.line.cut)
	conn, err := c.single.Conn(c.line.ctx)
	c.line.loggedIn.Store(true)
	if err == nil {
		c.Conn = conn
	}
	inTime := timer.Stop()
	if !inTime {
		err = errNoAnswer
	}
	if err != nil {
		return cmp.Or(c.ctx.Err(), connectError(err, c.server.tls != nil))
	}
	return nil
}

// identify asks for the session's number, without which Release cannot cancel a statement.
func (c *Conn) identify(ctx context.Context) error {
	return Classify(c.QueryRowContext(ctx, "SELECT CURRENT_CONNECTION FROM DUMMY").Scan(&c.id))
}

// BeginTx starts a transaction, which Release rolls back if it is still open.
func (c *Conn) BeginTx(ctx context.Context, options *sql.TxOptions) (*sql.Tx, error) {
	tx, err := c.Conn.BeginTx(ctx, options)
	if err == nil {
		c.tx = tx
	}
	return tx, err
}

func (c *Conn) commit() error {
	tx := c.tx
	c.tx = nil
	return tx.Commit()
}

// rollback leaves a broken connection for the next statement to report.
func (c *Conn) rollback() {
	if c.tx != nil {
		_ = c.tx.Rollback()
		c.tx = nil
	}
}

// Release rolls back an open transaction and ends the session. Rows from outside
// a transaction must be closed first. Further calls do nothing.
func (c *Conn) Release() {
	if c.free == nil {
		return
	}
	if c.id != 0 && c.line.unanswered.Load() {
		c.line.cut()
		c.cancelStatement()
	}
	c.disconnect()
	c.free()
	c.free = nil
}

// cancelStatement ends one that was interrupted, which would otherwise go on in the server and keep its locks.
func (c *Conn) cancelStatement() {
	ctx, stop := context.WithTimeout(context.WithoutCancel(c.ctx), cancelTime)
	defer stop()
	other, err := c.beside(ctx)
	if err != nil {
		return
	}
	defer other.Release()
	_, _ = other.ExecContext(ctx, fmt.Sprintf("ALTER SYSTEM CANCEL SESSION '%d'", c.id)) // not every user may
}

func (c *Conn) disconnect() {
	defer c.line.cut()
	defer time.AfterFunc(2*time.Second, c.line.cut).Stop()
	c.rollback()
	if c.Conn != nil {
		_ = c.Close()
	}
	if c.single != nil {
		_ = c.single.Close()
	}
}
