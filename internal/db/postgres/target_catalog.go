package postgres

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/warehouse"
	"github.com/fulldelta/fulldelta/schemas"
)

// The table is found in the catalogue's rows, not with to_regclass, whose cache
// may miss a table that was created during the transaction.
const targetSQL = `
SELECT n.nspname::text, coalesce(c.oid, 0), coalesce(c.relkind IN ('r', 'p'), false),
	coalesce(NOT c.relrowsecurity AND NOT c.relhasrules, true), coalesce(pg_has_role(c.relowner, 'USAGE'), false),
	ARRAY(SELECT privilege FROM (VALUES ('SELECT', has_any_column_privilege(c.oid, 'SELECT')), ('INSERT', has_any_column_privilege(c.oid, 'INSERT')),
		('UPDATE', has_any_column_privilege(c.oid, 'UPDATE')), ('DELETE', has_table_privilege(c.oid, 'DELETE')),
		('CREATE', has_schema_privilege(n.oid, 'CREATE'))) AS rights(privilege, held) WHERE NOT held),
	current_setting('transaction_read_only')::bool,
	coalesce(c.relrowsecurity OR c.relhasrules OR c.relhastriggers OR c.relhassubclass, false)
FROM unnest(CASE WHEN $1::text = '' THEN current_schemas(false)::text[] ELSE ARRAY[$1::text] END) WITH ORDINALITY AS path(name, place)
	JOIN pg_namespace n ON n.nspname = path.name
	LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = $2::text
ORDER BY c.oid IS NULL, path.place LIMIT 1`

// A domain is followed down to its base type.
const columnsSQL = `
WITH RECURSIVE typed AS (
	SELECT attnum, atttypid AS type, atttypmod AS modifier, attnotnull AS required, atthasdef OR attidentity <> '' AS filled
	FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
	UNION ALL
	SELECT attnum, typbasetype, greatest(modifier, typtypmod), required OR typnotnull, filled OR typdefault IS NOT NULL
	FROM typed JOIN pg_type ON oid = type AND typtype = 'd')
SELECT attname::text, type, modifier, format_type(type, modifier), format_type(type, -1), required, filled,
	attidentity = 'a' OR attgenerated <> '',
	attidentity <> '' OR EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisunique AND indnkeyatts = 1 AND indkey[0] = a.attnum)
FROM typed JOIN pg_type ON oid = type AND typtype <> 'd' JOIN pg_attribute a ON attrelid = $1::oid AND a.attnum = typed.attnum
ORDER BY a.attnum`

const indexesSQL = `
SELECT indisprimary, ARRAY(SELECT coalesce(attname::text, '')
	FROM unnest(indkey) WITH ORDINALITY AS part(number, place) LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = number
	WHERE place <= indnkeyatts ORDER BY place)
FROM pg_index WHERE indrelid = $1::oid AND indisvalid AND indpred IS NULL`

// guardsSQL says whether policies may hide rows from the user: they do not if, for reading, updating and deleting, one passes all
// rows and none restricts them. It also says whether a write may be cancelled; with inheritance, that is how rows get to the children.
const guardsSQL = `
SELECT CASE WHEN row_security_active(c.oid) THEN EXISTS (
		SELECT FROM unnest('{r,w,d}'::"char"[]) AS command, LATERAL (
			SELECT coalesce(bool_or(passes) FILTER (WHERE polpermissive), false) AND coalesce(bool_and(passes) FILTER (WHERE NOT polpermissive), true) AS open
			FROM pg_policy, LATERAL (SELECT pg_get_expr(polqual, polrelid) = 'true' AS passes) qual
			WHERE polrelid = c.oid AND polcmd IN ('*', command)
				AND EXISTS (SELECT FROM unnest(polroles) AS role WHERE CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END)) policies
		WHERE NOT open) ELSE false END,
	NOT (relkind = 'r' AND relhassubclass) AND (relhasrules OR EXISTS (
		WITH RECURSIVE parts AS (SELECT c.oid UNION ALL SELECT inhrelid FROM pg_inherits JOIN parts ON inhparent = parts.oid)
		SELECT FROM parts JOIN pg_trigger ON tgrelid = parts.oid WHERE tgenabled <> 'D' AND tgtype & 3 = 3)) -- before each row
FROM pg_class c WHERE c.oid = $1::oid`

func (s session) Describe(ctx context.Context, schema, name string) (t *warehouse.Table, err error) {
	err = s.limited(ctx, func() error {
		t, err = s.describe(ctx, schema, name)
		return err
	})
	return t, err
}

