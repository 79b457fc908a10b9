package pipeline

import (
	"context"

	"github.com/fulldelta/fulldelta/pipeline/internal/capture"
	"github.com/fulldelta/fulldelta/pipeline/internal/recovery"
)

// RecoverOptions are the choices for one call of Recover.
type RecoverOptions struct {
	Table       string
	SkipForeign bool // pass over records that something else wrote
}

// Recovered is what Recover did.
type Recovered struct {
	Table    string `json:"table"`
	Run      int64  `json:"run"` // the newest run now stored
	Rows     int64  `json:"rows"`
	Intact   bool   `json:"intact"`              // nothing needed to be done
	SetAside string `json:"set_aside,omitempty"` // where the state that was in the way is now
}

// Recover rebuilds lost, stale or damaged state from the table's topic, so that
// the next run sends only what has really changed.
func (p *Pipeline) Recover(ctx context.Context, o RecoverOptions) (Recovered, error) {
	r := Recovered{Table: o.Table}
	err := p.oneTable(ctx, o.Table, func(t *table) error {
		topic, err := t.outlets.Topic()
		if err != nil {
			return err
		}
		release, err := t.archive.Lock()
		if err != nil {
			return err
		}
		defer release()
		did, err := recovery.Recover(ctx, recovery.Topic{From: topic, Name: t.Topic, Sender: t.sinks.Sender, SkipForeign: o.SkipForeign,
			Definition: capture.Definition(t.Source)})
		r.Intact, r.SetAside = did.Intact, did.SetAside
		if err == nil {
			r.Run, r.Rows = t.archive.Latest().Number, t.archive.Latest().Rows
		}
		return err
	})
	return r, err
}
