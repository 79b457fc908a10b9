package postgres

import (
	"context"
	"fmt"
	"strings"
)

// minBlocks is the least that is worth a connection: 8 MiB of the usual blocks.
const minBlocks = 1024

// share returns further connections that have conn's view and locks: as
// many as the table's size is worth and the pool has free.
func (s reader) share(ctx context.Context, conn *Conn, rel *relation) ([]*Conn, error) {
	streams := min(int64(s.Parallel), rel.Blocks/minBlocks)
	if streams < 2 || majorVersion(conn) < 14 { // older servers scan the whole table for each range
		return nil, nil
	}
	var viewID string
	if err := conn.QueryRow(ctx, "SELECT quote_literal(pg_export_snapshot())").Scan(&viewID); err != nil {
		return nil, err
	}
	var others []*Conn
	for range streams - 1 {
		other, ok := s.db.TryAcquire(ctx)
		if !ok {
			break
		}
		if err := s.join(ctx, other, viewID, rel); err != nil {
			other.Release()
			break
		}
		others = append(others, other)
	}
	return others, nil
}

// join gives up on a lock quickly. It could be queued behind a TRUNCATE that
// waits for our first connection, a deadlock that the server cannot see.
func (s reader) join(ctx context.Context, conn *Conn, viewID string, rel *relation) error {
	if err := begin(ctx, conn, "SET LOCAL lock_timeout = '100ms'; SET TRANSACTION SNAPSHOT "+viewID); err != nil {
		return err
	}
	if err := explain(ctx, conn, rel.selectSQL(nil, "")); err != nil {
		return err
	}
	return conn.PgConn().Exec(ctx, LockTimeoutSQL(s.LockWait)).Close()
}

// blockRange returns the condition for the i'th of n parts of a table. The outer
// ends are open, so no row depends on the count of blocks being right.
func blockRange(blocks int64, i, n int) string {
	var bounds []string
	if i > 0 {
		bounds = append(bounds, fmt.Sprintf("ctid >= '(%d,0)'", blocks*int64(i)/int64(n)))
	}
	if i < n-1 {
		bounds = append(bounds, fmt.Sprintf("ctid < '(%d,0)'", blocks*int64(i+1)/int64(n)))
	}
	return strings.Join(bounds, " AND ")
}