func (s session) Find(ctx context.Context, schema, name string) (t *warehouse.Table, err error) {
	err = s.limited(ctx, func() error {
		t, _, err = s.find(ctx, schema, name)
		return err
	})
	return t, err
}

func (s session) find(ctx context.Context, schema, name string) (t *warehouse.Table, id uint32, err error) {
	if len(name) > maxName {
		return nil, 0, fault.Config("the table name %q has more than the %d bytes that PostgreSQL keeps; choose a shorter one", name, maxName)
	}
	t = &warehouse.Table{Name: name}
	var owned, guarded bool
	found, err := s.Scan(ctx, targetSQL, []any{schema, name}, &t.Schema, &id, &t.Exists, &t.Direct, &owned, &t.Denied, &t.ReadOnly, &guarded)
	switch {
	case err != nil:
		return nil, 0, err
	case !found && schema == "":
		return nil, 0, fault.Config(`the connection's search path has no schema to create %q in; set the target's "schema"`, name)
	case !found:
		return nil, 0, fault.Config("there is no schema %q; create it, or check its name, whose case matters", schema)
	case id == 0:
		return t, 0, nil
	case !t.Exists:
		return nil, 0, fault.Config("%s is not a plain table; name a table as the target", t)
	case owned:
		t.ID = id
	}
	if guarded {
		_, err = s.Scan(ctx, guardsSQL, []any{id}, &t.Hides, &t.Intercepts)
	}
	return t, id, err
}

func (s session) describe(ctx context.Context, schema, name string) (*warehouse.Table, error) {
	t, id, err := s.find(ctx, schema, name)
	if err != nil || id == 0 {
		return t, err
	}
	rows, _ := s.conn.Query(ctx, columnsSQL, id) // the rows carry its error
	t.Columns, err = pgx.CollectRows(rows, scanColumn)
	if err != nil {
		return nil, err
	}
	var primary bool
	var index []string
	rows, _ = s.conn.Query(ctx, indexesSQL, id)
	_, err = pgx.ForEachRow(rows, []any{&primary, &index}, func() error {
		t.Indexes = append(t.Indexes, index)
		if primary {
			t.PrimaryKey = index
		}
		return nil
	})
	return t, err
}

func scanColumn(row pgx.CollectableRow) (c warehouse.Column, err error) {
	var oid uint32
	var modifier int
	err = row.Scan(&c.Name, &oid, &modifier, &c.SQLType, &c.Cast, &c.Holds.NotNull, &c.Filled, &c.ReadOnly, &c.Unique)
	setType(&c, oid, modifier)
	return c, err
}

func setType(c *warehouse.Column, oid uint32, modifier int) {
	t, native := typeOf(oid)
	c.Kind, c.Foreign = t.kind, !native
	h := &c.Holds
	switch t.kind {
	case schemas.String:
		h.NoNUL = true
		if native && modifier > modifierBase {
			h.Length, h.Unit = modifier-modifierBase, sink.Characters
		}
	case schemas.Int, schemas.Long:
		c.Kind, h.Range = schemas.Long, warehouse.Integers(t.bits)
	case schemas.Number:
		h.Digits = &sink.Digits{Precision: 131_072 + 16_383, Scale: 16_383}
		if modifier >= modifierBase {
			h.Digits.Precision, h.Digits.Scale = numericDigits(modifier)
		}
	case schemas.Date:
		h.Tick = warehouse.Day.Microseconds()
	case schemas.Time, schemas.Timestamp, schemas.TimestampTZ:
		if modifier >= 0 && modifier < 6 { // the digits after the second
			h.Tick = int64(math.Pow10(6 - modifier))
		}
	}
}

func (session) Declare(name string, t schemas.Type) warehouse.Column {
	if t.Kind == schemas.Decimal {
		return warehouse.Column{Name: name, SQLType: fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale), Kind: schemas.Number,
			Holds: sink.Bound{Digits: &sink.Digits{Precision: t.Precision, Scale: t.Scale}}}
	}
	i := slices.IndexFunc(nativeTypes, func(native nativeType) bool { return native.kind == t.Kind })
	c := warehouse.Column{Name: name, SQLType: nativeTypes[i].name}
	setType(&c, nativeTypes[i].oid, -1)
	return c
}

func (s session) HasSequence(ctx context.Context, schema, name string) (bool, error) {
	return s.Scan(ctx, "SELECT 1 FROM pg_class WHERE oid = to_regclass($1) AND relkind = 'S'", []any{dbkit.Name(schema, name)}, new(int64))
}
