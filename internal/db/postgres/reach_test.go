package postgres_test

import (
	"testing"

	"github.com/fulldelta/fulldelta/internal/source"
)

func TestWhichReadsAreDoubtful(t *testing.T) {
	f := newFixture(t, racing+`SET search_path = public;`+orders+`
		CREATE EXTENSION file_fdw; CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
		CREATE FOREIGN TABLE abroad (id int) SERVER files OPTIONS (program 'echo 5');
		CREATE TABLE mixed (id int) PARTITION BY LIST (id);
		CREATE FOREIGN TABLE far PARTITION OF mixed DEFAULT SERVER files OPTIONS (program 'echo 5');
		CREATE FUNCTION "Odd ""one"(int) RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1; END';
		CREATE FUNCTION lying(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT $1 FROM live.t LIMIT 1); END';
		CREATE VIEW calling AS SELECT id, '"' AS quote, "Odd ""one"(id) FROM orders;
		CREATE VIEW over_abroad AS TABLE abroad`)
	for s, want := range map[source.Relation]bool{
		table("orders"):                  false,
		{Schema: "live", Table: "split"}: false,
		{Schema: "live", Table: "v"}:     false,
		{Schema: "live", Table: "m"}:     false,
		{Table: "orders", Where: "lower(note) <> 'random()' AND now() > '2000-01-01'"}: false,
		query("SELECT max(id) AS id FROM orders"):                                      false,

		table("abroad"):      true,
		table("mixed"):       true,
		table("over_abroad"): true,
		table("calling"):     true,
		{Table: "orders", Where: "id NOT IN (TABLE abroad)"}:                   true,
		query("SELECT lying(id) AS id FROM orders"):                            true,
		query("SELECT 1 AS id, query_to_xml('TABLE orders', true, false, '')"): true,
	} {
		scan, err := f.open(t.Context(), s)
		f.must(err)
		_, err = f.drain(scan)
		if got := scan.Doubtful(); err != nil || got != want {
			t.Errorf("%+v: doubtful is %t, error %v", s, got, err)
		}
	}
}

func TestNamesFollowTheSearchPath(t *testing.T) {
	f := newFixture(t, racing+`CREATE TABLE live."A ""b" (id int); CREATE TABLE stage."A ""b" (id int);
		CREATE FUNCTION public.hidden() RETURNS TABLE (id int) LANGUAGE plpgsql AS 'BEGIN RETURN QUERY TABLE t; END'`)
	for s, want := range map[source.Relation]bool{
		query("SELECT * FROM T"):                                  true,
		query(`TABLE "A ""b"`):                                    true,
		query("SELECT * FROM hidden()"):                           true,
		{Schema: "late", Table: "t", Where: "id IN (TABLE v)"}:    true,
		query("SELECT t.id, 't' FROM live . /* t */ t -- t"):      false,
		{Schema: "live", Table: "t", Where: "t.id > abs(-1) - 5"}: false,
	} {
		var names []string
		for _, path := range []string{"live,public", "stage,public"} {
			f.pool(1, "search_path="+path)
			scan, err := f.open(t.Context(), s)
			f.must(err)
			scan.Close()
			names = append(names, scan.Names)
		}
		if got := names[0] != names[1]; got != want {
			t.Errorf("%+v: the names are %q", s, names)
		}
	}
}
