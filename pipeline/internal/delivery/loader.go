package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/pipeline/internal/rows"
	"github.com/fulldelta/fulldelta/publish"
	"github.com/fulldelta/fulldelta/schemas"
)

// Loader feeds a table's targets from its topic. It keeps their positions from pass to pass.
type Loader struct {
	From        *publish.Topic
	Targets     []*Sink
	Topic       string
	SkipForeign bool
	Sorter      rows.Sorter
	Voice
	Patience

	HasState bool // so the topic can be repaired from here

	spans []publish.Span // all that are closed, as of Refresh
	runs  []publish.Span // those of them that moved the topic's position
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

// Refresh reads the topic's markers.
func (l *Loader) Refresh(ctx context.Context) error {
	spans, err := l.From.Spans(ctx)
	if err != nil {
		return l.aboutTopic(err)
	}
	l.spans = Closed(spans)
	l.runs = slices.DeleteFunc(slices.Clone(l.spans), func(s publish.Span) bool {
		return s.Replay && !s.Gap || s.Position.Run == 0 || s.Position.ID != s.Run.ID
	})
	return nil
}

// Newest returns the topic's last run, or the zero Run.
func (l *Loader) Newest() schemas.Run {
	if len(l.runs) == 0 {
		return schemas.Run{}
	}
	return l.runs[len(l.runs)-1].Run
}

// Pass applies the topic's complete runs to each target.
func (l *Loader) Pass(ctx context.Context) ([]Loaded, error) {
	if err := l.Refresh(ctx); err != nil {
		return nil, err
	}
	loaded := make([]Loaded, len(l.Targets))
	errs := takeTurns(ctx, l.Targets, l.Progress, l.stall(), 0, func(ctx context.Context, i int) (err error) {
		loaded[i].Applied, err = l.apply(ctx, l.Targets[i])
		return err
	})
	for i, s := range l.Targets {
		loaded[i].Target, loaded[i].Run, loaded[i].Pending = s.Name, s.At.Run, l.after(s.At.Run)
		if isAstray(errs[i]) {
			errs[i] = l.advise(ctx, s, errs[i])
		}
		errs[i] = l.Explain(s, errs[i])
	}
	return loaded, errors.Join(errs...)
}

func (l *Loader) apply(ctx context.Context, s *Sink) (applied int, err error) {
	if newest := l.Newest(); s.At.Run > 0 && s.At.Mark == (sink.Mark{Run: newest.Number, ID: newest.ID}) {
		return 0, nil
	}
	if err := l.locate(ctx, s); err != nil {
		return 0, err
	}
	before := l.after(s.At.Run)
	err = l.CatchUp(ctx, s)
	if err != nil && ctx.Err() == nil {
		_ = l.locate(ctx, s) // some runs may have gone in
	}
	return before - l.after(s.At.Run), err
}

func (l *Loader) locate(ctx context.Context, s *Sink) error {
	asking, cancel := context.WithTimeout(ctx, l.Answer)
	defer cancel()
	err := s.Locate(asking)
	if err != nil && asking.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("%w after %s, waiting for an answer", errOutOfTime, l.Answer)
	}
	return err
}

// CatchUp implements Supply. It takes a mirror past a run that the topic no longer has in full.
func (l *Loader) CatchUp(ctx context.Context, s *Sink) error {
	err := s.feed(ctx, l.Voice, func(*sink.Delivery) (*sink.Delivery, error) { return l.next(s) })
	if !s.Mirror || !errors.Is(err, publish.ErrIncomplete) {
		return err
	}
	l.Log.Warn("reconciling with all that the topic holds", "sink", s.Name, "cause", err.Error())
	if err := s.Locate(ctx); err != nil {
		return err
	}
	return s.feed(ctx, l.Voice, func(*sink.Delivery) (*sink.Delivery, error) { return l.whole(s), nil })
}

// after counts the topic's runs with a higher number.
func (l *Loader) after(run int64) int {
	if i := slices.IndexFunc(l.runs, func(s publish.Span) bool { return s.Run.Number > run }); i >= 0 {
		return len(l.runs) - i
	}
	return 0
}

func (l *Loader) offer() offer {
	o, held := offer{topic: true}, int64(0)
	for _, span := range l.runs {
		held += span.Run.Inserts - span.Run.Deletes
		if span.Gap {
			held = span.Run.Rows
		}
		o.runs = append(o.runs, offered{Mark: span.Position, mode: span.Mode, lacking: span.Gap, partial: held != span.Run.Rows})
	}
	return o
}

// next returns what a target needs next, or nil if it has all the complete runs.
func (l *Loader) next(s *Sink) (*sink.Delivery, error) {
	next, err := plan(s.Standing, l.offer())
	if next.warning != "" {
		l.Log.Warn(next.warning, "sink", s.Name)
	}
	if next.from == next.to {
		return nil, err
	}
	if s.At.HasData && s.start() != "" && s.start() != "now" && !s.Mirror {
		l.Log.Warn(`it holds data, and gets more as its "start" says`, "sink", s.Name)
	}
	if next.whole {
		return l.whole(s), nil
	}
	d := &sink.Delivery{Mode: next.mode, After: s.At}
	for _, span := range l.runs[next.from:next.to] {
		d.Runs = append(d.Runs, l.From.Run(span, l.SkipForeign))
	}
	return d, nil
}

// whole returns all that the topic holds as a snapshot.
func (l *Loader) whole(s *Sink) *sink.Delivery {
	if s.At.Run >= l.Newest().Number {
		return nil
	}
	return &sink.Delivery{Mode: sink.Mode{Snapshot: true}, After: s.At, Runs: []sink.Run{l.folded(l.spans, l.Newest())}}
}

// folded returns what the spans add up to as a run's rows, checked by END's checksum.
func (l *Loader) folded(spans []publish.Span, run schemas.Run) sink.Run {
	return sink.Run{Run: run, Changes: func(ctx context.Context) (schemas.Stream[schemas.Change], error) {
		all, err := l.From.Fold(ctx, spans, l.SkipForeign, l.Sorter.Fold)
		return rows.AsInserts(rows.Checked(all, &run, func(count int64) error {
			return l.aboutTopic(sink.NeedsRepair("topic %s does not add up to the table of run %d (%d rows against %d, or other values)", l.Topic, run.Number, count, run.Rows))
		})), l.aboutTopic(err)
	}}
}

// Runs implements Supply.
func (l *Loader) Runs(context.Context) (runs []schemas.Run, err error) {
	for _, span := range l.runs {
		runs = append(runs, span.Run)
	}
	return runs, nil
}

// Snapshot implements Supply. Compaction may have taken any but the newest.
func (l *Loader) Snapshot(_ context.Context, at sink.Mark) (*sink.Run, error) {
	if newest := l.Newest(); at.Run > 0 && at == (sink.Mark{Run: newest.Number, ID: newest.ID}) {
		return new(l.folded(l.spans, newest)), nil
	}
	return nil, nil
}
