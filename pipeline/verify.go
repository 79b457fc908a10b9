package pipeline

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fulldelta/fulldelta/comparer"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/publish"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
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
	return eachTable(ctx, p, o.Tables, func(t *table, ctx context.Context, v *Verified) error {
		if err := t.readHistory(ctx); err != nil {
			return err
		}
		report, err := t.history.Verify(ctx)
		if v.Runs, v.Logs, v.Snapshots = report.Runs, report.Logs, report.Snapshots; err != nil || !o.Topic {
			return err
		}
		return t.verifyTopic(ctx, o.SkipForeign, v)
	})
}

func (t *table) verifyTopic(ctx context.Context, skipForeign bool, v *Verified) error {
	topic, err := t.topic()
	if err != nil {
		return err
	}
	spans, err := topic.Spans(ctx)
	if err != nil {
		return err
	}
	if _, err := t.ask(ctx, &tableSink{Sink: topic, start: t.pipeline.config.Kafka.Start}); err != nil {
		return err
	}
	if spans = closed(spans); len(spans) == 0 {
		v.Note = "no run has been published"
		return nil
	}
	m, err := t.stored(ctx, spans[len(spans)-1].Position.Run)
	if err != nil {
		return err
	}
	differences, err := t.compareTopic(ctx, topic, spans, m, skipForeign)
	switch {
	case err != nil:
		return err
	case differences == "":
		v.TopicRun = m.Number
	case m.Partial || slices.ContainsFunc(spans, func(s publish.Span) bool { return s.Silent }):
		v.Note = "not every row was sent, by choice: " + differences
	default:
		return fault.Damaged(`topic %s differs from run %d: %s; "producer replay %s --snapshot" sends every row again`, t.Topic, m.Number, differences, t.Name)
	}
	return nil
}

func closed(spans []publish.Span) []publish.Span {
	if n := len(spans); n > 0 && !spans[n-1].Closed {
		return spans[:n-1]
	}
	return spans
}

// compareTopic describes how the folded topic differs from a snapshot, if it does.
func (t *table) compareTopic(ctx context.Context, topic *publish.Topic, spans []publish.Span, m *state.Manifest, skipForeign bool) (string, error) {
	folded, err := topic.Fold(ctx, spans, skipForeign, t.lastOfEachKey)
	if err != nil {
		return "", err
	}
	stored, err := t.snapshot(ctx, m)
	if err != nil {
		_ = folded.Close()
		return "", err
	}
	var counts schemas.Counts
	var keys []string
	codec := schemas.NewCodec(m.Table)
	err = schemas.Each(ctx, comparer.Diff(folded, stored, comparer.Rules{}), func(c schemas.Change) error {
		if counts.Add(c.Op()); len(keys) < sampleKeys {
			keys = append(keys, codec.KeyText(c.Image()))
		}
		return nil
	})
	if err != nil || counts.Total() == 0 {
		return "", err
	}
	return fmt.Sprintf("%d rows are missing, %d differ and %d are surplus (keys such as %s)",
		counts.Inserts, counts.Updates, counts.Deletes, strings.Join(keys, ", ")), nil
}
