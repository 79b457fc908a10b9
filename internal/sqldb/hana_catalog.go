package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/nearest"
)

// ErrNoTable is in the error for a table or view that does not exist.
var ErrNoTable = errors.New("no table")

// HANATable is what the catalogue says of a table or view.
type HANATable struct {
	Schema, Name string
	View         bool
	Columns      []HANAColumn
	PrimaryKey   []string // empty if there is none
}

// HANAColumn is a column of a HANATable.
type HANAColumn struct {
	Name     string
	Type     string // such as NVARCHAR or DECIMAL, without a length
	Length   int    // a decimal's precision
	Scale    int    // -1 if there is none, as for a floating decimal
	Nullable bool
}

const (
	hanaColumnsSQL      = "SELECT COLUMN_NAME, DATA_TYPE_NAME, LENGTH, SCALE, IS_NULLABLE FROM "
	hanaTableColumnsSQL = hanaColumnsSQL + "SYS.TABLE_COLUMNS WHERE SCHEMA_NAME = ? AND TABLE_NAME = ? ORDER BY POSITION"
	hanaViewColumnsSQL  = hanaColumnsSQL + "SYS.VIEW_COLUMNS WHERE SCHEMA_NAME = ? AND VIEW_NAME = ? ORDER BY POSITION"
	hanaKeySQL          = "SELECT COLUMN_NAME FROM SYS.CONSTRAINTS WHERE SCHEMA_NAME = ? AND TABLE_NAME = ? AND IS_PRIMARY_KEY = 'TRUE' ORDER BY POSITION"
)

// Table looks a table or view up, in the current schema if schema is empty. A
// missing one is ErrNoTable and fault.ErrConfig, with the nearest name.
func (c *HANAConn) Table(ctx context.Context, schema, name string) (HANATable, error) {
	t := HANATable{Schema: schema, Name: name}
	err := c.lookUp(ctx, &t)
	return t, HANAError(err)
}

func (c *HANAConn) lookUp(ctx context.Context, t *HANATable) (err error) {
	if t.Schema == "" {
		if err := c.QueryRowContext(ctx, "SELECT CURRENT_SCHEMA FROM DUMMY").Scan(&t.Schema); err != nil {
			return err
		}
	}
	if t.Columns, err = hanaList(ctx, c, scanHANAColumn, hanaTableColumnsSQL, t.Schema, t.Name); err != nil {
		return err
	}
	if len(t.Columns) > 0 {
		t.PrimaryKey, err = hanaList(ctx, c, scanName, hanaKeySQL, t.Schema, t.Name)
		return err
	}
	if t.Columns, err = hanaList(ctx, c, scanHANAColumn, hanaViewColumnsSQL, t.Schema, t.Name); err != nil {
		return err
	}
	if t.View = len(t.Columns) > 0; !t.View {
		return c.missingTable(ctx, t.Schema, t.Name)
	}
	return nil
}

func (c *HANAConn) missingTable(ctx context.Context, schema, name string) error {
	schemas, err := hanaList(ctx, c, scanName, "SELECT SCHEMA_NAME FROM SYS.SCHEMAS")
	if err != nil {
		return err
	}
	tables, err := hanaList(ctx, c, scanName, "SELECT TABLE_NAME FROM SYS.TABLES WHERE SCHEMA_NAME = ?", schema)
	if err != nil {
		return err
	}
	views, err := hanaList(ctx, c, scanName, "SELECT VIEW_NAME FROM SYS.VIEWS WHERE SCHEMA_NAME = ?", schema)
	if err != nil {
		return err
	}
	before, after, dotted := strings.Cut(name, ".")
	switch {
	case !slices.Contains(schemas, schema):
		return fault.Config("there is %w %q, as this user sees no schema %q%s", ErrNoTable, name, schema, hanaHint(schema, schemas))
	case dotted && slices.Contains(schemas, before):
		return fault.Config(`there is %w %q; write "schema: %s" and "table: %s"`, ErrNoTable, name, before, after)
	}
	return fault.Config("there is %w %q that this user sees in schema %q%s", ErrNoTable, name, schema, hanaHint(name, append(tables, views...)))
}

func hanaHint(name string, known []string) string {
	if upper := strings.ToUpper(name); slices.Contains(known, upper) {
		return "; HANA keeps a name that was made without quotes in upper case" + nearest.Hint(upper, []string{upper})
	}
	slices.Sort(known)
	return nearest.Hint(name, known)
}

func scanName(rows *sql.Rows, name *string) error { return rows.Scan(name) }

func scanHANAColumn(rows *sql.Rows, column *HANAColumn) error {
	var length, scale sql.Null[int]
	var nullable sql.NullString
	err := rows.Scan(&column.Name, &column.Type, &length, &scale, &nullable)
	column.Length, column.Scale, column.Nullable = length.V, scale.V, nullable.String != "FALSE"
	if !scale.Valid {
		column.Scale = -1
	}
	return err
}

func hanaList[T any](ctx context.Context, c *HANAConn, scan func(*sql.Rows, *T) error, query string, args ...any) ([]T, error) {
	rows, err := c.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	var list []T
	for rows.Next() {
		var item T
		if err := scan(rows, &item); err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	return list, rows.Err()
}
