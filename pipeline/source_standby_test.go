package pipeline_test

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/fulldelta/fulldelta/internal/dev/servers"
	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/pipeline"
)

// cluster is a site with servers of its own, which it reads as a user with no right but SELECT.
type cluster struct {
	*site
	primary *servers.Postgres
}

const clusterSQL = "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE USER plain PASSWORD 'plain'; GRANT SELECT ON t TO plain"

func newCluster(t *testing.T) *cluster {
	testenv.RequireServers(t)
	c := &cluster{site: csvSite(t)}
	c.table, c.top = "source: {connection: db, table: t}", "retry_for: 100ms"
	c.primary = c.start(servers.StartPostgres)
	c.on(c.primary, clusterSQL)
	c.connect(c.primary)
	c.run("c 1")
	return c
}

func (c *cluster) start(start func(context.Context) (*servers.Postgres, error)) *servers.Postgres {
	p, err := start(c.t.Context())
	must(c.t, err)
	c.t.Cleanup(func() { _ = p.Stop() })
	return p
}

// on flushes the WAL, which is when a standby gets it.
func (c *cluster) on(p *servers.Postgres, sql string) {
	c.t.Helper()
	testenv.Exec(c.t, p.URL, "SET synchronous_commit = on;"+sql)
}

func (c *cluster) connect(hosts ...*servers.Postgres) {
	var list []string
	for _, p := range hosts {
		u, err := url.Parse(p.URL)
		must(c.t, err)
		list = append(list, u.Host)
	}
	c.database = "postgres://plain:plain@" + strings.Join(list, ",") + "/postgres?sslmode=disable"
}

// outgrow makes more WAL and more transactions than any other server here has.
func (c *cluster) outgrow(p *servers.Postgres) {
	n := newNeighbour(c.t, p.URL)
	n.do("DO 'BEGIN FOR i IN 1..50 LOOP PERFORM txid_current(); COMMIT; END LOOP; END'")
	n.do(strings.Repeat("SELECT pg_logical_emit_message(true, '', ''), pg_switch_wal();", 3))
}

func (c *cluster) restart(p *servers.Postgres, stop func()) {
	stop()
	must(c.t, p.Start(c.t.Context()))
}

func TestFailoverToALaggingStandby(t *testing.T) {
	c := newCluster(t)
	standby := c.start(c.primary.StartStandby)
	admin := newNeighbour(t, standby.URL)
	admin.do("SELECT pg_wal_replay_pause()")
	admin.until("pg_get_wal_replay_pause_state() = 'paused'")
	c.connect(c.primary, standby)
	c.on(c.primary, "INSERT INTO t VALUES (2)")
	c.run("c 2")
	c.primary.Shutdown()
	c.refuses(pipeline.ExitRefused, "delete 1 of 2 rows", "is a standby that has yet to replay")
	c.loseState()
	c.recover()
	_, err := c.open().Plan(t.Context(), pipeline.PlanOptions{})
	fails(t, err, pipeline.ExitRefused, "behind the last run's read")

	c.top = "retry_for: 30s"
	c.sends(c.during(func() {
		admin.until("EXISTS (SELECT FROM pg_stat_activity WHERE usename = 'plain')")
		time.Sleep(200 * time.Millisecond)
		admin.do("SELECT pg_wal_replay_resume()")
	}))
	if strings.Contains(c.log.String(), "behind the last run's read, but") {
		t.Error("it did not wait for the standby")
	}

	var begin string
	must(t, testenv.Records(t.Context(), c.brokers, c.topic()+".runs", func(r *kgo.Record) error {
		if strings.Contains(string(r.Value), "witness") {
			begin = string(r.Value)
		}
		return nil
	}))
	if !regexp.MustCompile(`"witness":"at=pg1-\w+-\w+-1-\w{7,}-0-true"`).MatchString(begin) {
		t.Errorf("the standby's timeline and position are not in %s", begin)
	}

	// None of these loses a row.
	admin.do("SELECT pg_promote()")
	for i, then := range []func(){
		func() {},
		func() { c.restart(standby, standby.Crash) },
		func() { c.restart(standby, standby.Shutdown) },
	} {
		then()
		c.on(standby, fmt.Sprintf("UPDATE t SET id = %d WHERE id > 1", i+3))
		c.run(fmt.Sprint("d ", i+2), fmt.Sprint("t ", i+2), fmt.Sprint("c ", i+3))
	}

	must(t, c.primary.Start(t.Context()))
	c.outgrow(c.primary)
	c.refuses(pipeline.ExitRefused, "former primary")
}

func TestServerThatHasLostRows(t *testing.T) {
	c := newCluster(t)
	restored, promoted := c.start(c.primary.StartRestored), c.start(c.primary.StartStandby)
	c.on(promoted, "SELECT pg_promote()")
	c.on(c.primary, "INSERT INTO t VALUES (2)")
	c.run("c 2")
	for _, p := range []*servers.Postgres{restored, promoted} {
		c.connect(p)
		c.refuses(pipeline.ExitRefused, "behind the last run's read", "--max-deletes 1")
		c.outgrow(p)
		c.refuses(pipeline.ExitRefused, "was promoted or restored at")
	}
	c.table += ", deletes: false"
	c.on(promoted, "INSERT INTO t VALUES (3)")
	c.refuses(pipeline.ExitRefused, "insert 1 and update 0", "--max-deletes 0")
	c.table = strings.TrimSuffix(c.table, ", deletes: false")

	c.restart(promoted, promoted.Shutdown) // now only the timeline's history tells
	c.on(promoted, "GRANT EXECUTE ON FUNCTION pg_read_file(text) TO plain")
	c.refuses(pipeline.ExitRefused, "was promoted or restored at")
	c.runWith(oneDelete, "d 2", "t 2", "c 3")
	c.on(promoted, "DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (4)")
	c.run("d 3", "t 3", "c 4")

	// A new cluster, as after a dump and restore or pg_upgrade, has less WAL and an older timeline.
	fresh := c.start(servers.StartPostgres)
	c.on(fresh, clusterSQL)
	c.connect(fresh)
	c.run("d 4", "t 4")
	for i, function := range []string{"pg_walfile_name", "pg_control_system"} {
		c.on(fresh, fmt.Sprintf("REVOKE EXECUTE ON FUNCTION %s FROM PUBLIC; INSERT INTO t VALUES (%d)", function, i+5))
		c.run(fmt.Sprint("c ", i+5))
	}
}
