//go:build unix

package soak

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fulldelta/fulldelta/internal/dev/soak/victim"
	"github.com/fulldelta/fulldelta/internal/dev/testenv"
)

// fleet is workers that have a database, a bucket and a broker in common, and no disk.
type fleet struct {
	t                      *testing.T
	binary, name, database string
	config                 string
	tables                 int
	brokers                []string
	killed, busy           int
}

func TestShortWorkers(t *testing.T) { newFleet(t, 12).work(3, 2) }

func TestFullWorkers(t *testing.T) {
	if os.Getenv("FULLDELTA_SOAK") == "" {
		t.Skip("run `make workers`")
	}
	newFleet(t, 200).work(4, 5)
}

func newFleet(t *testing.T, tables int) *fleet {
	bucket := testenv.S3(t)
	f := &fleet{t: t, name: testenv.Name(t), database: testenv.Postgres(t), brokers: testenv.Kafka(t), tables: tables, binary: victim.Build(t)}
	f.config = fmt.Sprintf("name: %s\nstate: %s\n%stemp_dir: .\nparallel: 2\nkeep_runs: 2\nkeep_snapshots: 1\nconnections: {db: %q}\nkafka: {brokers: %q, partitions: 2}\ntables:\n",
		f.name, bucket.URL(), bucket.Settings(), f.database, strings.Join(f.brokers, ","))
	for i := range tables {
		f.config += fmt.Sprintf("  t%d: {source: {connection: db, table: t%[1]d}}\n", i)
	}
	f.inEachTable("CREATE TABLE TABLE_ (id int PRIMARY KEY, v text); INSERT INTO TABLE_ SELECT g, md5(random()::text) FROM generate_series(1, 300) g")
	return f
}

func (f *fleet) inEachTable(sql string) {
	var all strings.Builder
	for i := range f.tables {
		all.WriteString(strings.ReplaceAll(sql, "TABLE_", fmt.Sprint("t", i)) + ";")
	}
	testenv.Exec(f.t, f.database, all.String())
}

// start gives each process a new, empty folder, as a container has.
func (f *fleet) start(args ...string) *victim.Process {
	dir := f.t.TempDir()
	must(f.t, os.WriteFile(filepath.Join(dir, "producer.yaml"), []byte(f.config), 0o600))
	return victim.Start(f.t, dir, f.binary, args...)
}

func (f *fleet) workers(count int, args ...string) (all []*victim.Process) {
	for i := range count {
		all = append(all, f.start(append([]string{"run", "--json", "--worker", fmt.Sprint(i, "/", count)}, args...)...))
	}
	return all
}

// await accepts success, and tables that another worker got to first.
func (f *fleet) await(p *victim.Process) (ok bool) {
	if !p.Wait(10 * time.Minute) {
		f.t.Fatalf("%q does not end", p.Args())
	}
	code, output := p.Result()
	busy := strings.Count(output, `"code":11,`)
	if f.busy += busy; code != 0 && (busy == 0 || busy != strings.Count(output, `"code":`)) {
		f.t.Fatalf("%q exited with %d:\n%s", p.Args(), code, output)
	}
	return code == 0
}

func (f *fleet) work(nights, waves int) {
	random := rand.New(rand.NewPCG(1, uint64(f.tables)))
	for night := range nights {
		batch := fmt.Sprint("--batch=night", night)
		for wave := range waves {
			f.inEachTable(fmt.Sprintf(`DELETE FROM TABLE_ WHERE random() < 0.02; UPDATE TABLE_ SET v = md5(random()::text) WHERE random() < 0.2;
				INSERT INTO TABLE_ SELECT g, 'new' FROM generate_series(%d, %[1]d + 5) g`, 1000+10*(night*waves+wave)))
			// Rivals with the same N meet the workers head on; those with another cross their paths.
			all := append(f.workers(4, batch), f.workers(4-wave%2, batch)...)
			for _, i := range random.Perm(len(all)) {
				time.Sleep(time.Duration(random.IntN(100+f.tables*4)) * time.Millisecond)
				if all[i].Kill() {
					f.killed++
				} else {
					f.await(all[i])
				}
			}
		}
		for _, p := range append(f.workers(4, batch), f.workers(4, batch)...) {
			f.await(p)
		}
	}
	for _, p := range f.workers(4) {
		if !f.await(p) {
			f.t.Errorf("%q had no rival, and failed", p.Args())
		}
	}
	if code, output := f.start("verify", "--topic").Result(); code != 0 {
		f.t.Errorf("verify exited with %d:\n%s", code, output)
	}
	events := 0
	for i := range f.tables {
		events += f.checkTable(fmt.Sprint("t", i), int64(nights+1))
	}
	f.t.Logf("%d tables, %d records, %d workers killed, %d runs lost to a rival", f.tables, events, f.killed, f.busy)
	if f.killed < nights {
		f.t.Errorf("only %d workers were killed", f.killed)
	}
}

// checkTable expects one run for each batch, each id once, an unbroken chain for each key, and the table in the end.
func (f *fleet) checkTable(table string, runs int64) (records int) {
	ids, held := map[string]bool{}, map[string]testenv.Row{}
	for _, e := range testenv.Consume(f.t, f.brokers, "", f.name+"."+table) {
		if ids[e.ID] || e.Run > runs || !maps.Equal(e.Before, held[e.KeyText]) {
			f.t.Fatalf("%s: event %s is repeated, from a surplus run, or does not follow %v: %+v", table, e.ID, held[e.KeyText], e)
		}
		if ids[e.ID], held[e.KeyText] = true, e.After; e.After == nil {
			delete(held, e.KeyText)
		}
	}
	conn, err := pgx.Connect(f.t.Context(), f.database)
	must(f.t, err)
	defer conn.Close(f.t.Context())
	var id, v string
	rows, _ := conn.Query(f.t.Context(), "SELECT id::text, v FROM "+table)
	_, err = pgx.ForEachRow(rows, []any{&id, &v}, func() error {
		if held[id]["v"] != v {
			return fmt.Errorf("%s: key %s is %q, but the topic has %v", table, id, v, held[id])
		}
		delete(held, id)
		return nil
	})
	if must(f.t, err); len(held) > 0 {
		f.t.Fatalf("%s: only the topic has %v", table, held)
	}
	return len(ids)
}
