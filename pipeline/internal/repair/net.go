package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fulldelta/fulldelta/comparer"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/stream"
	"github.com/fulldelta/fulldelta/pipeline/internal/delivery"
	"github.com/fulldelta/fulldelta/pipeline/internal/rows"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// findPosition gives a changelog or a folder the position that its newest data shows, if it does.
func (r repairer) findPosition(ctx context.Context, s *delivery.Sink, runs []schemas.Run) error {
	traced, ok := s.Sink.(sink.Traceable)
	if !ok {
		return nil
	}
	trace, err := traced.Trace(ctx)
	if err != nil {
		return err
	}
	newest := runs[len(runs)-1]
	if r.Set != nil && trace.Run > newest.Number {
		return r.refuseNewer(ctx, "run", trace.Run)
	}
	// Once a change time has been put back, the latest need not be the last.
	inOrder := slices.IsSortedFunc(runs, func(a, b schemas.Run) int { return a.Time.Compare(b.Time) })
	i := slices.IndexFunc(runs, func(run schemas.Run) bool { return run.Number == trace.Run || inOrder && run.Time.Equal(trace.Time) })
	if i < 0 {
		return nil
	}
	if !r.DryRun {
		if err := r.skipTo(ctx, s, runs[i]); err != nil {
			return errMoved(err)
		}
	}
	s.At = sink.Position{Mark: sink.MarkOf(runs[i])}
	return nil
}

func (r repairer) skipTo(ctx context.Context, s *delivery.Sink, run schemas.Run) error {
	return s.Send(ctx, r.Progress, sink.Delivery{Mode: sink.Mode{Silent: true}, After: s.At, Runs: []sink.Run{{Run: run}}})
}

// sendNet gives a changelog or a folder all that it has missed as one run or, if that is not known, says so.
func (r repairer) sendNet(ctx context.Context, s *delivery.Sink, newest *sink.Run) (m Mended, err error) {
	open, err := r.held(ctx, s, newest.Table)
	if err != nil {
		return m, err
	}
	if open == nil {
		return r.skip(ctx, s, newest)
	}
	diff := func(ctx context.Context) (*comparer.Changes, error) {
		held, err := open(ctx)
		if err != nil {
			return nil, err
		}
		all, err := newest.Changes(ctx)
		if err != nil {
			return nil, errors.Join(err, held.Close())
		}
		return comparer.Diff(held, rows.AfterImages(all), comparer.Rules{}), nil
	}
	changes, err := diff(ctx)
	if err != nil {
		return m, err
	}
	d, err := difference(ctx, changes, newest.Table, func(schemas.Change) error { return nil })
	if err != nil {
		return m, err
	}
	m = Mended{Counts: d.Counts, Note: "the net of what it missed"}
	if _, err := r.Guard(d, newest.Rows); err != nil || r.DryRun {
		return m, err
	}
	net := sink.Run{Run: newest.Run, Changes: func(ctx context.Context) (schemas.Stream[schemas.Change], error) { return diff(ctx) }}
	net.Counts = d.Counts
	return m, r.sendOnce(ctx, s, sink.Delivery{Mode: sink.Mode{Repair: true}, After: s.At, Runs: []sink.Run{net}})
}

func (r repairer) sendOnce(ctx context.Context, s *delivery.Sink, d sink.Delivery) error {
	if err := s.Send(ctx, r.Progress, d); err != nil {
		return err
	}
	s.At = sink.Position{Mark: d.Runs[0].Mark()}
	return nil
}

func (r repairer) skip(ctx context.Context, s *delivery.Sink, newest *sink.Run) (Mended, error) {
	what := fmt.Sprintf("whatever it lacks of the runs up to %d", newest.Number)
	if from := cmp.Or(s.Skipped(), &s.At.Mark).Run; from > 0 {
		what = fmt.Sprintf("whatever it lacks of runs %d to %d", from+1, newest.Number)
	}
	r.Log.Warn("skipping "+what+", as it cannot be compared and that is no longer known", "sink", s.Name)
	m := Mended{Note: "skips " + what}
	if r.DryRun {
		return m, nil
	}
	return m, r.sendOnce(ctx, s, sink.Delivery{Mode: sink.Mode{Silent: true}, After: s.At, Runs: []sink.Run{*newest}})
}

// held returns what opens the rows that the sink's events add up to, or nil if those can no longer be had.
func (r repairer) held(ctx context.Context, s *delivery.Sink, schema *schemas.Table) (stream.Opener[schemas.Row], error) {
	whole := *cmp.Or(s.Skipped(), &s.At.Mark)
	base, err := r.supply().Snapshot(ctx, whole)
	if base == nil {
		return nil, err
	}
	steps := []stream.Opener[schemas.Row]{imagesOf(base, schema)}
	if whole == s.At.Mark {
		return steps[0], nil
	}
	since, err := r.Set.Archive.Between(ctx, whole.Run+1, s.At.Run)
	if err != nil {
		return nil, err
	}
	for _, m := range since {
		if m.Base != state.Baseline && m.Base != state.Repaired {
			if !r.Set.Archive.HasChanges(m) {
				return nil, nil
			}
			steps = append(steps, imagesOf(new(r.Set.Archive.Events(sink.Mode{}, m)), schema))
		}
	}
	return func(ctx context.Context) (rows.Stream, error) {
		return r.Set.Archive.Sorter.Fold(ctx, stream.Chain(steps...))
	}, nil
}

func imagesOf(run *sink.Run, schema *schemas.Table) stream.Opener[schemas.Row] {
	return func(ctx context.Context) (rows.Stream, error) {
		changes, err := run.Changes(ctx)
		if err != nil {
			return nil, err
		}
		return carried(rows.AfterImages(changes), run.Table, schema), nil
	}
}
