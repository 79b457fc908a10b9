package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
)

// view is a transaction that shows some sources at one moment. It implements source.View.
type view struct {
	members       []*member
	held          []heldRelation // what their plans read
	before, after moment         // the server's, on either side of fixing the view
	version       int            // the server's major one
	lender
}

// View implements source.Viewer. It waits for one connection and takes others
// only if they are free, so any number of views can share a pool.
func (db *DB) View(ctx context.Context, relations []source.Relation) (source.View, error) {
	v, err := db.newView(ctx, relations, (*view).take)
	if err != nil {
		return nil, err
	}
	return v, nil
}

// Describe returns the columns that a view of the relations would find now, and holds nothing afterwards.
// Its errors are those of View.
func (db *DB) Describe(ctx context.Context, relations []source.Relation) (found []source.Found, err error) {
	v, err := db.newView(ctx, relations, (*view).describeEach)
	if err != nil {
		return nil, err
	}
	defer v.Close()
	for _, m := range v.members {
		found = append(found, m.found())
	}
	return found, nil
}

// newView takes a connection, and does the first steps on it.
func (db *DB) newView(ctx context.Context, relations []source.Relation, steps func(*view, context.Context) error) (*view, error) {
	v := &view{lender: lender{db: db, lockWait: relations[0].LockWait}}
	for i, r := range relations {
		m := &member{view: v, index: i, asked: r}
		if strings.ContainsRune(r.Schema+r.Table+r.Where+r.Query, 0) {
			return nil, m.blame(fault.Config("the source's name or SQL holds a NUL character, which PostgreSQL does not allow; remove it"))
		}
		v.members = append(v.members, m)
	}
	conn, err := db.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	v.conn, v.version, v.turns = conn, majorVersion(conn), dbkit.NewTurns(len(relations), conn.Release)
	locks := conn.WatchLocks(ctx, v.lockWait)
	err = steps(v, ctx)
	locks.Stop()
	if err == nil {
		return v, nil
	}
	v.Close()
	if about, ok := errors.AsType[*source.RelationError](err); ok {
		about.Err = failure(ctx, locks.Explain(about.Err))
		return nil, about
	}
	return nil, failure(ctx, locks.Explain(err))
}

func (v *view) Source(i int) source.Source { return v.turns.Source(i, v.members[i]) }

func (v *view) Close() { v.turns.Close() }

// take leaves the connection in a transaction whose view shows each source whole.
//
// A table that is truncated, rewritten or swapped after a view is fixed looks
// empty in it, so the locks must come first. Planning a query fixes the view before
// the locks, so earlier transactions only find out which tables to lock. What no
// lock of ours prevents, such as a schema's new name or a new partition, and what
// LOCK TABLE does not accept, such as a materialized view, is checked afterwards.
func (v *view) take(ctx context.Context) (err error) {
	needs := make([]need, len(v.members))
	for i, m := range v.members {
		needs[i], err = v.probe(ctx, m)
		if err != nil {
			return m.blame(err)
		}
	}
	v.before, err = askMoment(ctx, v.conn)
	if err != nil {
		return err
	}
	if err := v.beginLocked(ctx, needs); err != nil {
		return err
	}
	for _, m := range v.members {
		m.relation, err = describe(ctx, v.conn, m.asked)
		if errors.Is(Classify(err), fault.ErrConfig) { // the same has just succeeded
			return m.blame(changedMeanwhile(err))
		} else if err != nil {
			return m.blame(err)
		}
	}
	if err := v.checkStart(ctx, needs); err != nil {
		return err
	}
	v.after, err = askMoment(ctx, v.conn)
	if err != nil {
		return err
	}
	return v.offer(ctx, len(v.members) > 1, v.members[0].ranges() > 1)
}

// need is what one source locks when it is read alone.
type need struct {
	lockable   []string // as SQL
	identities []string // of all, as in heldRelation
}

