package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
)

// moment is how far a server has come. A number is 0 if the server does not tell.
type moment struct {
	system       int64 // shared by a cluster's standbys and physical backups, and by nothing else
	transactions int64 // one more than the number of the newest that has ended
	standby      bool
	timeline     int64 // a standby's can be a few minutes old
	position     int64 // in the WAL
	recovered    int64 // where a primary's recovery or promotion ended, until its next clean start
}

// momentForm is stored with runs.
const momentForm = "pg1-%x-%x-%x-%x-%x-%t"

func (m moment) String() string {
	if m.system == 0 {
		return ""
	}
	return fmt.Sprintf(momentForm, uint64(m.system), m.transactions, m.timeline, m.position, m.recovered, m.standby)
}

func parseMoment(text string) (m moment) {
	var system uint64
	if _, err := fmt.Sscanf(text, momentForm, &system, &m.transactions, &m.timeline, &m.position, &m.recovered, &m.standby); err != nil {
		return moment{}
	}
	m.system = int64(system)
	return m
}

const (
	// shortMomentSQL is for a server that has no WAL to speak of.
	shortMomentSQL = `SELECT system_identifier, txid_snapshot_xmax(txid_current_snapshot()), pg_is_in_recovery()::int FROM pg_control_system()`

	// momentSQL takes the flushed position unless commits do not wait for it: what lies beyond may be
	// lost in a crash, and no row with it. A primary counts the header of a page that it has yet to
	// write, and a standby does not, so a position within 40 bytes of a page's start is that start.
	momentSQL = `SELECT short.*,
		CASE WHEN standby THEN greatest((pg_control_checkpoint()).timeline_id, (pg_control_recovery()).min_recovery_end_timeline,
				(SELECT received_tli FROM pg_stat_wal_receiver))
			ELSE ('x' || left(pg_walfile_name(pg_current_wal_lsn()), 8))::bit(32)::int END,
		CASE WHEN at % page <= 40 THEN at - at % page ELSE at END,
		CASE WHEN NOT standby THEN pg_last_wal_replay_lsn() - '0/0' END
	FROM (` + shortMomentSQL + `) AS short, pg_is_in_recovery() AS standby, int8(current_setting('wal_block_size')::int) AS page,
		int8(CASE WHEN standby THEN pg_last_wal_replay_lsn()
			WHEN current_setting('synchronous_commit') = 'off' THEN pg_current_wal_insert_lsn()
			ELSE pg_current_wal_flush_lsn() END - '0/0') AS at`
)

// askMoment needs no right that PostgreSQL withholds, but does without any that was revoked.
func askMoment(ctx context.Context, conn *Conn) (moment, error) {
	row, err := askIfAble(ctx, conn, momentSQL)
	if row == nil && err == nil {
		row, err = askIfAble(ctx, conn, shortMomentSQL)
	}
	var n [6]int64
	for i, text := range row {
		n[i], _ = strconv.ParseInt(string(text), 10, 64) // NULL is 0
	}
	return moment{system: n[0], transactions: n[1], standby: n[2] == 1, timeline: n[3], position: n[4], recovered: n[5]}, err
}

// askIfAble returns a query's row or, if the server refuses the query, nil. The transaction goes on.
func askIfAble(ctx context.Context, conn *Conn, sql string) ([][]byte, error) {
	results, err := conn.PgConn().Exec(ctx, "SAVEPOINT ask;"+sql+";RELEASE ask").ReadAll()
	if _, refused := errors.AsType[*pgconn.PgError](err); refused && !errors.Is(Classify(err), fault.ErrTransient) {
		return nil, conn.PgConn().Exec(ctx, "ROLLBACK TO ask;RELEASE ask").Close()
	} else if err != nil || len(results[1].Rows) == 0 {
		return nil, err
	}
	return results[1].Rows[0], nil
}

// compare returns the scan's Moment and Behind. The view holds all that the server had
// before it, and no more than the server had after it: so the first is judged, and the
// second is kept. That is judged too, since a pooler may have changed servers in between.
func (v *view) compare(ctx context.Context, conn *Conn, since string) (string, *source.Lag, error) {
	last, now := parseMoment(since), v.after
	if last.system == 0 || last.system != now.system { // nothing relates the positions of two clusters
		return now.String(), nil, nil
	}
	lag := cmp.Or(now.behind(last), v.before.behind(last))
	if lag == nil && now.timeline > last.timeline && last.timeline > 0 {
		var err error
		lag, err = forkedEarly(ctx, conn, now.timeline, last)
		if err != nil {
			return "", nil, err
		}
	}
	if lag == nil {
		now.timeline = max(now.timeline, last.timeline)
	}
	return now.String(), lag, nil
}

// behind returns nil unless the server at m is known to lack something that it had at last.
func (m moment) behind(last moment) *source.Lag {
	short := m.transactions < last.transactions || m.position > 0 && m.position < last.position
	// The WAL that a promoted or restored server has written since says nothing of what it started from.
	recoveredSince := m.timeline > last.timeline || !last.standby && m.recovered != last.recovered
	switch {
	case m.system != last.system:
		return nil
	case m.standby && short:
		return &source.Lag{Standby: true, Cause: "is a standby that has yet to replay what that read saw, so let it catch up or connect to the primary"}
	case m.standby:
		return nil
	case m.recovered > 0 && m.recovered < last.position && recoveredSince:
		return forkedAt(m.recovered, last)
	case m.timeline > 0 && m.timeline < last.timeline:
		return &source.Lag{Cause: fmt.Sprintf("is on timeline %d, and that read on %d, as is a former primary or an old backup", m.timeline, last.timeline)}
	case short:
		return &source.Lag{Cause: "lacks transactions that had ended by then, as does a restored backup or a standby that was promoted too early"}
	}
	return nil
}

func forkedAt(position int64, last moment) *source.Lag {
	text := func(p int64) string { return fmt.Sprintf("%X/%X", p>>32, uint32(p)) }
	return &source.Lag{Cause: fmt.Sprintf("was promoted or restored at WAL position %s, and that read saw up to %s", text(position), text(last.position))}
}

// forkedEarly looks up where a timeline left the last read's, if the user may read the server's files.
func forkedEarly(ctx context.Context, conn *Conn, timeline int64, last moment) (*source.Lag, error) {
	row, err := askIfAble(ctx, conn, fmt.Sprintf("SELECT pg_read_file('pg_wal/%08X.history')", timeline))
	if row == nil {
		return nil, err
	}
	for line := range strings.Lines(string(row[0])) {
		var parent, high, low int64
		if _, err := fmt.Sscanf(line, "%d %X/%X", &parent, &high, &low); err != nil || parent != last.timeline {
			continue
		} else if left := high<<32 | low; left < last.position {
			return forkedAt(left, last), nil
		}
		return nil, nil
	}
	return &source.Lag{Cause: fmt.Sprintf("is on timeline %d, which does not descend from that read's, %d", timeline, last.timeline)}, nil
}
