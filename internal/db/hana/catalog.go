package hana

import (
	"cmp"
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

// Table is what the catalogue says of a table or view.
type Table struct {
	Schema, Name string
	View         bool
	Columns      []TableColumn
	PrimaryKey   []string  // empty if there is none
	Base         [2]string // the schema and name that it stands for, if it is a synonym
}

// TableColumn is a column of a Table.
type TableColumn struct {
	Name     string
	Type     string // such as NVARCHAR or DECIMAL, without a length
	Length   int    // a decimal's precision
	Scale    int    // -1 if there is none, as for a floating decimal
	Nullable bool
}

const (
	columnsSQL      = "SELECT COLUMN_NAME, DATA_TYPE_NAME, LENGTH, SCALE, IS_NULLABLE FROM "
	tableColumnsSQL = columnsSQL + "SYS.TABLE_COLUMNS WHERE SCHEMA_NAME = ? AND TABLE_NAME = ? ORDER BY POSITION"
	viewColumnsSQL  = columnsSQL + "SYS.VIEW_COLUMNS WHERE SCHEMA_NAME = ? AND VIEW_NAME = ? ORDER BY POSITION"
	schemasSQL      = "SELECT SCHEMA_NAME FROM SYS.SCHEMAS"
	baseSQL         = "SELECT COALESCE(OBJECT_SCHEMA, ''), COALESCE(OBJECT_NAME, '') FROM SYS.SYNONYMS WHERE SCHEMA_NAME = ? AND SYNONYM_NAME = ?"
	keySQL          = "SELECT COLUMN_NAME FROM SYS.CONSTRAINTS WHERE SCHEMA_NAME = ? AND TABLE_NAME = ? AND IS_PRIMARY_KEY = 'TRUE' ORDER BY POSITION"
)

// maxHops ends a circle of synonyms.
const maxHops = 8

// Table looks a table, view or synonym up. Without a schema it looks, as HANA does, in the current one and
// then among the public synonyms. A missing one is ErrNoTable and fault.ErrConfig, with the nearest name.
func (c *Conn) Table(ctx context.Context, schema, name string) (Table, error) {
	home, err := c.schemaOrCurrent(ctx, schema)
	if err != nil {
		return Table{}, err
	}
	t, found, err := c.lookUp(ctx, home, name, maxHops)
	if err == nil && !found && schema == "" {
		t, found, err = c.follow(ctx, "PUBLIC", name, maxHops)
	}
	if err != nil || found {
		return t, err
	}
	return Table{}, c.missingTable(ctx, home, name)
}

func (c *Conn) lookUp(ctx context.Context, schema, name string, hops int) (t Table, found bool, err error) {
	t = Table{Schema: schema, Name: name}
	t.Columns, err = collect(ctx, c, scanColumn, tableColumnsSQL, schema, name)
	if err != nil {
		return t, false, err
	}
	if len(t.Columns) > 0 {
		t.PrimaryKey, err = c.names(ctx, keySQL, schema, name)
		return t, true, err
	}
	t.Columns, err = collect(ctx, c, scanColumn, viewColumnsSQL, schema, name)
	t.View = len(t.Columns) > 0
	if err != nil || t.View || hops == 0 {
		return t, t.View, err
	}
	return c.follow(ctx, schema, name, hops)
}

// follow describes a synonym by what it stands for, or as a view without columns if that is not to be seen.
func (c *Conn) follow(ctx context.Context, schema, name string, hops int) (t Table, found bool, err error) {
	bases, err := collect(ctx, c, scanPair, baseSQL, schema, name)
	if err != nil || len(bases) == 0 {
		return Table{Schema: schema, Name: name}, false, err
	}
	t, found, err = c.lookUp(ctx, bases[0][0], bases[0][1], hops-1)
	t.Schema, t.Name, t.Base, t.View = schema, name, cmp.Or(t.Base, bases[0]), t.View || !found
	return t, true, err
}

func (c *Conn) schemaOrCurrent(ctx context.Context, schema string) (_ string, err error) {
	if schema == "" {
		err = c.QueryRowContext(ctx, "SELECT CURRENT_SCHEMA FROM DUMMY").Scan(&schema)
	}
	return schema, Classify(err)
}

func (c *Conn) missingTable(ctx context.Context, schema, name string) error {
	schemas, err := c.names(ctx, schemasSQL)
	if err != nil {
		return err
	}
	tables, err := c.names(ctx, "SELECT TABLE_NAME FROM SYS.TABLES WHERE SCHEMA_NAME = ?", schema)
	if err != nil {
		return err
	}
	views, err := c.names(ctx, "SELECT VIEW_NAME FROM SYS.VIEWS WHERE SCHEMA_NAME = ?", schema)
	if err != nil {
		return err
	}
	before, after, dotted := strings.Cut(name, ".")
	switch {
	case !slices.Contains(schemas, schema):
		return fault.Config("there is %w %q, as this user sees no schema %q%s", ErrNoTable, name, schema, hint(schema, schemas))
	case dotted && slices.Contains(schemas, before):
		return fault.Config(`there is %w %q; write "schema: %s" and "table: %s"`, ErrNoTable, name, before, after)
	}
	return fault.Config("there is %w %q that this user sees in schema %q%s", ErrNoTable, name, schema, hint(name, append(tables, views...)))
}

func hint(name string, known []string) string {
	if upper := strings.ToUpper(name); slices.Contains(known, upper) {
		return "; HANA keeps a name that was made without quotes in upper case" + nearest.Hint(upper, []string{upper})
	}
	slices.Sort(known)
	return nearest.Hint(name, known)
}

// names returns a query's one column of text.
func (c *Conn) names(ctx context.Context, query string, args ...any) ([]string, error) {
	return collect(ctx, c, func(rows *sql.Rows, name *string) error { return rows.Scan(name) }, query, args...)
}

func scanPair(rows *sql.Rows, pair *[2]string) error { return rows.Scan(&pair[0], &pair[1]) }

func scanColumn(rows *sql.Rows, column *TableColumn) error {
	var length, scale sql.Null[int]
	var nullable sql.NullString
	err := rows.Scan(&column.Name, &column.Type, &length, &scale, &nullable)
	column.Length, column.Scale, column.Nullable = length.V, scale.V, nullable.String != "FALSE"
	if !scale.Valid {
		column.Scale = -1
	}
	return err
}

func collect[T any](ctx context.Context, c *Conn, scan func(*sql.Rows, *T) error, query string, args ...any) ([]T, error) {
	rows, err := c.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, Classify(err)
	}
	defer rows.Close()
	var list []T
	for rows.Next() {
		var item T
		if err := scan(rows, &item); err != nil {
			return nil, Classify(err)
		}
		list = append(list, item)
	}
	return list, Classify(rows.Err())
}
