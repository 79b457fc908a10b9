package peers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// DBT runs dbt snapshot on a table. The snapshot stays in the source's database,
// in a schema dbt_* that dir names, and Stored is its size. Wall includes dbt's
// start. Nearly all the work is the server's, which CPU and PeakRSS leave out.
func (t *Tools) DBT(ctx context.Context, dir string, src Source) (Result, error) {
	conn, err := pgx.Connect(ctx, src.PostgresURL)
	if err != nil {
		return Result{}, err
	}
	defer conn.Close(ctx)
	project := filepath.Join(dir, "dbt")
	schema, err := dbtProject(project)
	if err != nil {
		return Result{}, err
	}
	var start time.Time
	if err := conn.QueryRow(ctx, "SELECT now()").Scan(&start); err != nil {
		return Result{}, err
	}
	server := conn.Config()
	cmd := python(ctx, t.dbt, project, "-c", "from dbt.cli.main import cli; cli()", "snapshot", "--no-version-check", "--profiles-dir", ".")
	cmd.Env = append(cmd.Env, "DO_NOT_TRACK=1", "PEER_HOST="+server.Host, "PEER_PORT="+strconv.Itoa(int(server.Port)),
		"PEER_USER="+server.User, "DBT_ENV_SECRET_PASSWORD="+server.Password, "PEER_DATABASE="+server.Database,
		"PEER_SCHEMA="+schema, "PEER_TABLE="+pgx.Identifier{"public", src.Table}.Sanitize(),
		"PGOPTIONS=-c work_mem=256MB") // as on a warehouse: with the default 4 MB, every join spills to disk
	result, err := timed(cmd)
	if err != nil {
		return Result{}, fmt.Errorf("dbt: %w", err)
	}
	snapshot := pgx.Identifier{schema, "orders"}.Sanitize()
	// Autovacuum would do this between two nights, and must not do it during another's turn.
	if _, err := conn.Exec(ctx, "VACUUM (ANALYZE) "+snapshot); err != nil {
		return Result{}, err
	}
	err = conn.QueryRow(ctx, fmt.Sprintf(dbtCountsSQL, snapshot), start, snapshot).
		Scan(&result.Inserts, &result.Updates, &result.Deletes, &result.Stored)
	return result, err
}

// An update closes one version of a key and opens another.
const dbtCountsSQL = `
SELECT count(*) FILTER (WHERE opened AND NOT closed), count(*) FILTER (WHERE opened AND closed),
	count(*) FILTER (WHERE closed AND NOT opened), pg_total_relation_size($2::text::regclass)
FROM (SELECT bool_or(dbt_valid_to IS NULL) AS opened, bool_or(dbt_valid_to IS NOT NULL) AS closed
	FROM %s WHERE coalesce(dbt_valid_to, dbt_valid_from) >= $1::timestamptz GROUP BY id) AS keys`

// dbtProject writes the project unless it is there, and returns its schema.
func dbtProject(dir string) (string, error) {
	record := filepath.Join(dir, "schema")
	if schema, err := os.ReadFile(record); !errors.Is(err, fs.ErrNotExist) {
		return string(schema), err
	}
	project, err := fs.Sub(setup, "setup/dbt")
	if err != nil {
		return "", err
	}
	if err := os.CopyFS(dir, project); err != nil {
		return "", err
	}
	schema := "dbt_" + strings.ToLower(rand.Text())
	return schema, os.WriteFile(record, []byte(schema), 0o644)
}
