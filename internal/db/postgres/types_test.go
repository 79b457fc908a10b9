package postgres_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/fulldelta/fulldelta/internal/dev/seed"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/schemas"
)

func TestTypes(t *testing.T) {
	f := newFixture(t, `CREATE DOMAIN cents AS numeric(7,2); CREATE DOMAIN price AS cents; CREATE TYPE mood AS ENUM ('ok')`)
	f.pool(1, "DateStyle=German", "IntervalStyle=iso_8601", "TimeZone=Asia/Tokyo", "extra_float_digits=-5", "bytea_output=escape")
	for _, c := range []struct {
		sql, kind string
		values    []string // the server's text, then ours after " -> " if it differs
	}{
		{"bool", "boolean", []string{"t -> true", "f -> false"}},
		{"int2", "int", []string{"-32768", "32767"}},
		{"int4", "int", []string{"-2147483648", "0", "2147483647"}},
		{"int8", "long", []string{"-9223372036854775808", "9223372036854775807"}},
		{"float4", "float", []string{"0.1", "-0", "3.4028235e+38", "1e-45", "NaN", "-Infinity"}},
		{"float8", "double", []string{"0.30000000000000004", "5e-324", "NaN", "Infinity"}},
		{"bytea", "bytes", []string{`\x`, `\x00ff5c`}},
		{"numeric(5,2)", "decimal(5,2)", []string{"0.00", "-999.99", "0.01"}},
		{"numeric(19,0)", "decimal(19,0)", []string{"9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809"}},
		{"numeric(3,-2)", "decimal(5,0)", []string{"99900", "-100", "0"}},
		{"numeric(2,5)", "decimal(5,5)", []string{"0.00099", "-0.00001"}},
		{"numeric(1000,-1)", "decimal", []string{"10"}},
		{"price", "decimal(7,2)", []string{"12345.60"}},
		{"numeric", "decimal", []string{"1.00 -> 1", "0.000 -> 0", "10000", "-0.00001", "1" + strings.Repeat("0", 30)}},
		{"date", "date", []string{"0001-01-01", "1969-12-31", "9999-12-31"}},
		{"time", "time", []string{"00:00:00", "23:59:59.999999"}},
		{"timestamp", "timestamp", []string{"0001-01-01 00:00:00 -> 0001-01-01T00:00:00", "9999-12-31 23:59:59.999999 -> 9999-12-31T23:59:59.999999"}},
		{"timestamptz", "timestamptz", []string{"1800-03-31 02:30:00.5+00 -> 1800-03-31T02:30:00.5Z"}},
		{"uuid", "uuid", []string{"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}},
		{"text", "string", []string{"", " Größe\n𝄞 "}},
		{"char(3)", "string", []string{"a  "}},
		{"jsonb", "string", []string{`{"a": 1.0}`}},
		{"interval", "string", []string{"1 year 2 days 03:00:00"}},
		{"timetz", "string", []string{"01:02:03+05:30"}},
		{"inet", "string", []string{"127.0.0.1"}},
		{"mood", "string", []string{"ok"}},
		{"float8[]", "string", []string{"{0.30000000000000004,NULL}"}},
		{"bytea[]", "string", []string{`{"\\x00"}`}},
		{"tstzrange", "string", []string{`["2024-01-02 00:00:00+00",)`}},
	} {
		sql := fmt.Sprintf("SELECT 0 AS id, NULL::%s AS v", c.sql)
		ours, servers := []string{"0|NULL"}, []string{"0|NULL"}
		for i, value := range c.values {
			server, our, differs := strings.Cut(value, " -> ")
			if !differs {
				our = server
			}
			sql += fmt.Sprintf(" UNION ALL SELECT %d, '%s'::%s", i+1, server, c.sql)
			ours, servers = append(ours, fmt.Sprint(i+1, "|", our)), append(servers, fmt.Sprint(i+1, "|", server))
		}
		f.exec("DROP TABLE IF EXISTS t; CREATE TABLE t AS " + sql)
		f.shape.Types = nil
		f.wantRows(table("t"), ours...)
		if got := f.table.Columns[1].Type.String(); got != c.kind {
			t.Errorf("%s became %s, want %s", c.sql, got, c.kind)
		}
		f.shape.Types = map[string]source.Override{"v": {}} // the same type, by way of text
		f.wantRows(table("t"), ours...)
		f.shape.Types = map[string]source.Override{"v": {Type: &schemas.Type{Kind: schemas.String}}}
		f.wantRows(table("t"), servers...)
	}
}

func TestValuesThatDoNotFit(t *testing.T) {
	f := newFixture(t, "")
	for _, c := range []struct{ sql, text, clamped string }{
		{"numeric(5,2)", "NaN", ""},
		{"numeric", "-Infinity", ""},
		{"date", "infinity", "9999-12-31"},
		{"date", "-infinity", "0001-01-01"},
		{"date", "0001-12-31 BC", "0001-01-01"},
		{"date", "10000-01-01", "9999-12-31"},
		{"time", "24:00:00", "23:59:59.999999"},
		{"timestamp", "294276-12-31 23:59:59", "9999-12-31T23:59:59.999999"},
		{"timestamp", "-infinity", "0001-01-01T00:00:00"},
		{"timestamptz", "infinity", "9999-12-31T23:59:59.999999Z"},
	} {
		s := query(fmt.Sprintf("SELECT '%s'::%s AS v, 7 AS id", c.text, c.sql))
		f.shape.Types = nil
		f.wantError(s, fault.ErrRefused, `key 7, column "v"`)
		f.wantError(s, fault.ErrRefused, `"string"`)
		f.shape.Types = map[string]source.Override{"v": {Spelling: source.Spelling{NullIf: []string{c.text}}}}
		f.wantRows(s, "NULL|7")
		if c.clamped != "" {
			f.shape.Types = map[string]source.Override{"v": {Spelling: source.Spelling{Clamp: true}}}
			f.wantRows(s, c.clamped+"|7")
		}
	}
	f.shape.Types = nil
	f.wantError(query("SELECT NULL::int AS id"), fault.ErrRefused, "a key cannot hold NULL")
	f.wantError(query("SELECT 'NaN'::numeric AS id"), fault.ErrRefused, `key column "id": NaN`)
}

func randomNumber(r *rand.Rand, precision, scale int) string {
	digits := make([]byte, 1+r.IntN(precision))
	alphabet := []string{"0123456789", "0000001", "9"}[r.IntN(3)]
	for i := range digits {
		digits[i] = alphabet[r.IntN(len(alphabet))]
	}
	return fmt.Sprintf("%s%se%d", "-"[:r.IntN(2)], digits, r.IntN(precision-len(digits)+1)-scale)
}

// Equal values must give equal bytes, so the oracle is the server's text, parsed.
func TestNumericsMatchTheirText(t *testing.T) {
	f := newFixture(t, "")
	r := seed.Rand(t, 1, 2)
	for round := range 60 {
		precision, scale := 1+r.IntN(45), r.IntN(50)-10
		var numbers []string
		for range 300 {
			numbers = append(numbers, randomNumber(r, precision, scale))
		}
		sqlType := fmt.Sprintf("numeric(%d,%d)", precision, scale)
		if round%4 == 0 {
			sqlType = "numeric"
		}
		scan, err := f.open(t.Context(), query(fmt.Sprintf(
			"SELECT n::%[1]s::text AS id, n::%[1]s FROM unnest('{%s}'::numeric[]) AS n", sqlType, strings.Join(numbers, ","))))
		f.must(err)
		codec, seen := schemas.NewCodec(f.table), 0
		f.must(schemas.Each(t.Context(), scan.Streams[0], func(row schemas.Row) error {
			cells, err := codec.Decode(row.Value)
			f.must(err)
			var want schemas.Value
			f.must(f.table.Columns[1].Type.Parse(&want, cells[0].Bytes))
			if seen++; !bytes.Equal(cells[1].Bytes, want.Bytes) {
				return fmt.Errorf("%s as %s: got %x, want %x", cells[0].Bytes, sqlType, cells[1].Bytes, want.Bytes)
			}
			return nil
		}))
		if seen != len(numbers) {
			t.Fatalf("read %d of %d numbers", seen, len(numbers))
		}
	}
}
