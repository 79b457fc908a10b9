package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/warehouse"
	"github.com/fulldelta/fulldelta/schemas"
)

// Target returns the sink for a table in PostgreSQL 14 or later. It connects when first used.
func (db *DB) Target(t sink.Target, o sink.TargetOptions) sink.Sink {
	return warehouse.New(t, o, func(ctx context.Context) (warehouse.Session, error) {
		conn, err := db.acquire(ctx, db.primary.pool)
		if err != nil {
			return nil, db.primary.explain(err)
		}
		return session{conn, o.LockWait, conn.WatchLocks(ctx, o.LockWait), new(bool)}, nil
	})
}

// session sets nothing that outlasts a transaction, so that PgBouncer can be in between.
type session struct {
	conn     *Conn
	lockWait time.Duration
	watch    *lockWatch
	steered  *bool // Staged may have changed a setting of the planner
}

// classify is Classify, except that a wait which has reached our own limit is not to be tried again, that a demoted primary is, and for violations.
func (s session) classify(err error) error {
	if v := violation(err); v != nil {
		return v
	}
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && server.Code == "55P03" && s.lockWait > 0 {
		return fault.Mark(warehouse.ErrLocked, errors.New(s.watch.Explain(server).Error()))
	}
	return Classify(s.conn.db.primary.explain(err))
}

// limited gives statements a transaction if they have none, since only that can put our limits in the place of the role's.
func (s session) limited(ctx context.Context, statements func() error) error {
	if s.conn.PgConn().TxStatus() != 'I' {
		return s.classify(statements())
	}
	if err := s.Begin(ctx, warehouse.Transaction{}); err != nil {
		return err
	}
	if err := statements(); err != nil {
		s.Rollback(ctx)
		return s.classify(err)
	}
	return s.Commit(ctx)
}

func (s session) Exec(ctx context.Context, sql string, args ...any) (rows int64, err error) {
	err = s.limited(ctx, func() error {
		tag, err := s.conn.Exec(ctx, sql, args...)
		rows = tag.RowsAffected()
		return err
	})
	return rows, err
}

func (s session) Scan(ctx context.Context, sql string, args []any, into ...any) (found bool, err error) {
	err = s.limited(ctx, func() error {
		err := s.conn.QueryRow(ctx, sql, args...).Scan(into...)
		if errors.Is(err, pgx.ErrNoRows) {
			return nil
		}
		found = err == nil
		return err
	})
	return found, err
}

func (s session) Texts(ctx context.Context, sql string) (texts [][]string, err error) {
	err = s.limited(ctx, func() error {
		rows, _ := s.conn.Query(ctx, sql) // the rows carry its error
		texts, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (cells []string, _ error) {
			for _, text := range row.RawValues() {
				cells = append(cells, string(text))
			}
			return cells, nil
		})
		return err
	})
	return texts, err
}

func (s session) Begin(ctx context.Context, tx warehouse.Transaction) error {
	level := "READ COMMITTED"
	if tx.View {
		level = "REPEATABLE READ"
	}
	sql := "BEGIN ISOLATION LEVEL " + level + "; SET LOCAL jit = off; SET LOCAL extra_float_digits = 3; SET LOCAL DateStyle = ISO;"
	sql += untimedSQL(s.conn) + LockTimeoutSQL(s.lockWait)
	for _, t := range tx.Temporary {
		sql += fmt.Sprintf("CREATE TEMPORARY TABLE %s (%s) ON COMMIT DROP;", t.Name, warehouse.List(t.Columns, warehouse.Column.Definition))
	}
	return s.classify(s.conn.PgConn().Exec(ctx, sql).Close())
}

func (s session) TransactionID(ctx context.Context) (id string, err error) {
	_, err = s.Scan(ctx, "SELECT pg_current_xact_id()::xid::text", nil, &id)
	return id, err
}

func (s session) Analyze(ctx context.Context, table string) error {
	_, err := s.Exec(ctx, "ANALYZE "+table)
	return err
}

