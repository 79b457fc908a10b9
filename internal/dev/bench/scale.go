package main

import (
	"fmt"
	"slices"
)

// memory has eight tables share the default budget.
func memory(t *trial) {
	p, f := t.pair("fifth", "md5(id::text)::uuid id, "+otherColumns, "id", t.rows/5), t.newFeed()
	defer f.close()
	defer t.drop(p.v1, p.v2)
	f.settings = "parallel: 8"
	run := func(table string, want counts) sample {
		return f.run(want, slices.Repeat([]string{fromTable(table)}, 8)...)
	}
	scene := fmt.Sprintf("8 tables of %d rows at once", p.rows)
	first, changed := t.add(scene+", first load, once", ours, nil), t.add(scene+", 1% changed", ours, nil)
	t.record(first, 0, run(p.v1, counts{Inserts: p.rows}))
	for round := range t.rounds {
		t.record(changed, round, run(p.step(round)))
	}
	t.memoryAtMost200(scene, first, changed)
}

// scale compares two sizes a factor of 20 apart: 5 and 100 million rows by default. A query
// generates the rows, so that no table of that size is needed. The large size is measured once.
func scale(t *trial) {
	const factor = 20
	measure := func(rows int64, rounds int) (first, changed *series) {
		scene := fmt.Sprintf("%d generated rows", rows)
		first, changed = t.add(scene+", first load", ours, nil), t.add(scene+", 1% changed", ours, nil)
		for round := range rounds {
			f := t.newFeed()
			t.record(first, round, f.run(counts{Inserts: rows}, fromQuery(fmt.Sprintf("SELECT * FROM gen(1, %d)", rows))))
			t.record(changed, round, f.run(onePercent(rows), fromQuery(fmt.Sprintf("SELECT * FROM changed(%d)", rows))))
			f.close()
		}
		return first, changed
	}
	smallFirst, smallChanged := measure(t.rows, t.rounds)
	first, changed := measure(factor*t.rows, 1)
	if !t.ok(nil) {
		return
	}
	what := fmt.Sprintf("time a row at %d rows, to that at %d: ", factor*t.rows, t.rows)
	t.ratioAtMost(what+"first load", scaled(first.each(wallSeconds), 1/(factor*median(smallFirst.each(wallSeconds)))), 1.25)
	t.ratioAtMost(what+"1% changed", scaled(changed.each(wallSeconds), 1/(factor*median(smallChanged.each(wallSeconds)))), 1.25)
	t.memoryAtMost(fmt.Sprint(factor*t.rows, " rows"), defaultMemory, first, changed)
}

func fromQuery(sql string) string {
	return fmt.Sprintf("source: {connection: db, query: %q}, key: id", sql)
}

// long changes other rows before each run, as a live table does, so that work which some runs put off shows in others.
func long(t *trial) {
	const runs, scene = 12, "12 runs in a row, 1% changed"
	t.table("live", fmt.Sprintf("SELECT * FROM gen(1, %d)", t.rows), "id")
	defer t.drop("live")
	f := t.newFeed()
	defer f.close()
	f.run(counts{Inserts: t.rows}, fromTable("live"))
	read := t.add(scene, bare, nil)
	changed := t.add(scene, ours, read)
	n := t.rows / 300
	var ratios []float64
	for i := range int64(runs) {
		t.exec(fmt.Sprintf("DELETE FROM live WHERE id %% 300 = %d AND id <= %d", 1+i, n*300),
			fmt.Sprintf("UPDATE live SET status = 'CHANGED', qty = qty + 1 WHERE id %% 300 = %d AND id <= %d", 101+i, n*300),
			fmt.Sprintf("INSERT INTO live SELECT * FROM gen(%d, %d)", t.rows+i*n+1, t.rows+i*n+n), "VACUUM live", "CHECKPOINT")
		unit, run := t.bareRead("live"), f.run(counts{n, n, n}, fromTable("live"))
		t.record(read, int(i), unit)
		t.record(changed, int(i), run)
		ratios = append(ratios, run.wall.Seconds()/unit.wall.Seconds())
	}
	if !t.ok(nil) {
		return
	}
	t.ratioAtMost(scene+": mean, to the bare read", []float64{mean(ratios)}, 1.3)
	t.ratioAtMost(scene+": worst, to the bare read", []float64{slices.Max(ratios)}, noLimit)
	t.memoryAtMost200(scene, changed)
	t.notes = append(t.notes, fmt.Sprintf("The 12 runs' ratios in order: %.2f.", ratios))
}

func mean(figures []float64) (sum float64) {
	for _, f := range figures {
		sum += f
	}
	return sum / float64(len(figures))
}

// largeValues sends rows that are each larger than all of a delivery's batches together.
func largeValues(t *trial) {
	const rows, body = 48, ` || (SELECT string_agg(md5(g::text), '') FROM generate_series(1, 312500) g) body FROM generate_series(1, 48) id`
	p := pair{"values_v1", "values_v2", rows, counts{Updates: rows / 2}}
	t.table(p.v1, "SELECT id, 0"+body, "id")
	t.table(p.v2, "SELECT id, id % 2"+body, "id")
	defer t.drop(p.v1, p.v2)
	f := t.newFeed()
	defer f.close()
	f.topics = ", partitions: 24, topic_settings: {max.message.bytes: 30000000}"
	const scene = "48 values of 10 MB, 24 partitions"
	first, changed := t.add(scene+", first load, once", ours, nil), t.add(scene+", half changed", ours, nil)
	t.record(first, 0, f.load(p))
	for round := range t.rounds {
		t.record(changed, round, f.step(p, round))
	}
	t.memoryAtMost(scene, 256, first, changed)
}
