package postgres_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fulldelta/fulldelta/internal/db/postgres"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/wait"
)

func TestLockWatchNamesTheHolder(t *testing.T) {
	f := newFixture(t, orders+"GRANT ALL ON orders TO pg_signal_backend")
	f.pool(1, "role=pg_signal_backend") // which sees no other session's details
	const limit = 900 * time.Millisecond
	for _, hold := range []string{"LOCK orders", "UPDATE orders SET note = ''"} {
		f.exec("BEGIN;" + hold)
		want := fmt.Sprintf(`a lock on "orders", held by process %d`, f.conn.PgConn().PID())
		var told []string
		ctx := wait.Watch(t.Context(), func(what string) func() {
			told = append(told, what)
			return func() { told = append(told, "over") }
		})
		conn, err := f.db.Acquire(ctx)
		f.must(err)
		watch := conn.WatchLocks(ctx, limit)
		err = conn.PgConn().Exec(ctx, "BEGIN;"+postgres.LockTimeoutSQL(limit)+"DELETE FROM orders").Close()
		watch.Stop()
		conn.Release()
		f.exec("ROLLBACK")
		err = watch.Explain(err)
		if !errors.Is(err, fault.ErrTransient) || !strings.Contains(err.Error(), want) || strings.Join(told, "|") != want+"|over" {
			t.Errorf("%s: got %v, and was told %q", hold, err, told)
		}
	}
}