// Staged rules out nested loops for a table that is small beside the run: one
// would scan it for every row, while an insert makes it grow.
func (s session) Staged(ctx context.Context, t *warehouse.Table, rows int64) error {
	if *s.steered {
		if _, err := s.Exec(ctx, "SET LOCAL enable_nestloop TO DEFAULT"); err != nil {
			return err
		}
	}
	*s.steered = rows >= 1000
	if !*s.steered {
		return nil
	}
	_, err := s.Exec(ctx, `SELECT set_config('enable_nestloop', 'off', true)
		WHERE (SELECT sum(pg_relation_size(relid)) FROM (SELECT relid FROM pg_partition_tree($1::text::regclass) UNION SELECT $1::text::regclass) parts) < 200 * $2::int8`,
		t.String(), rows)
	return err
}

func (s session) Commit(ctx context.Context) error {
	_, err := s.Exec(ctx, "COMMIT")
	return err
}

// Rollback leaves a broken connection for the next statement to report.
func (s session) Rollback(ctx context.Context) {
	if s.conn.PgConn().TxStatus() != 'I' {
		_, _ = s.Exec(ctx, "ROLLBACK")
	}
}

func (s session) Release() {
	s.watch.Stop()
	s.conn.Release()
}

// maxName is the bytes to which PostgreSQL cuts a name.
const maxName = 63

func (session) ColumnName(name string) string {
	return strings.ToValidUTF8(name[:min(len(name), maxName)], "")
}

func (session) LongTextType() string             { return "text" }
func (session) TemporaryName(name string) string { return "pg_temp." + name }
func (session) WrittenBy() string                { return "xmin::text" }
func (session) Parameter(n int) string           { return "$" + strconv.Itoa(n) }

func (session) CreateTable(name, definition string) string {
	return fmt.Sprintf("CREATE TABLE %s (%s)", name, definition)
}

func (session) AddColumn(t *warehouse.Table, c warehouse.Column) string {
	return fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s", t, c.Definition())
}

func (session) WidenColumn(t *warehouse.Table, c warehouse.Column) string {
	return fmt.Sprintf("ALTER TABLE %s ALTER COLUMN %s TYPE %s", t, c.Quoted(), c.SQLType)
}

// IndexKey gives the index a name, so that of two processes only one can create it.
func (session) IndexKey(t *warehouse.Table, key []string) string {
	serves := func(index []string) bool {
		return !slices.ContainsFunc(key, func(name string) bool { return !slices.Contains(index[:min(len(index), len(key))], name) })
	}
	if t.ID == 0 || slices.ContainsFunc(t.Indexes, serves) {
		return ""
	}
	return fmt.Sprintf("CREATE INDEX fulldelta_key_%d_%d ON %s (%s)", t.ID, len(t.Indexes), t, warehouse.List(key, dbkit.Quote))
}

func (session) NextValue(schema, sequence string) string {
	return "nextval(E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(dbkit.Name(schema, sequence)) + "')"
}

func (session) Later(timestamp string, by time.Duration) string {
	return fmt.Sprintf("%s + INTERVAL '%d microseconds'", timestamp, by.Microseconds())
}

func (session) Text(c warehouse.Column, value string) string {
	if c.Kind == schemas.TimestampTZ {
		value = "(" + value + " AT TIME ZONE 'UTC')"
	}
	return value + "::text"
}

// Differs compares text forms where a type has no equality, or one that ignores case or the sign of zero.
func (session) Differs(c warehouse.Column, a, b string) string {
	if c.Kind == schemas.String || c.Kind == schemas.Float || c.Kind == schemas.Double {
		return fmt.Sprintf(`%s::text COLLATE "C" IS DISTINCT FROM %s::text COLLATE "C"`, a, b)
	}
	return a + " IS DISTINCT FROM " + b
}

func (session) Update(table, source, on, condition, set string) string {
	return fmt.Sprintf("UPDATE %s t SET %s FROM %s WHERE %s AND %s", table, set, source, on, condition)
}

func (session) Remove(table, source, on, condition string) string {
	return fmt.Sprintf("DELETE FROM %s t USING %s WHERE %s AND %s", table, source, on, condition)
}
