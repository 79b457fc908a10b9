package capture

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// reads is what a manifest tells the next run of those before it. A revert and a recovery leave no full run on record.
type reads struct {
	FullRun  int64     `json:"full_run,omitempty"` // the last that read all rows
	FullTime time.Time `json:"full_time,omitzero"`
	Settings string    `json:"settings,omitempty"` // settingsPrint at that run
	Horizon  string    `json:"horizon,omitempty"`  // of the last read that saw all writes
	Slice    []string  `json:"slice,omitempty"`    // that the last file held

	Batches batches `json:"batches,omitzero"`
}

// readsOf takes nil for no run.
func readsOf(m *state.Manifest) (r reads) {
	if m != nil && json.Unmarshal(m.Reads, &r) != nil {
		return reads{} // what cannot be read is not known
	}
	return r
}

// settingsPrint is a fingerprint of all that decides the stored rows, and of the column whose range their parts record.
func settingsPrint(t *config.Table) string {
	shape, tracked := t.Shape, ""
	shape.Optional = source.Optional{}
	if t.Window != nil {
		tracked = t.Window.Column
	}
	text, _ := json.Marshal(shape) // which sorts its maps, and cannot fail
	return dbkit.Fingerprint(fmt.Sprintf("%s %s %t %q %q", Definition(t.Source), text, t.Deletes, t.NewColumns, tracked))
}

// cover puts on record in the manifest what the input is of.
func (c *Capture) cover() {
	m, in, s, last := &c.Manifest, c.input, c.job.scope, c.reader.Archive.Latest()
	before := readsOf(last)
	batches := before.Batches.with(m)
	if c.job.Reverts > 0 {
		m.Reads, _ = json.Marshal(reads{Slice: before.Slice, Batches: batches}) // the file is still there
		return
	}
	now := before
	switch {
	case !s.isPartial():
		now = reads{FullRun: m.Number, FullTime: m.Time, Settings: settingsPrint(c.reader.Table), Horizon: in.horizon}
	case s.read == readChanged:
		now.Horizon = in.horizon
	case c.reader.Table.Source.File != "":
		now.Slice = in.slice.Texts()
	case s.horizon == "": // nothing has shown that the slice is of the same storage
		now.Horizon = ""
	}
	now.Batches = batches
	m.Reads, _ = json.Marshal(now)
	if s.read == "" {
		return
	}
	m.Covered = &schemas.Coverage{Read: s.read, Why: s.why}
	if in.slice != nil {
		m.Covered.Slice = in.slice.Texts()
	}
	if s.read == readFull && in.window != nil && !c.job.Baseline && before.Settings == now.Settings && last.Table.Equal(in.schema) {
		c.tally.window, m.Covered.Missed = in.window, &c.tally.missed
	}
}
