//go:build unix

package soak

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The kinds of finding.
const (
	missing     = "missing"
	duplicate   = "duplicate"
	reordered   = "reordered"
	stray       = "stray"
	badBefore   = "wrong before"
	badReplay   = "wrong replay"
	badMarker   = "wrong marker"
	badFile     = "wrong file"
	badMoment   = "wrong moment"
	badRepair   = "wrong repair"
	halfGroup   = "half a group"
	tornGroup   = "group of two moments"
	badFold     = "wrong fold"
	badFullFold = "wrong fold with replays"
)

// findings has the cases of each kind. It is empty for a right history.
type findings map[string][]string

func (f findings) add(kind, format string, args ...any) {
	f[kind] = append(f[kind], fmt.Sprintf(format, args...))
}

func (f findings) String() string {
	var counts, examples []string
	for _, kind := range []string{missing, duplicate, reordered, stray, badBefore, badReplay, badMarker, badFile, badMoment, badRepair, halfGroup, tornGroup, badFold, badFullFold} {
		if counts = append(counts, fmt.Sprint(len(f[kind]), " ", kind)); len(f[kind]) > 0 {
			examples = append(examples, "\n"+kind+", first: "+f[kind][0])
		}
	}
	return strings.Join(counts, ", ") + strings.Join(examples, "")
}

// checker judges one table.
type checker struct {
	*history
	found findings
	sent  map[int64]map[string]record // the events of each delivery, by its BEGIN's offset and their ids
	read  *moments                    // the source, as early as the last run can have read it

	// Of the runs checked so far:
	runs     map[int64][]record // their original events
	held     map[string]string  // the rows that those add up to
	rows     map[string]string  // the last snapshot, which differs from held between a baseline and its repair
	owed     map[int64]debt     // that difference, at each run without events
	captures []capture
	skipped  int // how many were baselines
}

// check judges the two tables, each by itself and then as a group.
func check(t, u *history) findings {
	found := findings{}
	first, second := checkTable(t), checkTable(u)
	for _, c := range []*checker{first, second} {
		for kind, cases := range c.found {
			for _, text := range cases {
				found.add(kind, "%s: %s", c.table, text)
			}
		}
	}
	checkGroup(found, first, second)
	return found
}

func checkTable(h *history) *checker {
	c := &checker{history: h, found: findings{}, sent: map[int64]map[string]record{}, read: h.moments(),
		runs: map[int64][]record{}, held: map[string]string{}, rows: map[string]string{}, owed: map[int64]debt{}}
	c.checkPartitions()
	position := int64(0)
	for _, d := range h.deliveries {
		switch b := d.begin; {
		case d.end == nil:
			c.found.add(badMarker, "the delivery at %d is still open", b.at)
		case b.Replay && b.Run != position:
			c.found.add(badMarker, "the replay at %d ends with run %d, on a topic at run %d", b.at, b.Run, position)
		case b.Replay && b.Kind == "snapshot":
			c.checkSnapshot(d)
		case b.Replay:
			c.checkReplay(d)
		default:
			if b.Run != position+1 || b.Kind != "run" {
				c.found.add(badMarker, "%s %d follows run %d", b.Kind, b.Run, position)
			}
			position = b.Run
			c.checkRun(d)
		}
	}
	for at, events := range c.sent {
		for id := range events {
			c.found.add(stray, "%s is no part of the delivery at %d", id, at)
		}
	}
	if len(h.files) != len(c.runs) {
		c.found.add(badFile, "%d files for %d runs", len(h.files), len(c.runs))
	}
	c.checkFold(badFold, func(r record) bool { return r.replay < 0 })
	c.checkFold(badFullFold, func(record) bool { return true })
	return c
}

// checkPartitions checks what a consumer sees in each partition's order, and sorts the events into their deliveries.
func (c *checker) checkPartitions() {
	begins, homes := map[int64]int64{}, map[string]int{}
	for _, d := range c.deliveries {
		if !d.begin.Replay {
			begins[d.begin.Run] = d.begin.at
		}
	}
	for p, records := range c.partitions {
		var last [3]int64
		for offset, r := range records {
			if r.op == "" {
				if offset == 0 || records[offset-1].op != "d" || r != tombstone(records[offset-1]) {
					c.found.add(stray, "tombstone %s at %d/%d does not follow its delete", r.id, p, offset)
				}
				continue
			}
			if r.op == "d" && (offset+1 == len(records) || records[offset+1] != tombstone(r)) {
				c.found.add(missing, "the tombstone of %s at %d/%d", r.id, p, offset)
			}
			at, known := r.replay, true
			if at < 0 {
				at, known = begins[r.run]
			}
			if !known || r.id != eventID(r.run, r.seq, r.op == "r") {
				c.found.add(stray, "%s at %d/%d says that it is event %d of run %d", r.id, p, offset, r.seq, r.run)
				continue
			}
			if c.sent[at] == nil {
				c.sent[at] = map[string]record{}
			}
			if _, twice := c.sent[at][r.id]; twice {
				c.found.add(duplicate, "%s at %d/%d, of the delivery at %d", r.id, p, offset, at)
				continue
			}
			c.sent[at][r.id] = r
			place := [3]int64{at, r.run, r.seq}
			if home, seen := homes[r.key]; seen && home != p || slices.Compare(place[:], last[:]) < 0 {
				c.found.add(reordered, "%s of key %s at %d/%d", r.id, r.key, p, offset)
			}
			last, homes[r.key] = place, p
		}
	}
}

