package warehouse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/sqldb"
	"github.com/fulldelta/fulldelta/schemas"
)

// Postgres returns the sink for a table in PostgreSQL 14 or later. It connects when first used.
func Postgres(db *sqldb.Postgres, t sink.Target, o sink.TargetOptions) sink.Sink {
	return newSink(t, o, func(ctx context.Context) (session, error) {
		conn, err := db.Acquire(ctx)
		return postgres{conn}, err
	})
}

type postgres struct{ conn *sqldb.PostgresConn }

func (p postgres) exec(ctx context.Context, sql string, args ...any) (int64, error) {
	tag, err := p.conn.Exec(ctx, sql, args...)
	return tag.RowsAffected(), sqldb.PostgresError(err)
}

func (p postgres) scan(ctx context.Context, sql string, args []any, into ...any) (bool, error) {
	err := p.conn.QueryRow(ctx, sql, args...).Scan(into...)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	}
	return err == nil, sqldb.PostgresError(err)
}

// begin sets nothing that outlasts the transaction, so that PgBouncer can be in between.
func (p postgres) begin(ctx context.Context, stage []column) error {
	sql := "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL jit = off; SET LOCAL extra_float_digits = 3"
	if len(stage) > 0 {
		sql += fmt.Sprintf("; CREATE TEMPORARY TABLE %s (%s) ON COMMIT DROP", p.stageName(), list(stage, column.definition))
	}
	return sqldb.PostgresError(p.conn.PgConn().Exec(ctx, sql).Close())
}

// staged rules out nested loops for a table that is small beside the run: one
// would scan it for every row, while an insert makes it grow.
func (p postgres) staged(ctx context.Context, t *table, rows int64) error {
	if _, err := p.exec(ctx, "ANALYZE "+p.stageName()); err != nil || rows < 1000 {
		return err
	}
	_, err := p.exec(ctx, `SELECT set_config('enable_nestloop', 'off', true)
		WHERE (SELECT sum(pg_relation_size(relid)) FROM (SELECT relid FROM pg_partition_tree($1::text::regclass) UNION SELECT $1::text::regclass) parts) < 200 * $2::int8`,
		t.String(), rows)
	return err
}

func (p postgres) commit(ctx context.Context) error {
	_, err := p.exec(ctx, "COMMIT")
	return err
}

// rollback leaves a broken connection for the next statement to report.
func (p postgres) rollback(ctx context.Context) {
	if p.conn.PgConn().TxStatus() != 'I' {
		_, _ = p.exec(ctx, "ROLLBACK")
	}
}

func (p postgres) release() { p.conn.Release() }

// maxName is the bytes to which PostgreSQL cuts a name.
const maxName = 63

func (postgres) columnName(name string) string {
	return strings.ToValidUTF8(name[:min(len(name), maxName)], "")
}

func (postgres) longText() string       { return "text" }
func (postgres) stageName() string      { return "pg_temp.fulldelta_stage" }
func (postgres) parameter(n int) string { return "$" + strconv.Itoa(n) }

func (postgres) createTable(name, definition string) string {
	return fmt.Sprintf("CREATE TABLE %s (%s)", name, definition)
}

func (postgres) addColumn(t *table, c column) string {
	return fmt.Sprintf("ALTER TABLE %s ADD COLUMN %s", t, c.definition())
}

func (postgres) widenColumn(t *table, c column) string {
	return fmt.Sprintf("ALTER TABLE %s ALTER COLUMN %s TYPE %s", t, c.quoted(), c.sqlType)
}

// indexKey gives the index a name, so that of two processes only one can create it.
func (postgres) indexKey(t *table, key []string) string {
	serves := func(index []string) bool {
		return !slices.ContainsFunc(key, func(name string) bool { return !slices.Contains(index[:min(len(index), len(key))], name) })
	}
	if t.id == 0 || slices.ContainsFunc(t.indexes, serves) {
		return ""
	}
	return fmt.Sprintf("CREATE INDEX fulldelta_key_%d_%d ON %s (%s)", t.id, len(t.indexes), t, list(key, dbkit.Quote))
}

func (postgres) nextValue(schema, sequence string) string {
	return "nextval(E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(dbkit.Name(schema, sequence)) + "')"
}

func (postgres) later(timestamp string, by time.Duration) string {
	return fmt.Sprintf("%s + INTERVAL '%d microseconds'", timestamp, by.Microseconds())
}

// differs compares text forms where a type has no equality, or one that ignores case or the sign of zero.
func (postgres) differs(c column, a, b string) string {
	if c.kind == schemas.String || c.kind == schemas.Float || c.kind == schemas.Double {
		return fmt.Sprintf(`%s::text COLLATE "C" IS DISTINCT FROM %s::text COLLATE "C"`, a, b)
	}
	return a + " IS DISTINCT FROM " + b
}

func (postgres) update(table, source, on, condition, set string) string {
	return fmt.Sprintf("UPDATE %s t SET %s FROM %s WHERE %s AND %s", table, set, source, on, condition)
}

func (postgres) remove(table, source, on, condition string) string {
	return fmt.Sprintf("DELETE FROM %s t USING %s WHERE %s AND %s", table, source, on, condition)
}
