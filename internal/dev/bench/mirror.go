package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/jackc/pgx/v5"
)

func mirror(t *trial) {
	const firstScene, changedScene = "first load into a mirror", "1% changed in a mirror"
	p := t.bigintPair()
	dump := t.dump(p.v1, filepath.Join(t.dir, "rows.bin"), "FORMAT binary")
	defer os.Remove(dump)
	plain := t.add(firstScene, "plain COPY", nil)
	first, changed := t.add(firstScene, ours, plain), t.add(changedScene, ours, nil)
	turns := []func(round int){func(round int) {
		f := t.newMirrorFeed()
		defer f.close()
		f.fillAndChange(p, 1, round, first, changed)
		t.record(plain, round, copyIn(t, dump, f.table(0), p.rows))
	}}
	var olderFirst *series
	if t.older != "" {
		const older = "older binary"
		olderFirst, changed.base = t.add(firstScene, older, plain), t.add(changedScene, older, nil)
		turns = append(turns, func(round int) {
			f := t.newMirrorFeed()
			defer f.close()
			f.binary = t.older
			f.fillAndChange(p, 1, round, olderFirst, changed.base)
		})
	}
	t.alternate(turns)
	t.ratioAtMost(firstScene+", to a plain COPY", first.over(plain), 1.8)
	if t.older != "" {
		t.ratioAtMost(firstScene+", to the older binary", first.over(olderFirst), 1)
		t.ratioAtMost(changedScene+", to the older binary", changed.over(changed.base), 1)
		t.notes = append(t.notes, "The older binary is "+filepath.Base(t.older)+": "+versionOf(t.ctx, t.older)+".")
	}
	t.memoryAtMost200("mirror", first, changed)
	t.notes = append(t.notes, "The mirror's feed has no Kafka. The plain COPY loads a ready binary file into the same table, emptied, with its primary key.")
}

// copyIn measures how long a table takes to be filled anew from a file.
func copyIn(t *trial, dump, table string, rows int64) sample {
	t.exec("TRUNCATE "+table, "CHECKPOINT")
	m := t.timeSQL(func(conn *pgx.Conn) error {
		file, err := os.Open(dump)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = conn.PgConn().CopyFrom(t.ctx, file, "COPY "+table+" FROM STDIN (FORMAT binary)")
		return err
	})
	var got counts
	t.scan("SELECT count(*) FROM "+table, &got.Inserts)
	t.expect("the plain COPY", got, counts{Inserts: rows})
	return m
}

// A mirrorFeed has no Kafka. It mirrors its tables into a schema of its own, so it shares no table of positions.
type mirrorFeed struct {
	*feed
	schema string
}

func (t *trial) newMirrorFeed() mirrorFeed {
	f := mirrorFeed{t.newFeed(), fmt.Sprint("mirror", t.feeds)}
	f.broker = ""
	t.exec("CREATE SCHEMA " + f.schema)
	return f
}

func (f mirrorFeed) table(i int) string { return fmt.Sprintf("%s.t%d", f.schema, i) }

// fillAndChange measures the two versions of a pair going into each of some mirrors.
func (f mirrorFeed) fillAndChange(p pair, tables, round int, first, changed *series) {
	f.record(first, round, f.mirror(p.v1, counts{Inserts: p.rows}, tables))
	f.record(changed, round, f.mirror(p.v2, p.change, tables))
}

// mirror measures a run, compares each mirror with the source, and leaves PostgreSQL no work for the next one's time.
func (f mirrorFeed) mirror(source string, want counts, tables int) sample {
	settings := slices.Repeat([]string{fromTable(source)}, tables)
	for i := range settings {
		settings[i] += fmt.Sprintf(", targets: [{connection: db, mode: mirror, schema: %s, table: t%d}]", f.schema, i)
	}
	m := f.run(want, settings...)
	right := f.checksum(source)
	for i := range tables {
		f.exec("VACUUM ANALYZE " + f.table(i))
		if f.checksum(f.table(i)) != right {
			f.fail(fmt.Errorf("the mirror %s differs from its source %s", f.table(i), source))
		}
	}
	f.exec("CHECKPOINT")
	return m
}

func (t *trial) checksum(table string) (sum int64) {
	t.scan("SELECT (sum(hash_record_extended((id, "+otherColumns+"), 0)) % 1e18)::bigint FROM "+table, &sum)
	return sum
}

func (f mirrorFeed) close() {
	f.feed.close()
	f.exec("DROP SCHEMA "+f.schema+" CASCADE", "CHECKPOINT")
}
