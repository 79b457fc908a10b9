//go:build unix

package soak

import "maps"

// A debt has the keys in which a topic differs from the snapshot, each with what the two hold.
type debt map[string][2]string

func difference(held, rows map[string]string) debt {
	d := debt{}
	for _, either := range []map[string]string{held, rows} {
		for key := range either {
			if held[key] != rows[key] {
				d[key] = [2]string{held[key], rows[key]}
			}
		}
	}
	return d
}

// paidBy reports whether the events mend each key once, from what the topic held, and touch no other.
func (d debt) paidBy(events []record) bool {
	paid := debt{}
	for _, r := range events {
		paid[r.key] = [2]string{r.before, r.after}
	}
	return len(events) == len(d) && maps.Equal(paid, d)
}

// checkBaseline moves the snapshot to the rows that the source was held at, and leaves the topic behind.
func (c *checker) checkBaseline(run int64, events []record) {
	if len(events) > 0 || c.skipped == len(c.baselines) {
		c.found.add(badMarker, "run %d is a baseline that has events, or that nobody asked for", run)
		return
	}
	c.rows = maps.Clone(c.baselines[c.skipped])
	c.skipped++
}

func (c *checker) checkRepair(run int64, events []record) {
	if d := difference(c.held, c.rows); !d.paidBy(events) {
		c.found.add(badRepair, "the %d events of run %d are not the topic's difference in %d keys", len(events), run, len(d))
	}
}

// takeUnsentRepair covers a repair that was killed between its commit and its BEGIN.
// The topic took that run as empty, but a replay sends what is stored.
func (c *checker) takeUnsentRepair(d delivery, run int64) []record {
	owed := c.owed[run]
	if _, replayed := c.sent[d.begin.at][eventID(run, 1, false)]; !replayed || len(owed) == 0 {
		return nil
	}
	events := c.take(d, run, int64(len(owed)))
	if !owed.paidBy(events) {
		c.found.add(badReplay, "the replay at %d has events of run %d that are not the topic's difference then", d.begin.at, run)
	}
	return events
}
