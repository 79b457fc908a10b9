package main

import (
	"os"
	"path/filepath"
	"strconv"

	"github.com/jackc/pgx/v5"
)

func mirror(t *trial) {
	const scene = "first load into a mirror"
	p := t.bigintPair()
	dump := t.dump(p.v1, filepath.Join(t.dir, "rows.bin"), "FORMAT binary")
	defer os.Remove(dump)
	plain := t.add(scene, "plain COPY", nil)
	first := t.add(scene, ours, plain)
	check := func(who, table string) {
		var got counts
		t.scan("SELECT count(*) FROM "+table, &got.Inserts)
		t.expect(who, got, counts{Inserts: p.rows})
	}
	for round := range t.rounds {
		f := t.newFeed()
		f.broker = ""
		table := "mirror" + strconv.Itoa(round)
		t.record(first, round, f.run(counts{Inserts: p.rows}, fromTable(p.v1)+", targets: [{connection: db, mode: mirror, table: "+table+"}]"))
		check(ours, table)
		f.close()

		t.exec("TRUNCATE "+table, "CHECKPOINT")
		t.record(plain, round, t.timeSQL(func(conn *pgx.Conn) error {
			file, err := os.Open(dump)
			if err != nil {
				return err
			}
			defer file.Close()
			_, err = conn.PgConn().CopyFrom(t.ctx, file, "COPY "+table+" FROM STDIN (FORMAT binary)")
			return err
		}))
		check(plain.who, table)
		t.exec("DROP TABLE "+table, "CHECKPOINT")
	}
	t.ratioAtMost(scene+", to a plain COPY", first.over(plain), 2)
	t.memoryAtMost200("mirror", first)
	t.notes = append(t.notes, "The mirror's feed has no Kafka. The plain COPY loads a ready binary file into the same table, emptied, with its primary key.")
}
