package hana_test

import (
	"testing"

	"github.com/fulldelta/fulldelta/internal/dev/hanatest"
	"github.com/fulldelta/fulldelta/internal/source"
)

func TestWhichReadsAreDoubtful(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hanatest.URL(t), "CREATE COLUMN TABLE T (ID INT)", "CREATE VIEW V AS SELECT * FROM T")
	for _, c := range []struct {
		source    source.Relation
		meanwhile []string
		want      bool
	}{
		{table("T"), nil, false},
		{table("T"), []string{"INSERT INTO T VALUES (1)"}, true}, // as a row that a TRUNCATE hid from the view
		{table("V"), nil, true},
		{query("SELECT * FROM T"), nil, true},
	} {
		scan, err := f.open(t.Context(), c.source)
		f.must(err)
		hanatest.Exec(t, f.url, c.meanwhile...)
		_, err = f.drain(scan)
		if got := scan.Doubtful(); err != nil || got != c.want {
			t.Errorf("%+v: doubtful is %t, error %v", c, got, err)
		}
	}
}

func TestWhichSQLDependsOnTheCurrentSchema(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hanatest.URL(t), "CREATE COLUMN TABLE T (ID INT)")
	scan, err := f.open(t.Context(), table("T"))
	f.must(err)
	scan.Close()
	full := `"` + scan.Origin.Schema + `".T`
	for s, want := range map[source.Relation]bool{
		{Table: "T", Where: "ID IN (1, 2) -- FROM T"}:                                     false,
		query("SELECT A.ID, 'FROM T' AS X FROM (SELECT ID, 1 AS Y FROM " + full + ") A"):  false,
		query("SELECT ID FROM " + full + " ORDER BY ID, ID"):                              false,
		{Table: "T", Where: `ID IN (select ID from "T")`}:                                 true,
		query("SELECT A.ID FROM " + full + " A, T B"):                                     true,
		query("SELECT A.ID FROM (T A JOIN " + full + " B ON A.ID = B.ID) WHERE A.ID > 0"): true,
	} {
		scan, err := f.open(t.Context(), s)
		f.must(err)
		scan.Close()
		if got := scan.Names != ""; got != want {
			t.Errorf("%+v: the names are %q", s, scan.Names)
		}
	}
}
