package postgres_test

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"testing"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/schemas"
)

const orders = `CREATE TABLE orders (id int PRIMARY KEY, note text); INSERT INTO orders VALUES (1, 'a'), (2, ';--');`

func TestKindsOfRelation(t *testing.T) {
	f := newFixture(t, orders+`
		CREATE VIEW plain AS TABLE orders;
		CREATE MATERIALIZED VIEW stored AS TABLE orders;
		CREATE TABLE split (LIKE orders) PARTITION BY LIST (id);
		CREATE TABLE one PARTITION OF split FOR VALUES IN (1);
		CREATE TABLE rest PARTITION OF split DEFAULT;
		INSERT INTO split TABLE orders;
		CREATE TABLE parent AS TABLE one;
		CREATE TABLE child (extra int) INHERITS (parent);
		INSERT INTO child TABLE rest;
		CREATE EXTENSION file_fdw;
		CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
		CREATE FOREIGN TABLE abroad (id int, note text) SERVER files OPTIONS (program 'echo 1,a; echo "2,;--"', format 'csv')`)
	for _, name := range []string{"orders", "plain", "stored", "split", "parent", "abroad"} {
		f.wantRows(source.Relation{Table: name, Parallel: 4}, "1|a", "2|;--")
	}
}

func TestOddNamesAndPrimaryKey(t *testing.T) {
	schema, name := `My.Schema`, `x"; DROP TABLE orders; -- $1`
	f := newFixture(t, `CREATE SCHEMA "My.Schema"; CREATE TABLE `+dbkit.Name(schema, name)+
		` (gone int, "/BIC/A" int, "a""b" text, "order" int, PRIMARY KEY ("a""b", "/BIC/A") INCLUDE ("order"));
		ALTER TABLE `+dbkit.Name(schema, name)+` DROP gone;
		INSERT INTO `+dbkit.Name(schema, name)+` VALUES (1, '', 3); ANALYZE `+dbkit.Name(schema, name))
	f.shape.Key = nil
	s := source.Relation{Schema: schema, Table: name}
	f.wantRows(s, "1||3")
	scan, err := f.open(t.Context(), s)
	f.must(err)
	if got := f.table.KeyNames(); !slices.Equal(got, []string{`a"b`, "/BIC/A"}) {
		t.Errorf("key %q", got)
	}
	want := schemas.Origin{Connector: "postgresql", DB: f.column("SELECT current_database()")[0], Schema: schema, Table: name}
	if scan.Origin != want || scan.Estimate != 1 {
		t.Errorf("got %+v and %d rows, want %+v and 1", scan.Origin, scan.Estimate, want)
	}
}

func TestSQLAsPeopleTypeIt(t *testing.T) {
	f := newFixture(t, orders)
	for _, where := range []string{
		"id = 2 -- it's the second", "id = 2 OR id = 3", "orders.id = 2;", "note = ';--'", "note = ';--'; -- done\n",
		`note IN (E'\';', ';--')`, `note IN ('\', ';--');`, "note = $x$;--$x$ ;;", "note = $$;--$$", "/* ; /* ' */ ; */ id = 2; /* end */",
		`id = (SELECT 2 AS ";")`, `id = (SELECT 2 AS a$b$);`,
	} {
		f.wantRows(source.Relation{Table: "orders", Where: where}, "2|;--")
		f.wantRows(query("SELECT * FROM orders WHERE "+where), "2|;--")
	}
	f.wantRows(query("WITH o AS (TABLE orders) SELECT id FROM o ORDER BY id DESC LIMIT 1"), "2")
	f.shape.Exclude = []string{"twice"}
	f.wantRows(query("SELECT 1/(id-1) AS twice, id, 0 AS twice FROM orders"), "1", "2")
}

