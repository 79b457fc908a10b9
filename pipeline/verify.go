package pipeline

import (
	"context"
	"errors"

	"github.com/fulldelta/fulldelta/pipeline/internal/delivery"
	"github.com/fulldelta/fulldelta/pipeline/internal/repair"
	"github.com/fulldelta/fulldelta/schemas"
)

// VerifyOptions are the choices for one call of Verify.
type VerifyOptions struct {
	Tables      []string // empty for all
	Topic       bool     // also fold the topic, and compare it with the snapshot
	Targets     bool     // also compare each mirror and history with the snapshot at its position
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

	Targets *[]VerifiedTarget `json:"targets,omitempty"` // nil unless they were asked for
}

// VerifiedTarget says what it would take to make a target equal the snapshot of its run.
type VerifiedTarget struct {
	Target string `json:"target"`
	Run    int64  `json:"run"` // its position
	schemas.Counts
	Note string `json:"note,omitempty"` // why it was not compared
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
		if err != nil {
			return err
		}
		var errs []error
		if o.Topic {
			errs = append(errs, v.topic(ctx, t, o.SkipForeign))
		}
		if o.Targets {
			errs = append(errs, v.targets(ctx, t, o.SkipForeign))
		}
		return errors.Join(errs...)
	})
}

func (v *Verified) topic(ctx context.Context, t *table, skipForeign bool) error {
	topic, err := t.outlets.Topic()
	if err != nil {
		return err
	}
	from := repair.Table{Set: t.sinks, SkipForeign: skipForeign, Progress: t.progress, Log: t.log}
	v.TopicRun, v.Note, err = repair.VerifyTopic(ctx, from, t.outlets.AsSink(topic))
	return err
}

func (v *Verified) targets(ctx context.Context, t *table, skipForeign bool) error {
	sinks, err := t.openForRepair(func() ([]*delivery.Sink, error) { return t.outlets.Targets("") }, skipForeign)
	if err != nil {
		return err
	}
	compared, err := repair.VerifyTargets(ctx, sinks)
	targets := []VerifiedTarget{}
	for _, c := range compared {
		targets = append(targets, VerifiedTarget(c))
	}
	v.Targets = &targets
	return err
}
