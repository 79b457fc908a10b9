package postgres

import (
	"context"
	"errors"
	"fmt"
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

// takeView leaves conn in a transaction whose view shows the whole source.
//
// A table that is truncated, rewritten or swapped after a view is fixed looks
// empty in it, so the locks must come first. Planning a query fixes the view before
// the locks, so a first transaction only finds out which tables to lock. What
// LOCK TABLE does not accept, such as a table with rights to some columns only,
// is checked afterwards instead.
func (s reader) takeView(ctx context.Context, conn *Conn) (*relation, error) {
	if err := begin(ctx, conn, ""); err != nil {
		return nil, err
	}
	if _, err := s.describe(ctx, conn); err != nil {
		return nil, err
	}
	var tables []string
	if err := conn.QueryRow(ctx, lockableSQL).Scan(&tables); err != nil {
		return nil, err
	}
	if err := beginLocked(ctx, conn, tables); err != nil {
		return nil, err
	}
	rel, err := s.describe(ctx, conn)
	if err != nil {
		return nil, err
	}
	return rel, checkView(ctx, conn)
}

// lockedSQL lists the relations that this transaction has locked, but for the
// system's own, whose numbers are below 16384.
const lockedSQL = `(SELECT relation FROM pg_locks
	WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384) AS locked`

const lockableSQL = `SELECT ARRAY(SELECT relation::regclass::text
	FROM ` + lockedSQL + ` JOIN pg_class c ON c.oid = relation
	WHERE relkind IN ('r', 'p', 'v') AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')
	ORDER BY relispartition, c.oid)`

func beginLocked(ctx context.Context, conn *Conn, tables []string) error {
	if len(tables) > 0 {
		err := begin(ctx, conn, "LOCK TABLE "+strings.Join(tables, ", ")+" IN ACCESS SHARE MODE")
		// A view whose owner has rights to some columns only can be read but not
		// locked, and a partition may have gone since the first transaction.
		if server, ok := errors.AsType[*pgconn.PgError](err); !ok || server.Code != "42501" && server.Code != "42P01" {
			return err
		}
	}
	return begin(ctx, conn, "")
}

// replacedSQL compares pg_class, which is read in the view, with
// functions that see the present. Indexes and TOAST tables do not count.
const replacedSQL = `SELECT ARRAY(SELECT present.identity
	FROM ` + lockedSQL + ` LEFT JOIN pg_class c ON c.oid = relation, pg_identify_object('pg_class'::regclass, relation, 0) AS present
	WHERE present.type IN ('table', 'view', 'materialized view') AND (c.oid IS NULL
		OR quote_ident(c.relname) <> present.name
		OR c.relfilenode <> coalesce(pg_relation_filenode(relation), 0)))`

// checkView fails if a table that the transaction has used so far was replaced
// after its view was fixed.
func checkView(ctx context.Context, conn *Conn) error {
	var replaced []string
	err := conn.QueryRow(ctx, replacedSQL).Scan(&replaced)
	if err != nil || len(replaced) == 0 {
		return err
	}
	return fault.Transient("table %s was truncated or replaced after the read began; run again", replaced[0])
}
