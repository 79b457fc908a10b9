package delivery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/pipeline/internal/progress"
	"github.com/fulldelta/fulldelta/pipeline/internal/rows"
	"github.com/fulldelta/fulldelta/publish"
	"github.com/fulldelta/fulldelta/schemas"
)

const restartTarget = `to go on without the missing changes, delete the target's row in fulldelta_position, and set its "start" to snapshot (which sends every row again) or now`

// Loader feeds a table's targets from its topic. It keeps their positions from pass to pass.
type Loader struct {
	From         *publish.Topic
	Targets      []*Sink
	Table, Topic string
	SkipForeign  bool
	Sorter       rows.Sorter
	Log          *slog.Logger

	Runs  []publish.Span // those that moved the topic's position, as of the last pass
	spans []publish.Span // all that are closed
}

// Loaded is pipeline.LoadedTarget, which describes the fields.
type Loaded struct {
	Target           string
	Run              int64
	Applied, Pending int
}

// Closed returns the spans without the one that is open.
func Closed(spans []publish.Span) []publish.Span {
	if n := len(spans); n > 0 && !spans[n-1].Closed {
		return spans[:n-1]
	}
	return spans
}

// Pass applies the topic's complete runs to each target.
func (l *Loader) Pass(ctx context.Context, tracker *progress.Tracker) ([]Loaded, error) {
	spans, err := l.From.Spans(ctx)
	if err != nil {
		return nil, err
	}
	l.spans = Closed(spans)
	l.Runs = slices.DeleteFunc(slices.Clone(l.spans), func(s publish.Span) bool { return s.Replay || s.Position.ID != s.Run.ID })
	var loaded []Loaded
	var errs []error
	for _, s := range l.Targets {
		applied, err := l.apply(ctx, tracker, s)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", s.Name, err))
		}
		loaded = append(loaded, Loaded{Target: s.Name, Run: s.At.Run, Applied: applied, Pending: l.after(s.At.Run)})
	}
	return loaded, errors.Join(errs...)
}

func (l *Loader) apply(ctx context.Context, tracker *progress.Tracker, s *Sink) (applied int, err error) {
	if s.At.Run > 0 && len(l.Runs) > 0 && s.At.Mark == l.Runs[len(l.Runs)-1].Position {
		return 0, nil
	}
	if err := s.Locate(ctx); err != nil {
		return 0, err
	}
	before := l.after(s.At.Run)
	err = s.feed(ctx, tracker, func(*sink.Delivery) (*sink.Delivery, error) { return l.next(ctx, s) })
	if errors.Is(err, publish.ErrIncomplete) {
		err = l.reconcile(ctx, tracker, s, err)
	}
	if err != nil && ctx.Err() == nil {
		_ = s.Locate(ctx) // some runs may have gone in
	}
	return before - l.after(s.At.Run), err
}

// reconcile takes a mirror past a run that the topic no longer has in full.
func (l *Loader) reconcile(ctx context.Context, tracker *progress.Tracker, s *Sink, cause error) error {
	if !s.Mirror {
		return fmt.Errorf("%w; %s", cause, restartTarget)
	}
	l.Log.Warn("reconciling with all that the topic holds", "sink", s.Name, "cause", cause.Error())
	if err := s.Locate(ctx); err != nil {
		return err
	}
	return s.feed(ctx, tracker, func(*sink.Delivery) (*sink.Delivery, error) { return l.folded(s), nil })
}

// after counts the topic's runs with a higher number.
func (l *Loader) after(run int64) int {
	if i := slices.IndexFunc(l.Runs, func(s publish.Span) bool { return s.Run.Number > run }); i >= 0 {
		return len(l.Runs) - i
	}
	return 0
}

// next returns what a target needs next, or nil if it has all the complete runs.
func (l *Loader) next(ctx context.Context, s *Sink) (*sink.Delivery, error) {
	o, held := offer{topic: true}, int64(0)
	for _, span := range l.Runs {
		held += span.Run.Inserts - span.Run.Deletes
		o.runs = append(o.runs, offered{Mark: span.Position, mode: span.Mode, partial: held != span.Run.Rows})
	}
	next, err := plan(s.Standing, o)
	if next.warning != "" {
		l.Log.Warn(next.warning, "sink", s.Name)
	}
	switch {
	case isAstray(err):
		return nil, l.advise(ctx, s)
	case next.from == next.to:
		return nil, err
	case next.whole:
		return l.folded(s), nil
	}
	d := &sink.Delivery{Mode: next.mode, After: s.At}
	for _, span := range l.Runs[next.from:next.to] {
		d.Runs = append(d.Runs, l.From.Run(span, l.SkipForeign))
	}
	return d, nil
}

// advise says what to do about a target that is astray, unless another loader
// has just applied a run that ended after the markers were read.
func (l *Loader) advise(ctx context.Context, s *Sink) error {
	spans, err := l.From.Spans(ctx)
	if err != nil || slices.ContainsFunc(spans, func(span publish.Span) bool { return span.Position == s.At.Mark }) {
		return err
	}
	return fault.Damaged("it has run %d, which is not in topic %s; check the topic's name, or, %s", s.At.Run, l.Topic, restartTarget)
}

// folded returns all that the topic holds as a snapshot, checked by END's checksum.
func (l *Loader) folded(s *Sink) *sink.Delivery {
	last := l.Runs[len(l.Runs)-1].Run
	if s.At.Run >= last.Number {
		return nil
	}
	return &sink.Delivery{Mode: sink.Mode{Snapshot: true}, After: s.At, Runs: []sink.Run{{Run: last,
		Changes: func(ctx context.Context) (schemas.Stream[schemas.Change], error) {
			all, err := l.From.Fold(ctx, l.spans, l.SkipForeign, l.Sorter.Fold)
			return rows.AsInserts(rows.Checked(all, &last, func(count int64) error {
				return fault.Damaged(`topic %s does not add up to the table of run %d (%d rows against %d, or other values); "producer replay %s --snapshot" sends every row again`,
					l.Topic, last.Number, count, last.Rows, l.Table)
			})), err
		}}}}
}
