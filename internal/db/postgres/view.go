package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// beginSQL does not yet fix the view. It leaves nothing in the session, which PgBouncer
// may hand to someone else. Without synchronized scans, rows come in stored
// order, which is often nearly key order.
const beginSQL = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL row_security = off;
SET LOCAL statement_timeout = 0;
SET LOCAL idle_in_transaction_session_timeout = 0;
SET LOCAL synchronize_seqscans = off;
SET LOCAL standard_conforming_strings = on;
SET LOCAL DateStyle = ISO;
SET LOCAL IntervalStyle = postgres;
SET LOCAL TimeZone = 'UTC';
SET LOCAL extra_float_digits = 3;
SET LOCAL bytea_output = hex;`

// begin starts a transaction in place of any open one, and runs then in it.
func begin(ctx context.Context, conn *Conn, then string) error {
	wire, sql := conn.PgConn(), beginSQL
	if wire.TxStatus() != 'I' {
		sql = "ROLLBACK;" + sql
	}
	if majorVersion(conn) >= 17 {
		sql += "SET LOCAL transaction_timeout = 0;"
	}
	// Such a database holds unchecked bytes. Our check names the row; the server's would not.
	if wire.ParameterStatus("server_encoding") == "SQL_ASCII" {
		sql += "SET LOCAL client_encoding = SQL_ASCII;"
	} else {
		sql += "SET LOCAL client_encoding = UTF8;"
	}
	return wire.Exec(ctx, sql+then).Close()
}

func majorVersion(conn *Conn) (major int) {
	_, _ = fmt.Sscanf(conn.PgConn().ParameterStatus("server_version"), "%d", &major)
	return major
}

// view is what a transaction sees of a source.
type view struct {
	*relation
	held          []heldRelation // what its plan reads
	before, after moment         // the server's, on either side of fixing the view
}

// takeView leaves conn in a transaction whose view shows the whole source.
//
// A table that is truncated, rewritten or swapped after a view is fixed looks
// empty in it, so the locks must come first. Planning a query fixes the view before
// the locks, so a first transaction only finds out which tables to lock. What no
// lock of ours prevents, such as a schema's new name or a new partition, and what
// LOCK TABLE does not accept, such as a materialized view, is checked afterwards.
func (s reader) takeView(ctx context.Context, conn *Conn) (*view, error) {
	if err := begin(ctx, conn, LockTimeoutSQL(s.LockWait)); err != nil {
		return nil, err
	}
	if _, err := s.describe(ctx, conn); err != nil {
		return nil, err
	}
	var tables []string
	if err := conn.QueryRow(ctx, lockableSQL).Scan(&tables); err != nil {
		return nil, err
	}
	before, err := askMoment(ctx, conn)
	if err != nil {
		return nil, err
	}
	if err := s.beginLocked(ctx, conn, tables); err != nil {
		return nil, err
	}
	v := &view{before: before}
	v.relation, err = s.describe(ctx, conn)
	if errors.Is(Classify(err), fault.ErrConfig) { // the same has just succeeded
		return nil, changedMeanwhile(err)
	} else if err != nil {
		return nil, err
	}
	v.held, err = checkStart(ctx, conn)
	if err != nil {
		return nil, err
	}
	v.after, err = askMoment(ctx, conn)
	return v, err
}

// changedMeanwhile keeps only the text of err, which would otherwise be taken for the user's mistake.
func changedMeanwhile(err error) error {
	return fault.Transient("the source changed as the read began (%s); run again", err.Error())
}

const lockableSQL = `SELECT ARRAY(SELECT relation::regclass::text
	FROM ` + lockedSQL + ` JOIN pg_class c ON c.oid = relation
	WHERE relkind IN ('r', 'p', 'v') AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')
	ORDER BY relispartition, c.oid)`

// unlockable lists why LOCK TABLE can fail where a read does not. A view whose owner has rights
// to some columns only cannot be locked. And since the first transaction, a table or
// its schema may have gone, or its name may have passed to a relation of another kind.
var unlockable = []string{"42501", "42P01", "3F000", "42809"}

func (s reader) beginLocked(ctx context.Context, conn *Conn, tables []string) error {
	limit := LockTimeoutSQL(s.LockWait)
	if len(tables) > 0 {
		err := begin(ctx, conn, limit+"LOCK TABLE "+strings.Join(tables, ", ")+" IN ACCESS SHARE MODE")
		if server, ok := errors.AsType[*pgconn.PgError](err); !ok || !slices.Contains(unlockable, server.Code) {
			return err
		}
	}
	return begin(ctx, conn, limit)
}
