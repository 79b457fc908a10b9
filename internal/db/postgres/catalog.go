package postgres

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/nearest"
)

// table is what the catalogue says of a table or view.
type table struct {
	Schema, Name string
	PrimaryKey   []string // empty if there is none
	Rows         int64    // as last analysed, or 0
	View         bool     // a materialized one is none
	Blocks       int64    // 0 unless all rows are in one heap whose ctid the user may read
}

const tableSQL = `
SELECT n.nspname::text, c.relname::text,
	ARRAY(SELECT a.attname::text
		FROM pg_constraint k, unnest(k.conkey) WITH ORDINALITY AS part(attnum, place), pg_attribute a
		WHERE k.conrelid = c.oid AND k.contype = 'p' AND a.attrelid = c.oid AND a.attnum = part.attnum
		ORDER BY part.place),
	greatest(c.reltuples, 0)::int8, c.relkind = 'v',
	CASE WHEN NOT c.relhassubclass AND c.relkind IN ('r', 'm') AND has_table_privilege(c.oid, 'SELECT')
			AND c.relam = (SELECT oid FROM pg_am WHERE amname = 'heap')
		THEN coalesce(pg_relation_size(c.oid), 0) / current_setting('block_size')::int8 ELSE 0 END
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = to_regclass($1) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')`

// findTable looks a table or view up, on the search path if schema is empty. A
// missing one is fault.ErrConfig, with the nearest name.
func (c *Conn) findTable(ctx context.Context, schema, name string) (table, error) {
	var t table
	err := c.QueryRow(ctx, tableSQL, dbkit.Name(schema, name)).Scan(&t.Schema, &t.Name, &t.PrimaryKey, &t.Rows, &t.View, &t.Blocks)
	if errors.Is(err, pgx.ErrNoRows) {
		err = c.missingTable(ctx, schema, name)
	}
	return t, Classify(err)
}

const neighboursSQL = `
WITH own AS (SELECT oid, nspname::text FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'),
	tables AS (SELECT c.oid, nspname, relname::text FROM pg_class c JOIN own ON own.oid = relnamespace
		WHERE relkind IN ('r', 'p', 'v', 'm', 'f'))
SELECT ARRAY(SELECT nspname FROM own ORDER BY 1),
	ARRAY(SELECT relname FROM tables WHERE nspname = $1 OR $1 = '' AND pg_table_is_visible(oid) ORDER BY 1),
	ARRAY(SELECT nspname FROM tables WHERE relname = $2 ORDER BY 1)`

func (c *Conn) missingTable(ctx context.Context, schema, name string) error {
	var schemas, tables, homes []string
	if err := c.QueryRow(ctx, neighboursSQL, schema, name).Scan(&schemas, &tables, &homes); err != nil {
		return err
	}
	before, after, dotted := strings.Cut(name, ".")
	switch {
	case schema != "" && !slices.Contains(schemas, schema):
		return fault.Config("there is no schema %q%s", schema, nearest.Hint(schema, schemas))
	case len(homes) > 0:
		return fault.Config(`there is no table %q here, but schema %q has one; set "schema" to that`, name, homes[0])
	case dotted && slices.Contains(schemas, before):
		return fault.Config(`there is no table %q; write "schema: %s" and "table: %s"`, name, before, after)
	}
	return fault.Config("there is no table %q%s", name, nearest.Hint(name, tables))
}
