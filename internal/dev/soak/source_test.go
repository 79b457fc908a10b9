//go:build unix

package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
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

// The second table refers to the first, and is written by the same transactions.
const addSecondTable = `CREATE TABLE u (id bigint PRIMARY KEY REFERENCES t ON DELETE CASCADE, version bigint NOT NULL, note text NOT NULL);
	INSERT INTO u SELECT id, nextval('versions'), md5(note) FROM t WHERE id % 2 = 0;
	CREATE FUNCTION follow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		INSERT INTO u VALUES (NEW.id, nextval('versions'), md5(NEW.note)) ON CONFLICT (id) DO UPDATE SET version = excluded.version;
		RETURN NULL;
	END $$;
	CREATE TRIGGER follow AFTER INSERT OR UPDATE ON t FOR EACH ROW WHEN (NEW.id % 2 = 0) EXECUTE FUNCTION follow()`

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

func readSource(ctx context.Context, url, table string) (map[string]string, error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	result, _ := conn.Query(ctx, `SELECT * FROM `+table) // CollectRows returns the error
	rows, err := pgx.CollectRows(result, pgx.RowToMap)
	byKey := map[string]string{}
	for _, row := range rows {
		byKey[fmt.Sprint(row["id"])] = rowText(row)
	}
	return byKey, err
}

// changeAndHold updates most rows, and then keeps the churn waiting until release. Readers go on.
func changeAndHold(t *testing.T, url string) (release func()) {
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	_, err = conn.Exec(t.Context(), `BEGIN; LOCK t IN SHARE MODE; UPDATE t SET version = nextval('versions') WHERE id % 5 > 0; COMMIT;
		BEGIN; LOCK t IN SHARE MODE`)
	must(t, err)
	return func() { must(t, conn.Close(t.Context())) }
}
