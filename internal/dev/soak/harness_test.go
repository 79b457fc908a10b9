//go:build unix

package soak

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/fulldelta/fulldelta/internal/dev/servers"
	"github.com/fulldelta/fulldelta/internal/dev/testenv"
)

const (
	partitions = 3
	keepRuns   = 8
	batchBytes = "2048" // a few records, so that a delivery is many batches
)

// reading is one of the configs, which differ only in how much a run reads, and of which tables.
type reading struct {
	config, setting string
	grouped         bool // if not, only t is read
}

const (
	readAll     = "read: all"
	readWindow  = "window: {column: posted, last: 90d}"
	readChanged = "read: changed"

	killsPerReading = 20 // the readings take turns
	killsPerDamage  = 35
)

var (
	lastReading = reading{"group-changed.yaml", readChanged, true}
	readings    = []reading{
		{"group.yaml", readAll, true}, {"group-window.yaml", readWindow, true}, {"window.yaml", readWindow, false},
		{"changed.yaml", readChanged, false}, lastReading, {"producer.yaml", readAll, false},
	}
)

// plan is what a soak runs on, and the least that it must do.
type plan struct {
	binary  string
	brokers []string
	cluster *servers.Kafka // if there are restarts

	seed  uint64
	least score
	limit time.Duration
}

// table is one of the source's two, and what the soak has done to it.
type table struct {
	*watcher
	name      string
	blows     []blow
	baselines []map[string]string
}

type soak struct {
	plan
	t                   *testing.T
	dir, name, database string
	client              *kgo.Client
	tables              []*table

	reading      reading // of the writers that start now
	counted      score   // all that needs no evidence from elsewhere
	restarted    atomic.Int64
	brokerKilled atomic.Pointer[time.Time]
	stragglers   []writer
	exits        map[int]int // of the writers that ended by themselves
	failures     []string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSoak(t *testing.T, p plan) *soak {
	s := &soak{plan: p, t: t, dir: t.TempDir(), name: testenv.Name(t), database: testenv.Postgres(t),
		client: connect(t, p.brokers), reading: readings[0], exits: map[int]int{}}
	for _, statements := range []string{createTable, addSecondTable, addDateAndJournal} {
		testenv.Exec(t, s.database, statements)
	}
	for _, name := range []string{"t", "u"} {
		topic := s.name + "." + name
		_, err := kadm.NewClient(s.client).CreateTopic(t.Context(), partitions, -1, map[string]*string{"max.message.bytes": new(batchBytes)}, topic)
		must(t, err)
		s.tables = append(s.tables, &table{name: name, watcher: watch(t, p.brokers, topic)})
	}
	for _, r := range readings {
		s.writeConfig(r)
	}
	return s
}

func (s *soak) writeConfig(r reading) {
	config := fmt.Appendf(nil, `name: %s
state: state
temp_dir: .
keep_runs: %d
keep_snapshots: 2
retry_for: 40s
connections: {db: %q}
kafka: {brokers: %q}
files: files
tables:
  t: {source: {connection: db, table: t}, max_delete_percent: 100, %s}
`, s.name, keepRuns, s.database, strings.Join(s.brokers, ","), r.setting)
	if r.grouped {
		second, parallel := readChanged, 2
		if r.setting == readAll {
			second, parallel = readAll, 1
		}
		config = fmt.Appendf(config, `  u: {source: {connection: db, table: u}, max_delete_percent: 100, %s}
groups: {both: [t, u]}
parallel: %d
`, second, parallel)
	}
	must(s.t, os.WriteFile(filepath.Join(s.dir, r.config), config, 0o600))
}

// inUse returns the tables of the current reading.
func (s *soak) inUse() []*table {
	if s.reading.grouped {
		return s.tables
	}
	return s.tables[:1]
}

func (s *soak) topics() (names []string) {
	for _, of := range s.tables {
		names = append(names, of.topic, of.topic+".runs")
	}
	return names
}

func (s *soak) statePath(parts ...string) string {
	return filepath.Join(s.dir, "state", s.name, filepath.Join(parts...))
}

// run does the plan, lets one clean run catch up, and returns all that was published of each table.
func (s *soak) run() (first, second *history) {
	t, start := s.t, time.Now()
	s.succeed("run")
	s.disturb()
	s.reading = lastReading // which must leave nothing out
	s.succeed("run")
	s.succeed("verify", "--topic")
	first, err := s.collect(t.Context(), s.tables[0])
	must(t, err)
	second, err = s.collect(t.Context(), s.tables[1])
	must(t, err)

	t.Logf("seed %d, %s:%s", s.seed, time.Since(start).Round(time.Second), s.score().beside(s.least))
	t.Logf("exit codes of the writers that were not killed: %v", s.exits)
	t.Log(first)
	t.Log(second)
	if !s.score().reaches(s.least) {
		t.Errorf("the plan was not met within %s", s.limit)
	}
	return first, second
}

func (s *soak) score() score {
	all := s.counted
	for _, of := range s.tables {
		of.count(&all, of.blows)
	}
	all[restarts], all[abortedCommits] = int(s.restarted.Load()), s.abortedCommits()
	return all
}

// abortedCommits counts the group's empty records. Each stands for entries whose writer was killed or overtaken.
func (s *soak) abortedCommits() (n int) {
	records, err := os.ReadDir(s.statePath(".groups"))
	must(s.t, err)
	for _, record := range records {
		if info, err := record.Info(); err == nil && info.Size() == 0 && !strings.Contains(record.Name(), ".tmp-") {
			n++
		}
	}
	return n
}

// disturb gives each round a generator of its own, so that timing in one does not shift the choices of the next.
func (s *soak) disturb() {
	random := func(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(s.seed, stream)) }
	background, ctx := errgroup.WithContext(s.t.Context())
	stop, due := make(chan struct{}), make(chan struct{}, s.least[restarts])
	halt := sync.OnceFunc(func() { close(stop) })
	defer halt()
	background.Go(func() error { return churn(ctx, s.database, random(0), stop) })
	background.Go(func() error { return s.restartBrokers(ctx, random(1), due, stop) })
	start, reported, asked, damaged := time.Now(), time.Now(), 0, 0
	done := func() bool { return s.counted[kills] >= s.least[kills] && s.score().reaches(s.least) }
	for round := uint64(2); !done() && ctx.Err() == nil && time.Since(start) < s.limit; round++ {
		killed := s.counted[kills]
		s.reading = readings[killed/killsPerReading%len(readings)]
		if s.isDue(restarts, asked) {
			due <- struct{}{}
			asked++
		}
		switch {
		case s.isDue(pauses, s.counted[pauses]):
			s.pauseRound(random(round))
		case damaged < killed/killsPerDamage && !s.leaderless(): // its baseline would only wait
			s.repairRound(random(round))
			damaged++
		default:
			s.killRound(random(round), s.anyCommand)
		}
		if time.Since(reported) > time.Minute {
			reported = time.Now()
			s.t.Logf("so far: %d kills, %d pauses, %d broker restarts, run %d", killed, s.counted[pauses], s.restarted.Load(), s.tables[0].now().position)
		}
	}
	s.finishStragglers()
	halt()
	must(s.t, background.Wait())
}

// isDue spreads the plan's pauses or restarts evenly over its kills.
func (s *soak) isDue(m measure, had int) bool {
	return had < s.least[m] && had*s.least[kills] < s.counted[kills]*s.least[m]
}
