package pipeline

import (
	"context"

	"github.com/fulldelta/fulldelta/pipeline/internal/recovery"
)

// VerifyOptions are the choices for one call of Verify.
type VerifyOptions struct {
	Tables      []string // empty for all
	Topic       bool     // also fold the topic, and compare it with the snapshot
	SkipForeign bool     // pass over records that something else wrote
}

// Verified is what Verify checked of one table.
type Verified struct {
	Table     string `json:"table"`
	Runs      int    `json:"runs"`
	Logs      int    `json:"logs"`
	Snapshots int    `json:"snapshots"`
	TopicRun  int64  `json:"topic_run,omitempty"` // the run whose snapshot the topic equals
	Note      string `json:"note,omitempty"`      // why it was not found to equal one
	Outcome
}

func (v *Verified) finish(table string, o Outcome) { v.Table, v.Outcome = table, o }

// Verify reads all stored state and checks it. It changes nothing.
func (p *Pipeline) Verify(ctx context.Context, o VerifyOptions) ([]Verified, error) {
	return eachTable(ctx, p, o.Tables, func(ctx context.Context, t *table, v *Verified) error {
		if err := t.archive.Read(ctx); err != nil {
			return err
		}
		report, err := t.archive.Verify(ctx)
		v.Runs, v.Logs, v.Snapshots = report.Runs, report.Logs, report.Snapshots
		if err != nil || !o.Topic {
			return err
		}
		topic, err := t.outlets.Topic()
		if err != nil {
			return err
		}
		from := recovery.Topic{From: topic, Name: t.Topic, Sender: t.sinks.Sender, SkipForeign: o.SkipForeign}
		v.TopicRun, v.Note, err = recovery.Verify(ctx, from, t.outlets.AsSink(topic))
		return err
	})
}
