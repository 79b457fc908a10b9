// Package hana holds all that is particular to SAP HANA: connections, errors, the
// catalogue, reading, and the SQL for targets. It knows nothing of settings or state.
package hana

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"

	"golang.org/x/text/transform"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
)

const lobChunk = 1 << 20

var errNoRoom = errors.New("no connection is free")

// DB hands out a bounded number of connections to one SAP HANA database. Each
// is a session of its own, so none inherits a setting or a temporary table.
type DB struct {
	*server
	room  dbkit.Room
	leave func() // the account

	variables map[string]string // the user's
	fetchCaps sync.Map          // the most rows to ask for, by query, if a fetch of it has been too large
}

// Open returns a source of at most so many connections at a time, which are made when needed.
func Open(url string, o dbkit.Options) (*DB, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	config.ApplicationName = "fulldelta"
	config.Logger = slog.New(slog.DiscardHandler)
	config.DialTimeout = cmp.Or(config.DialTimeout, dbkit.ConnectTimeout)
	config.ReadTimeout, config.WriteTimeout = 0, 0 // keep-alives find a dead server; a query may take hours
	config.CancelTimeout = 0                       // Release cancels
	config.TCPKeepAliveConfig = dbkit.KeepAlive
	config.BufferSize, config.LobChunkSize = dbkit.ReadBuffer, lobChunk
	config.FetchSize = fetchRows
	config.CESU8Decoder = func() transform.Transformer { return pairJoiner{} }
	config.SessionVariables = map[string]string{"APPLICATION": config.ApplicationName}
	maps.Copy(config.SessionVariables, o.Variables)

	// A tap has to see the messages, so TLS is the line's. The driver offers LDAP only where it is verified.
	s := &server{config: config, tls: config.TLSConfig}
	config.TLSConfig, config.Compressor = nil, nil
	config.AllowLDAPWithoutVerifiedTLS = s.tls != nil && !s.tls.InsecureSkipVerify

	db := &DB{server: s, room: dbkit.NewRoom(o.MaxConns), variables: o.Variables}
	s.account, db.leave = openAccount(credentials{config.Host, config.DatabaseName, config.Username, config.Password})
	return db, nil
}

// Acquire waits until there is room, and connects. The end of ctx breaks the
// connection, and with it any call that is blocked.
func (db *DB) Acquire(ctx context.Context) (*Conn, error) {
	if err := db.room.Take(ctx); err != nil {
		return nil, err
	}
	return db.login(ctx, db.room.Free)
}

// tryAcquire is Acquire for a caller that holds a connection, and so must not wait for room.
func (db *DB) tryAcquire(ctx context.Context) (*Conn, error) {
	if db.room.TryTake() {
		return db.login(ctx, db.room.Free)
	}
	return nil, errNoRoom
}

// Ping logs in.
func (db *DB) Ping(ctx context.Context) error {
	conn, err := db.Acquire(ctx)
	if err == nil {
		conn.Release()
	}
	return err
}

// Close waits until every connection is released.
func (db *DB) Close() {
	db.room.Drain()
	db.leave()
}
