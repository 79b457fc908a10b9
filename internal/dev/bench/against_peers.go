package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"

	"github.com/fulldelta/fulldelta/internal/dev/bench/peers"
)

// A rival compares a table or file with what its previous run stored, and must find the wanted changes.
type rival struct {
	name string
	run  func(source string, want counts) sample
}

type peerRun func(ctx context.Context, dir string, src peers.Source) (peers.Result, error)

func (t *trial) installPeers() *peers.Tools {
	tools, err := peers.Install(t.ctx)
	if !t.ok(err) {
		return nil
	}
	t.notes = append(t.notes, "Peers: "+tools.Versions())
	return tools
}

// peer gives a peer a folder of its own under dir.
func (t *trial) peer(name string, run peerRun, dir string) rival {
	dir = filepath.Join(dir, name)
	t.ok(os.Mkdir(dir, 0o700))
	return rival{name, func(source string, want counts) sample {
		src := peers.Source{PostgresURL: t.url, Table: source}
		if filepath.IsAbs(source) {
			src = peers.Source{File: source}
		}
		forgetOwnPeak()
		r, err := run(t.ctx, dir, src)
		t.ok(err)
		t.expect(name, counts(r.Counts), want)
		return sample{r.Wall, r.CPU, r.PeakRSS, r.Stored}
	}}
}

// againstPeers measures dbt and Debezium in the first round only: they take minutes, and noise is small beside the gap.
func againstPeers(t *trial) {
	if tools := t.installPeers(); tools != nil {
		changesAgainstPeers(t, tools, "bigint key", t.bigintPair())
		changesAgainstPeers(t, tools, "UUID key", t.uuidPair())
		loadAgainstDebezium(t, tools, t.bigintPair())
	}
}

func changesAgainstPeers(t *trial, tools *peers.Tools, key string, p pair) {
	f := t.newFeed()
	defer f.close()
	defer t.exec("DROP TABLE IF EXISTS kept, changes")
	dbt := t.peer("dbt", tools.DBT, f.dir)
	rivals := []rival{
		{ours, func(table string, want counts) sample { return f.run(want, fromTable(table)) }},
		t.peer("DuckDB", tools.DuckDB, f.dir),
		{"FULL JOIN", t.fullJoin},
		dbt,
	}
	read := t.add(key, bare, nil)
	for _, r := range rivals {
		t.record(t.add(key+", first load, once", r.name, read), 0, r.run(p.v1, counts{Inserts: p.rows}))
	}
	var changed []*series
	for i, r := range rivals {
		changed = append(changed, t.add(key+", 1% changed", r.name, read))
		changed[i].charted = true
	}
	for round := range t.rounds {
		table, want := p.step(round)
		t.exec("CHECKPOINT") // so that writing the peers' pages does not slow the unit
		t.record(read, round, t.bareRead(table))
		for i, r := range rivals {
			if round == 0 || r.name != dbt.name {
				t.record(changed[i], round, r.run(table, want))
			}
		}
	}
	for _, s := range changed[1:] {
		t.ratioAtMost(key+": 1% changed, to "+s.who, changed[0].over(s), 0.85)
	}
}

// fullJoin finds the changes inside PostgreSQL, stores them there, and applies them to its copy of the table.
func (t *trial) fullJoin(table string, want counts) sample {
	script := fmt.Sprintf(`SET work_mem = '256MB';
		DROP TABLE IF EXISTS changes;
		CREATE TABLE changes AS
			SELECT CASE WHEN o.id IS NULL THEN 'I' WHEN n.id IS NULL THEN 'D' ELSE 'U' END op, coalesce(n.id, o.id) key, n.*
			FROM %s n FULL JOIN kept o ON n.id = o.id
			WHERE o.id IS NULL OR n.id IS NULL OR (n.*) IS DISTINCT FROM (o.*);
		ANALYZE changes;
		DELETE FROM kept USING changes WHERE kept.id = key AND op <> 'I';
		INSERT INTO kept SELECT id, %s FROM changes WHERE op <> 'D'`, table, otherColumns)
	count := "SELECT count(*) FILTER (WHERE op = 'I'), count(*) FILTER (WHERE op = 'U'), count(*) FILTER (WHERE op = 'D') FROM changes"
	if want.Updates == 0 {
		script = "CREATE TABLE kept AS TABLE " + table + "; ALTER TABLE kept ADD PRIMARY KEY (id)"
		count = "SELECT count(*), 0, 0 FROM kept"
	}
	m := t.timeSQL(func(conn *pgx.Conn) error {
		_, err := conn.Exec(t.ctx, script)
		return err
	})
	var got counts
	t.scan(count, &got.Inserts, &got.Updates, &got.Deletes)
	t.expect("FULL JOIN", got, want)
	t.exec("VACUUM ANALYZE kept") // as autovacuum would between two nights
	t.scan("SELECT pg_total_relation_size('kept')", &m.stored)
	return m
}

func loadAgainstDebezium(t *trial, tools *peers.Tools, p pair) {
	const scene = "bigint key, first load"
	read := t.add(scene, bare, nil)
	first, debezium := t.add(scene, ours, read), t.add(scene, "Debezium", read)
	first.charted, debezium.charted = true, true
	snapshot := func(ctx context.Context, dir string, src peers.Source) (peers.Result, error) {
		return tools.Debezium(ctx, dir, src, t.brokers)
	}
	for round := range t.rounds {
		f := t.newFeed()
		t.record(read, round, t.bareRead(p.v1))
		t.record(first, round, f.load(p))
		if round == 0 {
			t.record(debezium, round, t.peer(debezium.who, snapshot, f.dir).run(p.v1, counts{Inserts: p.rows}))
		}
		f.close()
	}
	t.ratioAtMost("first load, to Debezium", first.over(debezium), 1.0/3)
}
