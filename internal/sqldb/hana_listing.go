package sqldb

import (
	"context"
	"database/sql"
	"slices"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
)

const (
	hanaTablesSQL      = "SELECT TABLE_NAME FROM SYS.TABLES WHERE SCHEMA_NAME = ? AND IS_TEMPORARY = 'FALSE' ORDER BY TABLE_NAME"
	hanaViewsSQL       = "SELECT VIEW_NAME FROM SYS.VIEWS WHERE SCHEMA_NAME = ? ORDER BY VIEW_NAME"
	hanaABAPDatesSQL   = "SELECT COLUMN_NAME FROM SYS.TABLE_COLUMNS WHERE SCHEMA_NAME = ? AND TABLE_NAME = ? AND LENGTH = 8 AND DEFAULT_VALUE = '00000000' ORDER BY POSITION"
	hanaConstraintsSQL = "SELECT CONSTRAINT_NAME, COLUMN_NAME FROM SYS.CONSTRAINTS WHERE SCHEMA_NAME = ? AND TABLE_NAME = ? " +
		"AND IS_UNIQUE_KEY = 'TRUE' AND IS_PRIMARY_KEY = 'FALSE' ORDER BY CONSTRAINT_NAME, POSITION"
)

// List describes the chosen tables of a schema, or of the current one if it is empty.
func (db *HANA) List(ctx context.Context, schema string, choose dbkit.Chooser) (dbkit.Listing, error) {
	conn, err := db.Acquire(ctx)
	if err != nil {
		return dbkit.Listing{}, err
	}
	defer conn.Release()
	l, err := conn.list(ctx, schema, choose)
	return l, HANAError(err)
}

func (c *HANAConn) list(ctx context.Context, schema string, choose dbkit.Chooser) (l dbkit.Listing, err error) {
	if schema == "" {
		if err := c.QueryRowContext(ctx, "SELECT CURRENT_SCHEMA FROM DUMMY").Scan(&schema); err != nil {
			return l, err
		}
	}
	schemas, err := hanaList(ctx, c, scanName, "SELECT SCHEMA_NAME FROM SYS.SCHEMAS")
	if err != nil {
		return l, err
	} else if !slices.Contains(schemas, schema) {
		return l, fault.Config("this user sees no schema %q%s", schema, hanaHint(schema, schemas))
	}
	l.Title = schema
	for _, query := range []string{hanaTablesSQL, hanaViewsSQL} {
		names, err := hanaList(ctx, c, scanName, query, schema)
		if err != nil {
			return l, err
		}
		for _, name := range names {
			l.Tables = append(l.Tables, dbkit.Listed{Schema: schema, Name: name, View: query == hanaViewsSQL})
		}
	}
	// An ABAP system has some 100,000 tables, so only the chosen ones are looked up.
	l.Tables, err = choose(l.Tables)
	for i := 0; err == nil && i < len(l.Tables); i++ {
		err = c.fillIn(ctx, &l.Tables[i])
	}
	return l, err
}

func (c *HANAConn) fillIn(ctx context.Context, t *dbkit.Listed) error {
	found, err := c.Table(ctx, t.Schema, t.Name)
	if err != nil {
		return err
	}
	t.PrimaryKey = found.PrimaryKey
	for _, column := range found.Columns {
		if t.Columns = append(t.Columns, column.Name); !column.Nullable {
			t.NotNull = append(t.NotNull, column.Name)
		}
	}
	t.ABAPDates, err = hanaList(ctx, c, scanName, hanaABAPDatesSQL, t.Schema, t.Name)
	if err != nil || len(t.PrimaryKey) > 0 {
		return err
	}
	type part struct{ constraint, column string }
	parts, err := hanaList(ctx, c, func(rows *sql.Rows, p *part) error { return rows.Scan(&p.constraint, &p.column) },
		hanaConstraintsSQL, t.Schema, t.Name)
	for i, p := range parts {
		if i == 0 || p.constraint != parts[i-1].constraint {
			t.Unique = append(t.Unique, nil)
		}
		last := &t.Unique[len(t.Unique)-1]
		*last = append(*last, p.column)
	}
	return err
}
