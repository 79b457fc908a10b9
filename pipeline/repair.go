package pipeline

import (
	"context"

	"github.com/fulldelta/fulldelta/pipeline/internal/capture"
	"github.com/fulldelta/fulldelta/pipeline/internal/repair"
	"github.com/fulldelta/fulldelta/schemas"
)

// RepairOptions are the choices for one call of Repair.
type RepairOptions struct {
	Table       string
	Sink        string // its name, as Runs gives it; empty for all
	DryRun      bool   // only compare
	SkipForeign bool   // pass over records that something else wrote
	Allow       Allow  // for each sink
}

// Repaired is what Repair did to one table.
type Repaired struct {
	Table string         `json:"table"`
	Run   int64          `json:"run"` // the newest, which the sinks that are mended now have
	Sinks []RepairedSink `json:"sinks"`
	Outcome
}

func (r *Repaired) finish(table string, o Outcome) { r.Table, r.Outcome = table, o }

// RepairedSink is what a sink was sent, beyond the stored runs that it lacked.
type RepairedSink struct {
	Sink string `json:"sink"`
	schemas.Counts
	Note string `json:"note,omitempty"`
}

// Repair compares what each of a table's sinks really holds with the newest
// snapshot, sends only the difference, and sets its position. It needs no source.
func (p *Pipeline) Repair(ctx context.Context, o RepairOptions) ([]Repaired, error) {
	return eachTable(ctx, p, []string{o.Table}, func(ctx context.Context, t *table, r *Repaired) error {
		r.Sinks = []RepairedSink{}
		if t.hasSource() {
			release, err := t.archive.Hold(ctx)
			if err != nil {
				return err
			}
			defer release()
		}
		sinks, err := t.openForRepair(t.outlets.Direct, o.SkipForeign)
		if err != nil {
			return err
		}
		guard := capture.Guard{Settings: t.Table, Allow: capture.Allow(o.Allow)}
		mended, err := repair.Repair(ctx, sinks, repair.Options{Only: o.Sink, DryRun: o.DryRun, Guard: guard.JudgeRepair})
		for _, m := range mended {
			r.Sinks = append(r.Sinks, RepairedSink(m))
		}
		r.Run = sinks.Newest()
		return err
	})
}
