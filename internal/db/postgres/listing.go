package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/nearest"
)

const schemasSQL = `
SELECT current_database()::text,
	ARRAY(SELECT nspname::text FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' ORDER BY 1)`

// A partition is read through its parent, and an extension's tables are not the user's data.
const listingSQL = `
WITH keys AS NOT MATERIALIZED (
	SELECT indrelid, indexrelid, indisprimary, ARRAY(SELECT attname::text
		FROM unnest(indkey::int2[]) WITH ORDINALITY AS part(attnum, place)
		JOIN pg_attribute a ON a.attrelid = indrelid AND a.attnum = part.attnum
		WHERE place <= indnkeyatts ORDER BY place) AS columns
	FROM pg_index WHERE indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL)
SELECT nspname::text, relname::text, relkind IN ('v', 'm'),
	NOT (has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')),
	row_security_active(c.oid),
	ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
	ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND attnotnull),
	(SELECT columns FROM keys WHERE indrelid = c.oid AND indisprimary),
	(SELECT json_agg(columns ORDER BY indexrelid) FROM keys WHERE indrelid = c.oid AND NOT indisprimary),
	(WITH RECURSIVE above(oid) AS (SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid
			UNION SELECT inhparent FROM pg_inherits JOIN above ON inhrelid = above.oid)
		SELECT json_agg(ARRAY[home.nspname, p.relname] ORDER BY p.oid)
		FROM above JOIN pg_class p USING (oid) JOIN pg_namespace home ON home.oid = p.relnamespace)
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE nspname::text = ANY($1::text[]) AND relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
	AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
ORDER BY 1, 2`

// List describes the chosen tables of a schema, or of all schemas if it is empty.
func (db *DB) List(ctx context.Context, schema string, choose dbkit.Chooser) (l dbkit.Listing, err error) {
	conn, err := db.Acquire(ctx)
	if err != nil {
		return l, err
	}
	defer conn.Release()
	var schemas []string
	if err := conn.QueryRow(ctx, schemasSQL).Scan(&l.Title, &schemas); err != nil {
		return l, Classify(err)
	}
	if slices.Contains(schemas, schema) {
		schemas = []string{schema}
	} else if schema != "" {
		return l, fault.Config("there is no schema %q%s", schema, nearest.Hint(schema, schemas))
	}
	rows, _ := conn.Query(ctx, listingSQL, schemas) // CollectRows returns its error
	all, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (t dbkit.Listed, err error) {
		err = row.Scan(&t.Schema, &t.Name, &t.View, &t.Denied, &t.RowSecurity, &t.Columns, &t.NotNull, &t.PrimaryKey, &t.Unique, &t.Ancestors)
		return t, err
	})
	if err != nil {
		return l, Classify(err)
	}
	l.Tables, err = choose(all)
	return l, err
}
