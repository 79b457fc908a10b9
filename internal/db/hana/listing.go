package hana

import (
	"cmp"
	"context"
	"slices"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
)

const (
	tablesSQL   = "SELECT TABLE_NAME FROM SYS.TABLES WHERE SCHEMA_NAME = ? AND IS_TEMPORARY = 'FALSE' AND IS_USER_DEFINED_TYPE = 'FALSE' ORDER BY TABLE_NAME"
	synonymsSQL = "SELECT SYNONYM_NAME FROM SYS.SYNONYMS WHERE SCHEMA_NAME = ? AND OBJECT_SCHEMA <> SCHEMA_NAME " +
		"AND OBJECT_TYPE IN ('TABLE', 'VIEW') AND IS_VALID = 'TRUE' ORDER BY SYNONYM_NAME"
	viewsSQL       = "SELECT VIEW_NAME FROM SYS.VIEWS WHERE SCHEMA_NAME = ? ORDER BY VIEW_NAME"
	abapDatesSQL   = "SELECT COLUMN_NAME FROM SYS.TABLE_COLUMNS WHERE SCHEMA_NAME = ? AND TABLE_NAME = ? AND LENGTH = 8 AND DEFAULT_VALUE = '00000000' ORDER BY POSITION"
	constraintsSQL = "SELECT CONSTRAINT_NAME, COLUMN_NAME FROM SYS.CONSTRAINTS WHERE SCHEMA_NAME = ? AND TABLE_NAME = ? " +
		"AND IS_UNIQUE_KEY = 'TRUE' AND IS_PRIMARY_KEY = 'FALSE' ORDER BY CONSTRAINT_NAME, POSITION"
)

// List describes the chosen tables of a schema, or of the current one if it is empty.
func (db *DB) List(ctx context.Context, schema string, choose dbkit.Chooser) (l dbkit.Listing, err error) {
	conn, err := db.Acquire(ctx)
	if err != nil {
		return l, err
	}
	defer conn.Release()
	schema, err = conn.schemaOrCurrent(ctx, schema)
	if err != nil {
		return l, err
	}
	schemas, err := conn.names(ctx, schemasSQL)
	if err != nil {
		return l, err
	} else if !slices.Contains(schemas, schema) {
		return l, fault.Config("this user sees no schema %q%s", schema, hint(schema, schemas))
	}
	l.Title = schema
	for _, query := range []string{tablesSQL, viewsSQL, synonymsSQL} {
		names, err := conn.names(ctx, query, schema)
		if err != nil {
			return l, err
		}
		for _, name := range names {
			l.Tables = append(l.Tables, dbkit.Listed{Schema: schema, Name: name, View: query == viewsSQL})
		}
	}
	// An ABAP system has some 100,000 tables, so only the chosen ones are looked up.
	l.Tables, err = choose(l.Tables)
	for i := 0; err == nil && i < len(l.Tables); i++ {
		err = conn.fillIn(ctx, &l.Tables[i])
	}
	return l, err
}

func (c *Conn) fillIn(ctx context.Context, t *dbkit.Listed) error {
	found, err := c.Table(ctx, t.Schema, t.Name)
	if err != nil {
		return err
	}
	t.View, t.PrimaryKey = found.View, found.PrimaryKey
	base := cmp.Or(found.Base, [2]string{t.Schema, t.Name})
	for _, column := range found.Columns {
		t.Columns = append(t.Columns, column.Name)
		if !column.Nullable {
			t.NotNull = append(t.NotNull, column.Name)
		}
	}
	t.ABAPDates, err = c.names(ctx, abapDatesSQL, base[0], base[1])
	if err != nil || len(t.PrimaryKey) > 0 {
		return err
	}
	parts, err := collect(ctx, c, scanPair, constraintsSQL, base[0], base[1])
	var previous string
	for _, part := range parts {
		constraint, column := part[0], part[1]
		if t.Unique == nil || constraint != previous {
			t.Unique, previous = append(t.Unique, nil), constraint
		}
		last := &t.Unique[len(t.Unique)-1]
		*last = append(*last, column)
	}
	return err
}
