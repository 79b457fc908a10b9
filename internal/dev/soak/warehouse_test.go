//go:build unix

package soak

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fulldelta/fulldelta/internal/dev/servers"
	"github.com/fulldelta/fulldelta/internal/dev/soak/victim"
	"github.com/fulldelta/fulldelta/internal/dev/testenv"
)

// warehouse is a feed with a target of each mode, once written by run and once by load.
type warehouse struct {
	t                                 *testing.T
	binary, dir, topic, source, store string
	brokers                           []string
}

var routes = []string{"direct", "loaded"}

func newWarehouse(t *testing.T, binary string, brokers []string) *warehouse {
	name := testenv.Name(t)
	w := &warehouse{t: t, binary: binary, dir: t.TempDir(), topic: name + ".t", source: testenv.Postgres(t), store: testenv.Postgres(t), brokers: brokers}
	testenv.Exec(t, w.source, createTable)
	must(t, os.WriteFile(filepath.Join(w.dir, "producer.yaml"), fmt.Appendf(nil, `name: %s
temp_dir: .
keep_runs: 10000
retry_for: 40s
connections: {db: %q, dwh: %q}
kafka: {brokers: %q, partitions: 3}
tables:
  t:
    source: {connection: db, table: t}
    max_delete_percent: 100
    targets:
      - {connection: dwh, table: direct_mirror, mode: mirror}
      - {connection: dwh, table: direct_log, mode: changelog}
      - {connection: dwh, table: direct_history, mode: history, open_end: null}
      - {connection: dwh, table: loaded_mirror, mode: mirror, via: kafka}
      - {connection: dwh, table: loaded_log, mode: changelog, via: kafka}
      - {connection: dwh, table: loaded_history, mode: history, open_end: null, via: kafka}
`, name, w.source, w.store, strings.Join(brokers, ",")), 0o600))
	return w
}

func (w *warehouse) start(args ...string) *victim.Process {
	return victim.Start(w.t, w.dir, w.binary, args...)
}

func succeeded(p *victim.Process) error {
	if !p.Wait(hangLimit) {
		p.Kill()
	}
	if code, output := p.Result(); code != 0 {
		return fmt.Errorf("producer %s: exit %d: %s", strings.Join(p.Args(), " "), code, output)
	}
	return nil
}

// killOften kills a command at random moments until n kills have hit a live process. The span that
// the moments are drawn from follows the command's own duration, so that some tries get through.
func (w *warehouse) killOften(command string, n int, random *rand.Rand) error {
	span, finished := 200*time.Millisecond, 0
	for killed := 0; killed < n; {
		p := w.start(command)
		p.Wait(time.Duration(random.Int64N(int64(span))))
		if p.Kill() {
			killed++
			span += span / 40
			continue
		}
		if err := succeeded(p); err != nil {
			return err
		}
		finished++
		span -= span / 6
	}
	w.t.Logf("%s: %d kills, and %d tries that ended first", command, n, finished)
	return nil
}

// busily calls do while the source changes and a reader looks at the targets.
func (w *warehouse) busily(seed uint64, do func()) []glimpse {
	background, ctx := errgroup.WithContext(w.t.Context())
	stop := make(chan struct{})
	halt := sync.OnceFunc(func() { close(stop) })
	defer halt()
	var glimpses []glimpse
	background.Go(func() error { return churn(ctx, w.source, rand.New(rand.NewPCG(seed, 0)), stop) })
	background.Go(func() (err error) { glimpses, err = keepReading(ctx, w.store, stop); return err })
	do()
	halt()
	must(w.t, background.Wait())
	return glimpses
}

func TestFollowSurvivesCutConnections(t *testing.T) {
	testenv.RequireServers(t)
	w := newWarehouse(t, victim.Build(t), testenv.Kafka(t))
	w.follow(uint64(setting(t, "SEED", 1)), 4, w.cutConnections)
}

func TestFullSoakOfTargets(t *testing.T) {
	requireFullSoak(t, "takes 200 kills")
	seed := uint64(setting(t, "SEED", 1))
	w := newWarehouse(t, victim.Build(t), testenv.Kafka(t))
	must(t, succeeded(w.start("run")))
	glimpses := w.busily(seed, func() {
		var killers errgroup.Group
		killers.Go(func() error { return w.killOften("run", 100, rand.New(rand.NewPCG(seed, 1))) })
		killers.Go(func() error { return w.killOften("load", 100, rand.New(rand.NewPCG(seed, 2))) })
		must(t, killers.Wait())
	})
	must(t, succeeded(w.start("run")))
	must(t, succeeded(w.start("load")))
	w.audit(glimpses)
}

func TestFullSoakOfLoad(t *testing.T) {
	requireFullSoak(t, "restarts a broker")
	cluster, err := servers.StartKafka(t.Context(), servers.KafkaOptions{Nodes: 1})
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Stop()) })
	w := newWarehouse(t, victim.Build(t), cluster.Brokers)
	w.follow(1, 2, func() {
		must(t, cluster.Restart(t.Context(), 0))
		w.cutConnections()
	})
}

// cutConnections ends every session in the test's own warehouse database, but for the reader's.
func (w *warehouse) cutConnections() {
	testenv.Exec(w.t, w.store, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE datname = current_database() AND backend_type = 'client backend' AND pid <> pg_backend_pid() AND application_name <> '`+readerName+`'`)
}

// follow expects one "load --follow" to apply every run, though a mishap comes after each.
func (w *warehouse) follow(seed uint64, mishaps int, mishap func()) {
	must(w.t, succeeded(w.start("run")))
	follower := w.start("load", "--follow")
	catchUp := func() {
		for start := time.Now(); !w.caughtUp(); time.Sleep(20 * time.Millisecond) {
			if !follower.Alive() || time.Since(start) > hangLimit {
				follower.Kill()
				code, output := follower.Result()
				w.t.Fatalf("load --follow has not caught up: exit %d: %s", code, output)
			}
		}
	}
	glimpses := w.busily(seed, func() {
		for i := range mishaps {
			must(w.t, succeeded(w.start("run")))
			if i%2 == 0 { // otherwise it is likely to be at work
				catchUp()
			}
			mishap()
		}
	})
	must(w.t, succeeded(w.start("run")))
	catchUp()
	w.audit(glimpses)
}
