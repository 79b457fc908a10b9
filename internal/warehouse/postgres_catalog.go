package warehouse

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/sqldb"
	"github.com/fulldelta/fulldelta/schemas"
)

// The table is found in the catalogue's rows, not with to_regclass, whose cache
// may miss a table that was created during the transaction.
const postgresTableSQL = `
SELECT n.nspname::text, coalesce(c.oid, 0), coalesce(c.relkind IN ('r', 'p'), false),
	coalesce(NOT c.relrowsecurity AND NOT c.relhasrules, true), coalesce(pg_has_role(c.relowner, 'USAGE'), false),
	ARRAY(SELECT privilege FROM (VALUES ('SELECT', has_any_column_privilege(c.oid, 'SELECT')), ('INSERT', has_any_column_privilege(c.oid, 'INSERT')),
		('UPDATE', has_any_column_privilege(c.oid, 'UPDATE')), ('DELETE', has_table_privilege(c.oid, 'DELETE')),
		('CREATE', has_schema_privilege(n.oid, 'CREATE'))) AS rights(privilege, held) WHERE NOT held)
FROM unnest(CASE WHEN $1::text = '' THEN current_schemas(false)::text[] ELSE ARRAY[$1::text] END) WITH ORDINALITY AS path(name, place)
	JOIN pg_namespace n ON n.nspname = path.name
	LEFT JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = $2::text
ORDER BY c.oid IS NULL, path.place LIMIT 1`

// A domain is followed down to its base type.
const postgresColumnsSQL = `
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

const postgresIndexesSQL = `
SELECT indisprimary, ARRAY(SELECT coalesce(attname::text, '')
	FROM unnest(indkey) WITH ORDINALITY AS part(number, place) LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = number
	WHERE place <= indnkeyatts ORDER BY place)
FROM pg_index WHERE indrelid = $1::oid AND indisvalid AND indpred IS NULL`

func (p postgres) describe(ctx context.Context, schema, name string) (*table, error) {
	if len(name) > maxName {
		return nil, fault.Config("the table name %q has more than the %d bytes that PostgreSQL keeps; choose a shorter one", name, maxName)
	}
	t := &table{name: name}
	var id uint32
	var owned bool
	found, err := p.scan(ctx, postgresTableSQL, []any{schema, name}, &t.schema, &id, &t.exists, &t.direct, &owned, &t.denied)
	switch {
	case err != nil:
		return nil, err
	case !found && schema == "":
		return nil, fault.Config(`the connection's search path has no schema to create %q in; set the target's "schema"`, name)
	case !found:
		return nil, fault.Config("there is no schema %q; create it, or check its name, whose case matters", schema)
	case id == 0:
		return t, nil
	case !t.exists:
		return nil, fault.Config("%s is not a plain table; name a table as the target", t)
	case owned:
		t.id = id
	}
	rows, _ := p.conn.Query(ctx, postgresColumnsSQL, id) // the rows carry its error
	if t.columns, err = pgx.CollectRows(rows, scanPostgresColumn); err != nil {
		return nil, sqldb.PostgresError(err)
	}
	var primary bool
	var index []string
	rows, _ = p.conn.Query(ctx, postgresIndexesSQL, id)
	_, err = pgx.ForEachRow(rows, []any{&primary, &index}, func() error {
		if t.indexes = append(t.indexes, index); primary {
			t.primaryKey = index
		}
		return nil
	})
	return t, sqldb.PostgresError(err)
}

func scanPostgresColumn(row pgx.CollectableRow) (c column, err error) {
	var oid uint32
	var modifier int
	err = row.Scan(&c.name, &oid, &modifier, &c.sqlType, &c.cast, &c.holds.NotNull, &c.filled, &c.readOnly, &c.unique)
	c.setPostgresType(oid, modifier)
	return c, err
}

func (c *column) setPostgresType(oid uint32, modifier int) {
	const header = 4 // which the modifiers of text and numeric include
	h := &c.holds
	switch oid {
	case pgtype.TextOID, pgtype.VarcharOID, pgtype.BPCharOID:
		c.kind, h.NoNUL = schemas.String, true
		if modifier > header {
			h.Length, h.Unit = modifier-header, sink.Characters
		}
	case pgtype.BoolOID:
		c.kind = schemas.Boolean
	case pgtype.Int2OID:
		c.kind, h.Range = schemas.Long, integers(16)
	case pgtype.Int4OID:
		c.kind, h.Range = schemas.Long, integers(32)
	case pgtype.Int8OID:
		c.kind, h.Range = schemas.Long, integers(64)
	case pgtype.Float4OID:
		c.kind = schemas.Float
	case pgtype.Float8OID:
		c.kind = schemas.Double
	case pgtype.ByteaOID:
		c.kind = schemas.Bytes
	case pgtype.NumericOID:
		c.kind, h.Digits = schemas.Number, &sink.Digits{Precision: 131_072 + 16_383, Scale: 16_383}
		if m := modifier - header; m >= 0 { // the scale is 11 bits, with a sign
			h.Digits = &sink.Digits{Precision: m >> 16, Scale: (m&0x7ff ^ 0x400) - 0x400}
		}
	case pgtype.DateOID:
		c.kind, h.Tick = schemas.Date, day.Microseconds()
	case pgtype.TimeOID:
		c.kind, h.Tick = schemas.Time, fraction(modifier)
	case pgtype.TimestampOID:
		c.kind, h.Tick = schemas.Timestamp, fraction(modifier)
	case pgtype.TimestamptzOID:
		c.kind, h.Tick = schemas.TimestampTZ, fraction(modifier)
	case pgtype.UUIDOID:
		c.kind = schemas.UUID
	default:
		c.kind, c.foreign, h.NoNUL = schemas.String, true, true
	}
}

// postgresTypes has the names as format_type gives them.
var postgresTypes = map[schemas.Kind]struct {
	name string
	oid  uint32
}{
	schemas.String:      {"text", pgtype.TextOID},
	schemas.Boolean:     {"boolean", pgtype.BoolOID},
	schemas.Int:         {"integer", pgtype.Int4OID},
	schemas.Long:        {"bigint", pgtype.Int8OID},
	schemas.Float:       {"real", pgtype.Float4OID},
	schemas.Double:      {"double precision", pgtype.Float8OID},
	schemas.Bytes:       {"bytea", pgtype.ByteaOID},
	schemas.Decimal:     {"numeric", pgtype.NumericOID},
	schemas.Number:      {"numeric", pgtype.NumericOID},
	schemas.Date:        {"date", pgtype.DateOID},
	schemas.Time:        {"time without time zone", pgtype.TimeOID},
	schemas.Timestamp:   {"timestamp without time zone", pgtype.TimestampOID},
	schemas.TimestampTZ: {"timestamp with time zone", pgtype.TimestamptzOID},
	schemas.UUID:        {"uuid", pgtype.UUIDOID},
}

func (postgres) declare(name string, t schemas.Type) column {
	c := column{name: name, sqlType: postgresTypes[t.Kind].name}
	c.setPostgresType(postgresTypes[t.Kind].oid, -1)
	if t.Kind == schemas.Decimal {
		c.sqlType = fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
		c.holds.Digits = &sink.Digits{Precision: t.Precision, Scale: t.Scale}
	}
	return c
}

func (p postgres) hasSequence(ctx context.Context, schema, name string) (bool, error) {
	return p.scan(ctx, "SELECT 1 FROM pg_class WHERE oid = to_regclass($1) AND relkind = 'S'", []any{dbkit.Name(schema, name)}, new(int64))
}
