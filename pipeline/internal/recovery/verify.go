package recovery

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fulldelta/fulldelta/comparer"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/pipeline/internal/delivery"
	"github.com/fulldelta/fulldelta/publish"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// Verify folds the topic, and returns the run whose snapshot it equals. If it
// differs for a good reason, a note says which. s is the topic as a sink.
func Verify(ctx context.Context, t Topic, s *delivery.Sink) (run int64, note string, err error) {
	spans, err := t.From.Spans(ctx)
	if err != nil {
		return 0, "", err
	}
	if _, err := t.Sender.Ask(ctx, s); err != nil {
		return 0, "", err
	}
	spans = delivery.Closed(spans)
	if len(spans) == 0 {
		return 0, "no run has been published", nil
	}
	m, err := t.Sender.Archive.Find(ctx, spans[len(spans)-1].Position.Run)
	if err != nil {
		return 0, "", err
	}
	differences, err := t.compare(ctx, spans, m)
	switch {
	case err != nil:
		return 0, "", err
	case differences == "":
		return m.Number, "", nil
	case m.Partial || slices.ContainsFunc(spans, func(s publish.Span) bool { return s.Silent }):
		return 0, "not every row was sent, by choice: " + differences, nil
	}
	return 0, "", fault.Damaged(`topic %s differs from run %d: %s; "producer replay %s --snapshot" sends every row again`, t.Name, m.Number, differences, t.Sender.Table)
}

// compare describes how the folded topic differs from a snapshot, if it does.
func (t Topic) compare(ctx context.Context, spans []publish.Span, m *state.Manifest) (string, error) {
	folded, err := t.From.Fold(ctx, spans, t.SkipForeign, t.Sender.Archive.Sorter.Fold)
	if err != nil {
		return "", err
	}
	stored, err := t.Sender.Archive.Snapshot(ctx, m)
	if err != nil {
		_ = folded.Close()
		return "", err
	}
	var counts schemas.Counts
	var keys []string
	codec := schemas.NewCodec(m.Table)
	err = schemas.Each(ctx, comparer.Diff(folded, stored, comparer.Rules{}), func(c schemas.Change) error {
		counts.Add(c.Op())
		if len(keys) < sink.SampleKeys {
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