// needSQL counts a table's partitions and children as its own, since LOCK TABLE does.
const needSQL = `WITH RECURSIVE own AS (SELECT relation FROM ` + lockedSQL + `),
		below(oid) AS (SELECT inhrelid FROM pg_inherits JOIN own ON inhparent = relation
			UNION SELECT inhrelid FROM pg_inherits JOIN below ON inhparent = below.oid)
	SELECT ARRAY(SELECT relation::regclass::text FROM own JOIN pg_class c ON c.oid = relation
			WHERE relkind IN ('r', 'p', 'v') AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')
			ORDER BY relispartition, c.oid),
		ARRAY(SELECT (pg_identify_object('pg_class'::regclass, relation, 0)).identity FROM own
			UNION SELECT (SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class c WHERE c.oid = below.oid) FROM below
			EXCEPT SELECT NULL)`

// describeAlone has a transaction of its own, so that its locks are the member's alone, and so that
// it holds no other table while it waits for a reload which may want that one next.
func (v *view) describeAlone(ctx context.Context, m *member) (err error) {
	if err := begin(ctx, v.conn, LockTimeoutSQL(v.lockWait)); err != nil {
		return err
	}
	m.relation, err = describe(ctx, v.conn, m.asked)
	return err
}

func (v *view) describeEach(ctx context.Context) error {
	for _, m := range v.members {
		if err := v.describeAlone(ctx, m); err != nil {
			return m.blame(err)
		}
	}
	return nil
}

func (v *view) probe(ctx context.Context, m *member) (n need, err error) {
	if err := v.describeAlone(ctx, m); err != nil {
		return n, err
	}
	err = v.conn.QueryRow(ctx, needSQL).Scan(&n.lockable, &n.identities)
	return n, err
}

// unlockable lists why LOCK TABLE can fail where a read does not. A view whose owner has rights
// to some columns only cannot be locked. And since the probe, a table or
// its schema may have gone, or its name may have passed to a relation of another kind.
var unlockable = []string{"42501", "42P01", "3F000", "42809"}

// beginLocked has a statement for each member, so that one whose tables cannot be locked costs no other its locks.
func (v *view) beginLocked(ctx context.Context, needs []need) error {
	locking := slices.DeleteFunc(slices.Clone(v.members), func(m *member) bool { return len(needs[m.index].lockable) == 0 })
	for {
		statements := []string{beginOn(v.conn), LockTimeoutSQL(v.lockWait)}
		for _, m := range locking {
			statements = append(statements, "LOCK TABLE "+strings.Join(needs[m.index].lockable, ", ")+" IN ACCESS SHARE MODE;")
		}
		results, err := v.conn.PgConn().Exec(ctx, strings.Join(statements, "")).ReadAll()
		locked := len(slices.DeleteFunc(results, func(r *pgconn.Result) bool { return r.CommandTag.String() != "LOCK TABLE" }))
		server, refused := errors.AsType[*pgconn.PgError](err)
		if !refused || locked == len(locking) {
			return err
		}
		if !slices.Contains(unlockable, server.Code) {
			return locking[locked].blame(err)
		}
		locking = slices.Delete(locking, locked, locked+1)
	}
}

// checkStart tells each member which of the transaction's relations are its own, and fails if one has
// changed since the view was fixed. One that no probe has met, as after a swap, counts for all.
func (v *view) checkStart(ctx context.Context, needs []need) (err error) {
	v.held, err = listHeld(ctx, v.conn, nil, nil)
	if err != nil {
		return err
	}
	owners := map[string][]*member{}
	for i, n := range needs {
		for _, identity := range n.identities {
			owners[identity] = append(owners[identity], v.members[i])
		}
	}
	for _, h := range v.held {
		own, met := owners[h.Identity]
		if !met {
			own = v.members
		}
		for _, m := range own {
			m.held = append(m.held, h)
		}
	}
	for _, m := range v.members {
		if err := checkUnchanged(ctx, v.conn, m.held, true); err != nil {
			return m.blame(err)
		}
	}
	return nil
}
