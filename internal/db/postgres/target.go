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

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/warehouse"
	"github.com/fulldelta/fulldelta/schemas"
)

// Target returns the sink for a table in PostgreSQL 14 or later. It connects when first used.
func (db *DB) Target(t sink.Target, o sink.TargetOptions) sink.Sink {
	return warehouse.New(t, o, func(ctx context.Context) (warehouse.Session, error) {
		conn, err := db.Acquire(ctx)
		return session{conn}, err
	})
}

type session struct{ conn *Conn }

func (s session) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	tag, err := s.conn.Exec(ctx, sql, args...)
	return tag.RowsAffected(), Classify(err)
}

func (s session) Scan(ctx context.Context, sql string, args []any, into ...any) (bool, error) {
	err := s.conn.QueryRow(ctx, sql, args...).Scan(into...)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	}
	return err == nil, Classify(err)
}

// Begin sets nothing that outlasts the transaction, so that PgBouncer can be in between.
func (s session) Begin(ctx context.Context, stage []warehouse.Column) error {
	sql := "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL jit = off; SET LOCAL extra_float_digits = 3"
	if len(stage) > 0 {
		sql += fmt.Sprintf("; CREATE TEMPORARY TABLE %s (%s) ON COMMIT DROP", s.StageName(), warehouse.List(stage, warehouse.Column.Definition))
	}
	return Classify(s.conn.PgConn().Exec(ctx, sql).Close())
}

// Staged rules out nested loops for a table that is small beside the run: one
// would scan it for every row, while an insert makes it grow.
func (s session) Staged(ctx context.Context, t *warehouse.Table, rows int64) error {
	_, err := s.Exec(ctx, "ANALYZE "+s.StageName())
	if err != nil || rows < 1000 {
		return err
	}
	_, err = s.Exec(ctx, `SELECT set_config('enable_nestloop', 'off', true)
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

func (s session) Release() { s.conn.Release() }

// maxName is the bytes to which PostgreSQL cuts a name.
const maxName = 63

func (session) ColumnName(name string) string {
	return strings.ToValidUTF8(name[:min(len(name), maxName)], "")
}

func (session) LongTextType() string   { return "text" }
func (session) StageName() string      { return "pg_temp.fulldelta_stage" }
func (session) Parameter(n int) string { return "$" + strconv.Itoa(n) }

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
