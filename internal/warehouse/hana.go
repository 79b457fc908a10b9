package warehouse

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/SAP/go-hdb/driver"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/sqldb"
	"github.com/fulldelta/fulldelta/schemas"
)

// HANA returns the sink for a table in SAP HANA. It connects when first used.
func HANA(db *sqldb.HANA, t sink.Target, o sink.TargetOptions) sink.Sink {
	return newSink(t, o, func(ctx context.Context) (session, error) {
		conn, err := db.Acquire(ctx)
		return &hana{conn: conn}, err
	})
}

// hana sends its statements on conn, where they join an open tx.
type hana struct {
	conn *sqldb.HANAConn
	tx   *sql.Tx
}

func (h *hana) exec(ctx context.Context, statement string, args ...any) (int64, error) {
	result, err := h.conn.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, sqldb.HANAError(err)
	}
	rows, _ := result.RowsAffected() // DDL has no count
	return rows, nil
}

func (h *hana) scan(ctx context.Context, query string, args []any, into ...any) (bool, error) {
	for i, dest := range into {
		text, large := dest.(*longText)
		if large {
			into[i] = (*lobText)(text)
		}
		if large && h.tx == nil { // a LOB can be read only in a transaction
			if err := h.begin(ctx, nil); err != nil {
				return false, err
			}
			defer h.rollback(ctx)
		}
	}
	err := h.conn.QueryRowContext(ctx, query, args...).Scan(into...)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, sqldb.HANAError(err)
}

type lobText string

func (t *lobText) Scan(value any) error { return driver.ScanLobString(value, (*string)(t)) }

// begin creates the staging table first, since DDL commits. It goes with the session.
func (h *hana) begin(ctx context.Context, stage []column) (err error) {
	if len(stage) > 0 {
		if _, err := h.exec(ctx, fmt.Sprintf("CREATE LOCAL TEMPORARY COLUMN TABLE %s (%s)", h.stageName(), list(stage, column.definition))); err != nil {
			return err
		}
	}
	h.tx, err = h.conn.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	return sqldb.HANAError(err)
}

// A bulk insert is sent when it has so many cells, or so many bytes in them.
const (
	bulkCells = 64 << 10
	bulkBytes = 4 << 20
)

func (h *hana) load(ctx context.Context, table string, columns []binding, rows rowSource) error {
	insert, err := h.conn.PrepareContext(ctx, fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", table,
		list(columns, binding.quoted), strings.Join(slices.Repeat([]string{"?"}, len(columns)), ", ")))
	if err != nil {
		return sqldb.HANAError(err)
	}
	defer insert.Close()
	var args []any
	var size int
	send := func() (err error) {
		if len(args) > 0 {
			_, err = insert.ExecContext(ctx, args...)
		}
		args, size = args[:0], 0
		return sqldb.HANAError(err)
	}
	err = rows(func(cells []*schemas.Value) error {
		for i, v := range cells {
			args, size = append(args, hanaArgument(&columns[i], v)), size+len(v.Bytes)
		}
		if len(args) < bulkCells && size < bulkBytes {
			return nil
		}
		return send()
	})
	if err != nil {
		return err
	}
	return send()
}

func hanaArgument(b *binding, v *schemas.Value) any {
	if v.Null {
		return nil
	}
	switch b.kind {
	case schemas.Boolean:
		return v.Int != 0
	case schemas.Long:
		return b.integer(v)
	case schemas.Float, schemas.Double:
		return b.float(v)
	case schemas.Bytes:
		return bytes.Clone(v.Bytes)
	case schemas.Date, schemas.Time, schemas.Timestamp:
		return b.from.Time(v)
	}
	return string(b.from.Append(nil, v)) // the driver reads a decimal's text exactly
}

func (*hana) staged(context.Context, *table, int64) error { return nil }

func (h *hana) commit(context.Context) error {
	tx := h.tx
	h.tx = nil
	return sqldb.HANAError(tx.Commit())
}

// rollback leaves a broken connection for the next statement to report.
func (h *hana) rollback(context.Context) {
	if h.tx != nil {
		_ = h.tx.Rollback()
		h.tx = nil
	}
}

func (h *hana) release() { h.conn.Release() }

func (*hana) columnName(name string) string { return name }
func (*hana) longText() string              { return "NCLOB" }
func (*hana) stageName() string             { return `"#fulldelta_stage"` }
func (*hana) parameter(int) string          { return "?" }

// indexKey asks for none, as the column store joins by its dictionaries.
func (*hana) indexKey(*table, []string) string { return "" }

func (*hana) createTable(name, definition string) string {
	return fmt.Sprintf("CREATE COLUMN TABLE %s (%s)", name, definition)
}

func (*hana) addColumn(t *table, c column) string {
	return fmt.Sprintf("ALTER TABLE %s ADD (%s)", t, c.definition())
}

func (*hana) widenColumn(t *table, c column) string {
	return fmt.Sprintf("ALTER TABLE %s ALTER (%s)", t, c.definition())
}

func (*hana) nextValue(schema, sequence string) string {
	return dbkit.Name(schema, sequence) + ".NEXTVAL"
}

func (*hana) later(timestamp string, by time.Duration) string {
	return fmt.Sprintf("ADD_SECONDS(%s, %s)", timestamp, strconv.FormatFloat(by.Seconds(), 'f', -1, 64))
}

// differs takes two LOBs to differ unless both are NULL.
func (*hana) differs(c column, a, b string) string {
	if c.large {
		return fmt.Sprintf("%s IS NOT NULL OR %s IS NOT NULL", a, b)
	}
	return fmt.Sprintf("CASE WHEN %[1]s = %[2]s OR %[1]s IS NULL AND %[2]s IS NULL THEN 0 ELSE 1 END = 1", a, b)
}

func (*hana) update(table, source, on, condition, set string) string {
	return fmt.Sprintf("MERGE INTO %s t USING %s ON %s WHEN MATCHED AND %s THEN UPDATE SET %s", table, source, on, condition, set)
}

func (*hana) remove(table, source, on, condition string) string {
	return fmt.Sprintf("MERGE INTO %s t USING %s ON %s WHEN MATCHED AND %s THEN DELETE", table, source, on, condition)
}