func TestBadSources(t *testing.T) {
	f := newFixture(t, orders+`CREATE SCHEMA sales; CREATE TABLE sales.items (id int); CREATE SEQUENCE counter`)
	f.pool(1) // so that a connection that is not given back stops the test
	for s, text := range map[source.Relation]string{
		{Table: "Orders"}:                                  `did you mean "orders"?`,
		{Table: "orders_pkey"}:                             `no table "orders_pkey"`,
		{Schema: "sales", Table: "itmes"}:                  `did you mean "items"?`,
		{Schema: "sale", Table: "items"}:                   `did you mean "sales"?`,
		{Table: "items"}:                                   `schema "sales" has one`,
		{Table: "sales.items"}:                             `"schema: sales"`,
		{Table: "orders\x00"}:                              "NUL",
		{Table: "orders", Where: "noet = ''"}:              "orders.note",
		{Table: "orders", Where: "true) OR (true"}:         "syntax error",
		{Table: "orders", Where: "id = $1"}:                "parameter",
		{Table: "orders", Where: "id = 'one'"}:             "correct the SQL",
		{Query: "TABLE nothing"}:                           `"nothing" does not exist`,
		{Query: "TABLE orders; DELETE FROM orders"}:        "multiple commands",
		{Query: "DELETE FROM orders"}:                      "SELECT",
		{Query: "DELETE FROM orders RETURNING id"}:         "syntax error",
		{Query: "SELECT nextval('counter') AS id"}:         "read-only",
		{Query: "SELECT id, note AS id FROM orders"}:       "two columns",
		{Query: "WITH d AS (DELETE FROM orders) SELECT 1"}: "data-modifying",
	} {
		f.wantError(s, fault.ErrConfig, text)
	}
	f.wantRows(table("orders"), "1|a", "2|;--")

	refusal := errors.New("no")
	_, err := f.db.Source(source.Relation{Table: "orders"}).Open(t.Context(), func(source.Found) (*source.Layout, error) { return nil, refusal })
	if !errors.Is(err, refusal) {
		t.Errorf("got %v, want the planner's error", err)
	}
}

func TestRights(t *testing.T) {
	f := newFixture(t, orders+`CREATE VIEW ids AS SELECT id FROM orders; ALTER VIEW ids OWNER TO `+reader)
	f.pool(1, "role="+reader)
	f.wantError(table("orders"), fault.ErrConfig, "permission denied")
	f.exec("GRANT SELECT (id) ON orders TO " + reader)
	f.wantError(table("orders"), fault.ErrConfig, "permission denied")
	f.wantRows(table("ids"), "1", "2")
	f.shape.Exclude = []string{"note"}
	f.wantRows(table("orders"), "1", "2")

	f.exec("ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY first ON orders USING (id = 1)")
	f.wantError(table("orders"), fault.ErrConfig, "BYPASSRLS")
	f.wantError(table("ids"), fault.ErrConfig, "BYPASSRLS")
}

func TestAbsentFieldIsNull(t *testing.T) {
	f := newFixture(t, orders)
	scan, err := f.db.Source(source.Relation{Table: "orders"}).Open(t.Context(), func(found source.Found) (*source.Layout, error) {
		layout, err := f.shape.Layout(found, "test", nil)
		f.must(err)
		f.table, layout.Fields[1].From = layout.Table, -1
		return layout, nil
	})
	f.must(err)
	if rows, err := f.drain(scan); err != nil || !slices.Equal(rows, []string{"1|NULL", "2|NULL"}) {
		t.Errorf("got %q, %v", rows, err)
	}
}

func TestNoAllocationPerRow(t *testing.T) {
	f := &fixture{T: t, url: testenv.Postgres(t), shape: source.Shape{Key: []string{"id"}}} // not in parallel: it counts for the process
	f.pool(1)
	scan, err := f.open(t.Context(), query(`SELECT g AS id, g::text AS s, md5(g::text)::uuid, now(), current_date, g::float8 AS f,
		(g/7.0)::numeric(12,2) AS a, (-g/7.0)::numeric(38,18) AS b, g/7.0 AS c FROM generate_series(1, 5000) AS g`))
	f.must(err)
	allocations := testing.AllocsPerRun(4000, func() {
		if _, ok, err := scan.Streams[0].Next(t.Context()); !ok {
			t.Fatal(err)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations a row", allocations)
	}
}

func TestDatabaseEncodings(t *testing.T) {
	f := newFixture(t, "")
	home, err := url.Parse(f.url)
	f.must(err)
	for _, encoding := range []string{"LATIN1", "SQL_ASCII"} {
		name := testenv.Name(t)
		f.exec("CREATE DATABASE " + name + " TEMPLATE template0 LOCALE 'C' ENCODING " + encoding)
		t.Cleanup(func() { _, _ = f.conn.Exec(context.Background(), "DROP DATABASE "+name+" WITH (FORCE)") })
		home.Path = "/" + name
		f.url = home.String()
		f.pool(1)
		if s := query("SELECT 1 AS id, chr(233) AS v"); encoding == "LATIN1" {
			f.wantRows(s, "1|é")
		} else {
			f.wantError(s, fault.ErrRefused, `key 1, column "v": the text is not valid UTF-8`)
		}
	}
}
