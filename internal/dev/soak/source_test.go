//go:build unix

package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
)

// Keys are few, so that each is deleted and inserted again many times. No version comes twice.
const (
	keys        = 300
	createTable = `CREATE SEQUENCE versions;
		CREATE TABLE t (id bigint PRIMARY KEY, version bigint NOT NULL, note text NOT NULL);
		INSERT INTO t SELECT id, nextval('versions'), md5(id::text) FROM generate_series(0, 224) id`
	upsertRows = `INSERT INTO t SELECT id, nextval('versions'), md5(id::text) FROM unnest($1::bigint[]) id
		ON CONFLICT (id) DO UPDATE SET version = excluded.version`
)

// rowText is the form in which rows from the source, the topic and the files are compared.
func rowText(row map[string]any) string {
	if row == nil {
		return ""
	}
	return fmt.Sprintf("%v %v %v", row["id"], row["version"], row["note"])
}

// churn keeps changing the table until stop is closed.
func churn(ctx context.Context, url string, random *rand.Rand, stop <-chan struct{}) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for {
		ids := random.Perm(keys)
		if _, err := conn.Exec(ctx, upsertRows, ids[:15]); err != nil {
			return err
		}
		if _, err := conn.Exec(ctx, `DELETE FROM t WHERE id = ANY($1::bigint[])`, ids[15:20]); err != nil {
			return err
		}
		select {
		case <-stop:
			return nil
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func readSource(ctx context.Context, url string) (map[string]string, error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	result, _ := conn.Query(ctx, `SELECT * FROM t`) // CollectRows returns the error
	rows, err := pgx.CollectRows(result, pgx.RowToMap)
	table := map[string]string{}
	for _, row := range rows {
		table[fmt.Sprint(row["id"])] = rowText(row)
	}
	return table, err
}