func tombstone(of record) record { return record{id: of.id + ":t", key: of.key, replay: of.replay} }

func eventID(run, seq int64, snapshot bool) string {
	if snapshot {
		return fmt.Sprintf("%d:s:%d", run, seq)
	}
	return fmt.Sprintf("%d:%d", run, seq)
}

// take removes the events 1 to n of a run from a delivery. What is never taken is stray.
func (c *checker) take(d delivery, run, n int64) (events []record) {
	for seq := range n {
		id := eventID(run, seq+1, d.begin.Kind == "snapshot")
		if r, ok := c.sent[d.begin.at][id]; ok {
			events = append(events, r)
			delete(c.sent[d.begin.at], id)
		} else {
			c.found.add(missing, "%s of the delivery at %d", id, d.begin.at)
		}
	}
	return events
}

func (c *checker) checkRun(d delivery) {
	run, before := d.begin.Run, maps.Clone(c.rows)
	events := c.take(d, run, d.end.events())
	var filed []change // a folder takes a topic's repair as empty
	switch {
	case d.begin.Baseline:
		c.checkBaseline(run, events)
	case d.begin.Repair:
		c.checkRepair(run, events)
	default:
		filed = c.checkChanges(events)
	}
	for _, r := range events {
		apply(c.held, r)
	}
	if c.runs[run] = events; len(events) == 0 && !d.begin.Baseline {
		c.owed[run] = difference(c.held, c.rows)
	}
	c.checkCounts(d, events)
	captured := capture{d.begin, before, maps.Clone(c.rows)}
	c.captures = append(c.captures, captured)
	if len(c.found[badMoment]) == 0 && !c.read.advance(captured) {
		c.found.add(badMoment, "run %d is not what a %s read gives at any moment since the run before", run, cmp.Or(d.begin.Covered.Read, "full"))
	}
	if file, ok := c.files[run]; !ok || !slices.Equal(file, filed) {
		c.found.add(badFile, "the %d events in the file of run %d are not the topic's %d", len(file), run, len(filed))
	}
}

// checkChanges takes the snapshot on by an ordinary run's events.
func (c *checker) checkChanges(events []record) (changes []change) {
	for _, r := range events {
		if r.before != c.rows[r.key] {
			c.found.add(badBefore, "%s has %q after %q", r.id, r.before, c.rows[r.key])
		}
		apply(c.rows, r)
		changes = append(changes, r.change)
	}
	return changes
}

func (c *checker) checkReplay(d delivery) {
	var all []record
	for run := d.begin.From; run <= d.begin.Run; run++ {
		all = append(all, c.takeUnsentRepair(d, run)...)
		originals := c.runs[run]
		for _, r := range c.take(d, run, int64(len(originals))) {
			all = append(all, r)
			if r.replay = -1; r != originals[r.seq-1] {
				c.found.add(badReplay, "the replay at %d has %v for %v", d.begin.at, r, originals[r.seq-1])
			}
		}
	}
	c.checkCounts(d, all)
}

func (c *checker) checkSnapshot(d delivery) {
	rows := map[string]string{}
	for _, r := range c.take(d, d.begin.Run, d.end.Rows) {
		apply(rows, r)
	}
	if !maps.Equal(rows, c.rows) {
		c.found.add(badReplay, "the snapshot at %d is not the table of run %d", d.begin.at, d.begin.Run)
	}
}

func (c *checker) checkCounts(d delivery, events []record) {
	ops := map[string]int64{}
	for _, r := range events {
		ops[r.op]++
	}
	if e := d.end; ops["c"] != e.Inserts || ops["u"] != e.Updates || ops["d"] != e.Deletes || int64(len(c.rows)) != e.Rows {
		c.found.add(badMarker, "%v and %d rows are closed by %+v", ops, len(c.rows), *e)
	}
}

func (c *checker) checkFold(kind string, counts func(record) bool) {
	rows := map[string]string{}
	for _, records := range c.partitions {
		for _, r := range records {
			if counts(r) {
				apply(rows, r)
			}
		}
	}
	either := maps.Clone(rows)
	maps.Copy(either, c.source)
	for key := range either {
		if rows[key] != c.source[key] {
			c.found.add(kind, "key %s is %s, and in the source %s", key, cmp.Or(rows[key], "absent"), cmp.Or(c.source[key], "absent"))
		}
	}
}

func apply(rows map[string]string, r record) {
	if r.after == "" {
		delete(rows, r.key)
	} else {
		rows[r.key] = r.after
	}
}
