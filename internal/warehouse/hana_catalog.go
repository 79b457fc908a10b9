package warehouse

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/sqldb"
	"github.com/fulldelta/fulldelta/schemas"
)

const (
	hanaLongest = 5000 // text or binary that is not a LOB, and so can be compared
	hanaDigits  = 38

	hanaFilledSQL = "SELECT COLUMN_NAME, COALESCE(GENERATION_TYPE, '') FROM SYS.TABLE_COLUMNS " +
		"WHERE SCHEMA_NAME = ? AND TABLE_NAME = ? AND (DEFAULT_VALUE IS NOT NULL OR GENERATION_TYPE IS NOT NULL)"
)

func (h *hana) describe(ctx context.Context, schema, name string) (*table, error) {
	found, err := h.conn.Table(ctx, schema, name)
	t := &table{schema: found.Schema, name: name, exists: err == nil, primaryKey: found.PrimaryKey, direct: true}
	switch {
	case errors.Is(err, sqldb.ErrNoTable):
		seen, err := h.scan(ctx, "SELECT 1 FROM SYS.SCHEMAS WHERE SCHEMA_NAME = ?", []any{t.schema}, new(int64))
		if err == nil && !seen {
			err = fault.Config("there is no schema %q that this user sees; create it, or check its name, whose case matters", t.schema)
		}
		return t, err
	case err != nil:
		return nil, err
	case found.View:
		return nil, fault.Config("%s is not a plain table; name a table as the target", t)
	}
	for _, c := range found.Columns {
		t.columns = append(t.columns, hanaColumn(c))
	}
	return t, sqldb.HANAError(h.findFilled(ctx, t))
}

// findFilled notes the columns that HANA can fill by itself.
func (h *hana) findFilled(ctx context.Context, t *table) error {
	rows, err := h.conn.QueryContext(ctx, hanaFilledSQL, t.schema, t.name)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var name, generation string
		if err := rows.Scan(&name, &generation); err != nil {
			return err
		}
		if i := t.index(name); i >= 0 {
			c := &t.columns[i]
			c.filled, c.readOnly, c.unique = true, strings.HasPrefix(generation, "ALWAYS"), strings.HasSuffix(generation, "IDENTITY")
		}
	}
	return rows.Err()
}

func hanaColumn(from sqldb.HANAColumn) column {
	c := column{name: from.Name, sqlType: from.Type}
	h := &c.holds
	h.NotNull = !from.Nullable
	switch from.Type {
	case "NVARCHAR", "NCHAR":
		c.kind, h.Length, h.Unit = schemas.String, from.Length, sink.UTF16
	case "VARCHAR", "CHAR":
		c.kind, h.Length, h.Unit = schemas.String, from.Length, sink.CESU8
	case "VARBINARY", "BINARY":
		c.kind, h.Length = schemas.Bytes, from.Length
	case "NCLOB", "CLOB":
		c.kind, c.large = schemas.String, true
	case "BLOB":
		c.kind, c.large = schemas.Bytes, true
	case "BOOLEAN":
		c.kind = schemas.Boolean
	case "TINYINT":
		c.kind, h.Range = schemas.Long, &sink.Range{Greatest: 255}
	case "SMALLINT":
		c.kind, h.Range = schemas.Long, integers(16)
	case "INTEGER":
		c.kind, h.Range = schemas.Long, integers(32)
	case "BIGINT":
		c.kind, h.Range = schemas.Long, integers(64)
	case "REAL":
		c.kind, h.Finite = schemas.Float, true
	case "DOUBLE":
		c.kind, h.Finite = schemas.Double, true
	case "SMALLDECIMAL":
		c.kind, h.Significant = schemas.Number, 16
	case "DECIMAL":
		if c.kind = schemas.Number; from.Scale < 0 {
			h.Significant = 34
		} else {
			c.sqlType, h.Digits = fmt.Sprintf("DECIMAL(%d,%d)", from.Length, from.Scale), &sink.Digits{Precision: from.Length, Scale: from.Scale}
		}
	case "DATE":
		c.kind, h.Tick = schemas.Date, day.Microseconds()
	case "TIME":
		c.kind, h.Tick = schemas.Time, time.Second.Microseconds()
	case "SECONDDATE":
		c.kind, h.Tick = schemas.Timestamp, time.Second.Microseconds()
	case "TIMESTAMP":
		c.kind = schemas.Timestamp
	default:
		c.foreign = true
	}
	if h.Length > 0 {
		c.sqlType = fmt.Sprintf("%s(%d)", from.Type, h.Length)
	}
	return c
}

var hanaTypes = map[schemas.Kind]sqldb.HANAColumn{
	schemas.String:      {Type: "NVARCHAR", Length: hanaLongest},
	schemas.Boolean:     {Type: "BOOLEAN"},
	schemas.Int:         {Type: "INTEGER"},
	schemas.Long:        {Type: "BIGINT"},
	schemas.Float:       {Type: "REAL"},
	schemas.Double:      {Type: "DOUBLE"},
	schemas.Bytes:       {Type: "VARBINARY", Length: hanaLongest},
	schemas.Decimal:     {Type: "DECIMAL", Scale: -1},
	schemas.Number:      {Type: "DECIMAL", Scale: -1},
	schemas.Date:        {Type: "DATE"},
	schemas.Time:        {Type: "TIME"},
	schemas.Timestamp:   {Type: "TIMESTAMP"},
	schemas.TimestampTZ: {Type: "TIMESTAMP"}, // in UTC
	schemas.UUID:        {Type: "NVARCHAR", Length: 36},
}

func (*hana) declare(name string, t schemas.Type) column {
	c := hanaTypes[t.Kind]
	if c.Name, c.Nullable = name, true; t.Kind == schemas.Decimal && t.Precision <= hanaDigits {
		c.Length, c.Scale = t.Precision, t.Scale
	}
	return hanaColumn(c)
}

func (h *hana) hasSequence(ctx context.Context, schema, name string) (bool, error) {
	const query = "SELECT 1 FROM SYS.SEQUENCES WHERE SEQUENCE_NAME = ? AND SCHEMA_NAME = "
	if schema == "" {
		return h.scan(ctx, query+"CURRENT_SCHEMA", []any{name}, new(int64))
	}
	return h.scan(ctx, query+"?", []any{name, schema}, new(int64))
}
