//go:build unix

package soak

import (
	"encoding/json"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

// marker is a record of the runs topic, as docs/architecture.md describes it.
type marker struct {
	Status, Kind                    string
	Time                            string
	Replay, Repair, Baseline        bool
	Run, Follows, Begin             int64
	From                            int64 `json:"from_run"`
	Offsets                         []int64
	Inserts, Updates, Deletes, Rows int64
	Covered                         struct{ Read string }
	Group                           moment

	at int64
}

// moment names a run of a group. It is zero for a table by itself.
type moment struct {
	Run int64
	ID  string `json:"run_id"`
}

func (m *marker) grouped() bool { return m.Group != moment{} }

func (m *marker) partial() bool { return m.Covered.Read == "window" || m.Covered.Read == "changed" }

func (m *marker) events() int64 { return m.Inserts + m.Updates + m.Deletes }

// delivery is a winning BEGIN, and its END once it is closed.
type delivery struct{ begin, end *marker }

// chain applies the rules for markers to a runs topic, from its start.
type chain struct {
	deliveries []delivery
	ignored    int   // markers that lost a race or were repeated
	position   int64 // the last run that is delivered in full
}

func (c *chain) open() *marker {
	if n := len(c.deliveries); n > 0 && c.deliveries[n-1].end == nil {
		return c.deliveries[n-1].begin
	}
	return nil
}

func (c *chain) add(record *kgo.Record) error {
	m := &marker{at: record.Offset}
	if err := json.Unmarshal(record.Value, m); err != nil {
		return fmt.Errorf("the marker at offset %d: %w", m.at, err)
	}
	last, open := len(c.deliveries)-1, c.open()
	switch {
	case m.Status == "BEGIN" && open == nil && (last < 0 && m.Follows == -1 || last >= 0 && m.Follows == c.deliveries[last].end.at):
		c.deliveries = append(c.deliveries, delivery{begin: m})
	case m.Status == "END" && open != nil && m.Begin == open.at:
		if c.deliveries[last].end = m; !m.Replay {
			c.position = m.Run
		}
	default:
		c.ignored++
	}
	return nil
}

func sum(offsets []int64) (total int64) {
	for _, offset := range offsets {
		total += offset
	}
	return total
}
