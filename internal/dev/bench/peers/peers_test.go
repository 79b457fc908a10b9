//go:build peers

package peers

import (
	"context"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
)

// The three counts differ, so that no two can be swapped unseen.
const tablesSQL = `
CREATE TABLE so_v1 AS SELECT * FROM gen(1, 60000);
CREATE TABLE so_v2 AS SELECT * FROM changed(60000) WHERE id > 2;
UPDATE so_v2 SET status = NULL WHERE id = 3;
ALTER TABLE so_v1 ALTER amount TYPE numeric(12,2);
ALTER TABLE so_v2 ALTER amount TYPE numeric(12,2);
CREATE TABLE su_v1 AS TABLE so_v1;
CREATE TABLE su_v2 AS TABLE so_v2;
ALTER TABLE so_v1 ADD PRIMARY KEY (id);
ALTER TABLE su_v1 ALTER id TYPE uuid USING md5(id::text)::uuid;
ALTER TABLE su_v2 ALTER id TYPE uuid USING md5(id::text)::uuid`

// TestPeersFindTheChanges installs the peers, so it runs only with -tags peers.
func TestPeersFindTheChanges(t *testing.T) {
	database, brokers := testenv.Postgres(t), testenv.Kafka(t)
	tools, err := Install(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Log(tools.Versions())
	files := t.TempDir()
	load := exec.CommandContext(t.Context(), "psql", database, "-v", "ON_ERROR_STOP=1", "-f", "../workload.sql", "-c", tablesSQL,
		"-c", `\copy so_v1 to '`+filepath.Join(files, "so_v1")+`' csv header`, "-c", `\copy so_v2 to '`+filepath.Join(files, "so_v2")+`' csv header`)
	if _, err := timed(load); err != nil {
		t.Fatal(err)
	}
	table := func(name string) Source { return Source{PostgresURL: database, Table: name} }
	csv := func(name string) Source { return Source{CSV: filepath.Join(files, name)} }
	first, changed := Counts{Inserts: 60000}, Counts{Inserts: 200, Updates: 201, Deletes: 202}

	for name, c := range map[string]struct {
		run           func(context.Context, string, Source) (Result, error)
		before, after Source
	}{
		"DuckDB bigint": {tools.DuckDB, table("so_v1"), table("so_v2")},
		"DuckDB uuid":   {tools.DuckDB, table("su_v1"), table("su_v2")},
		"DuckDB CSV":    {tools.DuckDB, csv("so_v1"), csv("so_v2")},
		"dbt bigint":    {tools.DBT, table("so_v1"), table("so_v2")},
		"dbt uuid":      {tools.DBT, table("su_v1"), table("su_v2")},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for i, src := range []Source{c.before, c.after, c.after} {
				got, err := c.run(t.Context(), dir, src)
				if want := []Counts{first, changed, {}}[i]; err != nil || got.Counts != want || got.Stored == 0 {
					t.Fatalf("run %d: got %+v, %v; want %+v and a snapshot", i+1, got, err, want)
				}
				t.Logf("%+v", got)
			}
		})
	}
	t.Run("Debezium", func(t *testing.T) {
		got, err := tools.Debezium(t.Context(), t.TempDir(), table("so_v1"), brokers)
		if err != nil || got.Counts != first {
			t.Fatalf("got %+v, %v; want %+v", got, err, first)
		}
		t.Logf("%+v", got)
	})
}
