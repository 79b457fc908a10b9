package warehouse_test

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/retry"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/wait"
	"github.com/fulldelta/fulldelta/internal/warehouse"
	"github.com/fulldelta/fulldelta/schemas"
)

// lock runs a statement in a transaction of another client, which lasts until free is called.
func (db database) lock(t *testing.T, statement string) (free func()) {
	pool, err := sql.Open(db.pick("pgx", "hdb"), db.url)
	must(t, err)
	t.Cleanup(func() { _ = pool.Close() })
	tx, err := pool.BeginTx(t.Context(), nil)
	must(t, err)
	_, err = tx.ExecContext(t.Context(), statement)
	must(t, err)
	return func() { must(t, tx.Rollback()) }
}

func TestAWaitForALockEnds(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		f := db.feed(t, mirror("m"), pair...)
		f.options.LockWait, f.options.Retry = 200*time.Millisecond, retry.Policy{For: time.Hour}
		f.edit(mirror("m"))
		f.send(">1|a")
		f.table = tableOf(t, "id:int", "v:string", "new:string")
		d := &sink.Delivery{After: afterRun(1), Runs: []sink.Run{f.run("1|a|NULL>1|b|x")}}
		// The first lock holds up the new column, and the others what comes after it.
		for _, statement := range []string{`UPDATE "m" SET "v" = 'x'`, `UPDATE "fulldelta_position" SET "run" = "run"`, `UPDATE "m" SET "v" = 'x'`,
			`LOCK TABLE "m" IN ` + db.pick("ACCESS ", "") + `EXCLUSIVE MODE`} {
			free := db.lock(t, statement)
			err := f.Deliver(t.Context(), d)
			wantError(t, err, warehouse.ErrLocked, `"m": `, "gave up after 200ms of waiting for a lock", "lock_wait")
			if fault.Kind(err) != nil || errors.Is(err, fault.ErrTransient) {
				t.Errorf("%v is not a plain failure", err)
			}
			free()
		}

		f.options.LockWait = time.Minute
		f.edit(mirror("m"))
		free := db.lock(t, `UPDATE "m" SET "v" = 'x'`)
		var waits atomic.Int32
		ctx := wait.Watch(t.Context(), func(what string) func() {
			if strings.Contains(what, `a lock on "m", held by `) && waits.Add(1) == 1 {
				free()
			}
			return func() {}
		})
		must(t, f.Deliver(ctx, d))
		db.want(t, `SELECT * FROM "m"`, "1|b|x")
	})
}

func TestPostgresAComparisonAndARunDoNotWaitForEachOther(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	f := db.feed(t, mirror("m"), pair...)
	f.options.LockWait = 5 * time.Second
	f.edit(mirror("m"))
	f.send(">1|a")
	r := f.snapshot("1|a")
	open := r.Snapshot.Changes
	r.Snapshot.Changes = func(ctx context.Context) (schemas.Stream[schemas.Change], error) {
		f.send("1|a>1|b")
		return open(ctx)
	}
	d, err := f.compare(r)
	if err != nil || d.Total() > 0 {
		t.Fatal(brief(d), err)
	}

	const writers = `SELECT xmin FROM m UNION ALL SELECT xmin FROM fulldelta_position`
	before := db.rows(t, writers)
	f.mends(f.snapshot("1|b"), "had 1, +0[] ~0[] -0[], 0 stray")
	db.want(t, writers, before...)
}

func TestPostgresCancelledWrites(t *testing.T) {
	t.Parallel()
	db := newPostgres(t)
	m, c := db.feed(t, mirror("m"), pair...), db.feed(t, changelog("c"), pair...)
	m.send(">1|a", ">2|b")
	c.send(">1|a")
	db.exec(t, `CREATE FUNCTION cancel() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN CASE WHEN NEW.v <> 'no' THEN NEW END; END $$`,
		`CREATE TRIGGER cancel BEFORE INSERT OR UPDATE ON m FOR EACH ROW EXECUTE FUNCTION cancel()`,
		`CREATE TRIGGER cancel BEFORE INSERT ON c FOR EACH ROW EXECUTE FUNCTION cancel()`,
		`CREATE RULE stay AS ON DELETE TO m DO INSTEAD NOTHING`)
	for _, change := range []string{">3|no", "1|a>1|no", "2|b>"} {
		wantError(t, m.deliver(sink.Mode{}, m.run(change)), fault.ErrConfig, "cancelled 1 of 1 writes")
	}
	wantError(t, c.deliver(sink.Mode{}, c.run(">2|yes", ">3|no")), fault.ErrConfig, "cancelled 1 of 2 writes")
	m.send(">3|yes", "1|a>1|yes")
	db.want(t, `SELECT * FROM m`, "1|yes", "2|b", "3|yes")
}
