//go:build unix

package soak

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
)

const readerName = "soak reader"

// tally stands for a table's content. No version comes twice, so part of a run gives another tally than any whole one.
type tally struct{ rows, versions int64 }

// glimpse is what a reader saw of a target at one moment.
type glimpse struct {
	table, mode string
	tally
}

var tallies = map[string]string{
	"mirror":  `SELECT count(*), coalesce(sum(version), 0) FROM %s`,
	"log":     `SELECT count(*), coalesce(sum(version), 0) FROM %s`,
	"history": `SELECT count(*), coalesce(sum(version) FILTER (WHERE valid_to IS NULL), 0) FROM %s`,
}

// look returns a glimpse of each target that exists yet.
func look(ctx context.Context, conn *pgx.Conn) (glimpses []glimpse, _ error) {
	const undefinedTable = "42P01"
	for _, route := range routes {
		for mode, query := range tallies {
			g := glimpse{table: route + "_" + mode, mode: mode}
			err := conn.QueryRow(ctx, fmt.Sprintf(query, g.table)).Scan(&g.rows, &g.versions)
			if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == undefinedTable {
				continue
			} else if err != nil {
				return nil, err
			}
			glimpses = append(glimpses, g)
		}
	}
	return glimpses, nil
}

// keepReading returns all the different things that it saw until stop was closed.
func keepReading(ctx context.Context, url string, stop <-chan struct{}) ([]glimpse, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["application_name"] = readerName
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	seen := map[glimpse]bool{}
	for {
		glimpses, err := look(ctx, conn)
		if err != nil {
			return nil, err
		}
		for _, g := range glimpses {
			seen[g] = true
		}
		select {
		case <-stop:
			return slices.Collect(maps.Keys(seen)), nil
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (w *warehouse) connect() *pgx.Conn {
	conn, err := pgx.Connect(w.t.Context(), w.store)
	must(w.t, err)
	return conn
}

// caughtUp reports whether load's three targets hold what run's do.
func (w *warehouse) caughtUp() bool {
	conn := w.connect()
	defer conn.Close(w.t.Context())
	glimpses, err := look(w.t.Context(), conn)
	must(w.t, err)
	distinct := map[glimpse]bool{}
	for _, g := range glimpses {
		distinct[glimpse{mode: g.mode, tally: g.tally}] = true
	}
	return len(glimpses) == len(routes)*len(tallies) && len(distinct) == len(tallies)
}

// ledger is what the targets must hold, worked out from the topic alone. Times are in milliseconds.
type ledger struct {
	log, closed []string
	open        map[string]string         // each key's current version
	whole       map[string]map[tally]bool // by mode, the tallies between runs
	runs        int
}

func newLedger(events []testenv.Event) *ledger {
	l := &ledger{open: map[string]string{}, whole: map[string]map[tally]bool{"mirror": {{}: true}, "log": {{}: true}, "history": {{}: true}}}
	events = slices.DeleteFunc(events, func(e testenv.Event) bool { return e.Tombstone })
	slices.SortStableFunc(events, func(a, b testenv.Event) int { return cmp.Compare(a.Run, b.Run) })
	var live, logged int64
	for i, e := range events {
		image := e.After
		if e.Before != nil {
			live -= e.Before["version"].(int64)
			l.closed = append(l.closed, fmt.Sprint(l.open[e.KeyText], " ", e.Time))
			delete(l.open, e.KeyText)
		}
		if e.After != nil {
			live += e.After["version"].(int64)
			l.open[e.KeyText] = fmt.Sprint(rowText(e.After), " ", e.Time)
		} else {
			image = e.Before
		}
		logged += image["version"].(int64)
		l.log = append(l.log, fmt.Sprint(rowText(image), " ", map[string]string{"c": "I", "u": "U", "d": "D"}[e.Op], " ", e.Time))
		if i == len(events)-1 || events[i+1].Run != e.Run {
			l.runs++
			l.whole["mirror"][tally{int64(len(l.open)), live}] = true
			l.whole["log"][tally{int64(len(l.log)), logged}] = true
			l.whole["history"][tally{int64(len(l.open) + len(l.closed)), live}] = true
		}
	}
	return l
}

// audit compares the targets with the source and the topic, and each glimpse with the states between runs.
func (w *warehouse) audit(glimpses []glimpse) {
	t, conn := w.t, w.connect()
	defer conn.Close(t.Context())
	source, err := readSource(t.Context(), w.source, "t")
	must(t, err)
	l := newLedger(testenv.Consume(t, w.brokers, "", w.topic))
	holds := func(table, more string, want []string) {
		rows, _ := conn.Query(t.Context(), `SELECT concat_ws(' ', id, version, note`+more+`) FROM `+table) // CollectRows returns the error
		got, err := pgx.CollectRows(rows, pgx.RowTo[string])
		must(t, err)
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Errorf("%s (-want +got)\n%.2000s", table, gocmp.Diff(want, got))
		}
	}
	millis := func(column string) string { return ", floor(extract(epoch FROM " + column + ") * 1000)" }
	for _, route := range routes {
		holds(route+"_mirror", "", slices.Collect(maps.Values(source)))
		holds(route+"_log", ", change_type"+millis("change_time"), l.log)
		holds(route+"_history", millis("valid_from")+millis("valid_to"), slices.AppendSeq(slices.Clone(l.closed), maps.Values(l.open)))
	}
	seen := map[string]int{}
	for _, g := range glimpses {
		seen[g.table]++
		if !l.whole[g.mode][g.tally] {
			t.Errorf("a reader saw part of a run in %s: %+v", g.table, g.tally)
		}
	}
	t.Logf("%d runs, %d changes; states that the reader saw: %v", l.runs, len(l.log), seen)
	if len(seen) < len(routes)*len(tallies) || l.runs < 3 {
		t.Error("too little happened to prove anything")
	}
}
