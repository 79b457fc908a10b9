package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/pipeline/internal/delivery"
	"github.com/fulldelta/fulldelta/publish"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// VerifyTopic folds the topic, and returns the run whose snapshot it equals. If it
// differs for a good reason, a note says which.
func VerifyTopic(ctx context.Context, t Table, s *delivery.Sink) (run int64, note string, err error) {
	t.Set.Sinks = []*delivery.Sink{s}
	if err := cmp.Or(t.Set.Locate(ctx), s.Down); err != nil { // so that a silent topic leaves time for the targets
		return 0, "", err
	}
	run, note, err = t.verifyTopic(ctx, s)
	return run, note, t.Set.Explain(s, err)
}

func (t Table) verifyTopic(ctx context.Context, s *delivery.Sink) (run int64, note string, err error) {
	spans, err := s.Topic().Spans(ctx)
	if err != nil {
		return 0, "", err
	}
	if _, err := t.Set.Ask(ctx, s); err != nil {
		return 0, "", err
	}
	spans = delivery.Closed(spans)
	if len(spans) == 0 {
		return 0, "no run has been published", nil
	}
	m, err := t.Set.Archive.Find(ctx, spans[len(spans)-1].Position.Run)
	if err != nil {
		return 0, "", err
	}
	d, err := t.compareTopic(ctx, s.Topic(), spans, m, func(schemas.Change) error { return nil })
	if err != nil {
		return 0, "", err
	} else if d.Total() == 0 {
		return m.Number, "", nil
	}
	chosen, err := t.byChoice(ctx, spans, m, d)
	if err != nil || chosen {
		return 0, "not every row was sent, by choice: " + d.String(), err
	}
	return 0, "", sink.NeedsRepair("topic %s differs from run %d: %s", s.Place, m.Number, d)
}

// byChoice reports whether the settings explain a topic's difference: rows that were left
// out from the start may be missing, and a comparison table can make any difference.
func (t Table) byChoice(ctx context.Context, spans []publish.Span, m *state.Manifest, d sink.Difference) (bool, error) {
	var whole int64 // the last run that made the topic add up
	for _, span := range spans {
		if span.Repair || span.Snapshot && !span.Replay || span.Gap && span.Position.Run > 0 {
			whole = span.Run.Number
		}
	}
	since, err := t.Set.Archive.Between(ctx, whole+1, m.Number)
	if err != nil || slices.ContainsFunc(since, func(m *state.Manifest) bool { return m.Base == state.FromTable }) {
		return true, err
	}
	leftOut := slices.ContainsFunc(spans, func(s publish.Span) bool { return s.Silent && s.Run.Number > whole })
	// A baseline leaves rows out only as the first run; a later one has skipped changes, also if the state has lost those runs.
	leftOut = leftOut || len(since) > 0 && since[0].Number == 1 && since[0].Base == state.Baseline
	return leftOut && d.Total() == d.Inserts, nil
}

// Compared is pipeline.VerifiedTarget, which describes the fields.
type Compared struct {
	Target string
	Run    int64
	schemas.Counts
	Note string
}

// VerifyTargets compares each mirror and history with the snapshot at its position, and checks that of each changelog.
func VerifyTargets(ctx context.Context, t Table) (report []Compared, err error) {
	if t.Set == nil {
		if err := t.Loader.Refresh(ctx); err != nil {
			return nil, err
		}
	}
	var errs []error
	for _, s := range t.sinks() {
		c, err := t.verifyTarget(t.Progress.Watch(ctx, s.Name), s)
		if err != nil && c.Total() == 0 {
			c.Note = "not compared"
		}
		if t.Set != nil {
			err = t.Set.Explain(s, errMoved(err))
		} else {
			err = t.Loader.Explain(s, errMoved(err))
		}
		report, errs = append(report, c), append(errs, err)
	}
	return report, errors.Join(errs...)
}

func (t Table) verifyTarget(ctx context.Context, s *delivery.Sink) (c Compared, err error) {
	if s.Follower {
		err = s.Locate(ctx)
		if err == nil && s.At.Run == 0 {
			err = s.MayStart()
		}
	} else {
		_, err = t.Set.Ask(ctx, s)
	}
	c = Compared{Target: s.Name, Run: s.At.Run}
	rows, compares := s.Sink.(sink.Comparable)
	switch {
	case err != nil:
		return c, err
	case s.At.Run == 0:
		c.Note = "it has no run yet"
		return c, nil
	case s.Skipped() != nil:
		return c, sink.NeedsRepair("it lacks the changes that a baseline has skipped after run %d", s.Skipped().Run)
	case !compares || !s.WholeTable:
		c.Note = "a changelog cannot be compared"
		return c, nil
	}
	snapshot, err := t.supply().Snapshot(ctx, s.At.Mark)
	if err != nil {
		return c, err
	} else if snapshot == nil {
		c.Note = fmt.Sprintf("not compared, as the snapshot of run %d can no longer be had", s.At.Run)
		t.Log.Warn(c.Note+"; bring the target up to date first", "sink", s.Name)
		return c, nil
	}
	d, err := t.compareTarget(ctx, s, snapshot, rows.Compare)
	if errors.Is(err, sink.ErrUnfit) {
		return c, fault.Damaged(`it differs from run %d, and cannot take its rows: %w; then run "%s"`, s.At.Run, err, t.voice().Command("repair"))
	}
	c.Counts = d.Counts
	if d.Strays > 0 {
		c.Note = fmt.Sprintf("not counting %d more rows, which may be someone else's", d.Strays)
	}
	if err != nil || d.Total() == 0 {
		return c, err
	}
	return c, sink.NeedsRepair("it differs from run %d: %s", s.At.Run, d)
}
