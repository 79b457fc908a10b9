package hana

import (
	"context"
	"database/sql"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/source"
)

// view is one transaction, in which sources are read one after another: HANA cannot
// share it among connections. It implements source.View.
type view struct {
	db      *DB
	conn    *Conn
	turns   *dbkit.Turns
	members []*member

	life context.Context // the connection's
	cut  context.CancelFunc
}

// View implements source.Viewer. It waits for one connection.
func (db *DB) View(ctx context.Context, relations []source.Relation) (source.View, error) {
	v, err := db.newView(ctx, len(relations), db.Acquire)
	if err != nil {
		return nil, failure(ctx, err)
	}
	defer context.AfterFunc(ctx, v.cut)()
	if err := v.take(ctx, relations); err != nil {
		v.Close()
		return nil, err
	}
	return v, nil
}

// newView returns a view for so many relations, which has yet to begin.
func (db *DB) newView(ctx context.Context, relations int, acquire func(context.Context) (*Conn, error)) (*view, error) {
	v := &view{db: db}
	v.life, v.cut = context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, v.cut)()
	conn, err := acquire(v.life)
	if err != nil {
		v.cut()
		return nil, err
	}
	v.conn = conn
	v.turns = dbkit.NewTurns(relations, func() {
		conn.Release()
		v.cut()
	})
	if err := conn.identify(ctx); err != nil {
		v.Close()
		return nil, err
	}
	return v, nil
}

func (v *view) Source(i int) source.Source { return v.turns.Source(i, v.members[i]) }

func (v *view) Close() { v.turns.Close() }

// take describes the relations, and fixes the moment of several. One alone begins once its columns are chosen.
func (v *view) take(ctx context.Context, relations []source.Relation) error {
	for i, r := range relations {
		m, err := newMember(ctx, v, r)
		if err != nil {
			return &source.RelationError{Index: i, Err: failure(ctx, err)}
		}
		v.members = append(v.members, m)
	}
	if len(relations) == 1 {
		return nil
	}
	if err := v.begin(); err != nil {
		return failure(ctx, err)
	}
	if _, err := v.conn.names(ctx, "SELECT DUMMY FROM DUMMY"); err != nil { // a transaction starts with its first statement
		return failure(ctx, err)
	}
	return nil
}

// begin starts the transaction, unless it has started.
func (v *view) begin() error {
	if v.conn.tx != nil {
		return nil
	}
	_, err := v.conn.BeginTx(v.life, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	return err
}

// turn waits for the connection. Until end is called, the end of ctx breaks it.
// So does a turn that was not sound: HANA may have rolled the transaction back, and
// would read the next table in a new one.
func (v *view) turn(ctx context.Context) (end func(sound bool), err error) {
	if err := v.turns.Wait(ctx); err != nil {
		return nil, err
	}
	if v.life.Err() != nil {
		v.turns.Pass()
		return nil, failure(ctx, dbkit.ViewLost())
	}
	stop := context.AfterFunc(ctx, v.cut)
	return func(sound bool) {
		if untouched := stop(); !untouched || !sound && !v.turns.Last() {
			v.cut()
		}
		v.turns.Pass()
	}, nil
}
