package delivery

import (
	"cmp"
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
	Lazy     bool // a pass reads the older markers only if a target needs them

	older *olderMarkers // nil if spans are all

	failure error          // of the last pass, if the markers could not be read
	spans   []publish.Span // all that are closed, as of Refresh
	runs    []publish.Span // those of them that moved the topic's position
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
	l.take(spans)
	return nil
}

func (l *Loader) take(spans []publish.Span) {
	l.spans, l.older = Closed(spans), nil
	l.runs = slices.DeleteFunc(slices.Clone(l.spans), func(s publish.Span) bool {
		return s.Replay && !s.Gap || s.Position.Run == 0 || s.Position.ID != s.Run.ID
	})
}

// Newest returns the topic's last run, or the zero Run.
func (l *Loader) Newest() schemas.Run {
	if len(l.runs) == 0 {
		return schemas.Run{}
	}
	return l.runs[len(l.runs)-1].Run
}

// Pass applies the topic's complete runs to each target, but for those that Joints serves. Report then tells how they stand.
func (l *Loader) Pass(ctx context.Context) {
	l.failure = l.refreshForPass(ctx)
	for _, s := range l.Targets {
		s.Down, s.located = l.failure, false
	}
	if l.failure != nil {
		return
	}
	due := slices.DeleteFunc(slices.Clone(l.Targets), func(s *Sink) bool { return s.Grouped || l.isCurrent(s) })
	errs := takeTurns(ctx, due, l.Progress, l.stall(), 0, func(ctx context.Context, i int) error { return l.apply(ctx, due[i]) })
	for i, s := range due {
		if isAstray(errs[i]) {
			errs[i] = l.advise(ctx, s, errs[i])
		}
		s.Down = l.Explain(s, errs[i])
	}
}

// Report says what the last pass has done to each target.
func (l *Loader) Report(ctx context.Context) ([]Loaded, error) {
	if l.failure != nil {
		return nil, l.failure
	}
	var all []Loaded
	var errs []error
	for _, s := range l.Targets {
		one := Loaded{Target: s.Name, Run: s.At.Run, Pending: l.after(ctx, s.At.Run)}
		if s.located {
			one.Applied = l.after(ctx, s.FoundAt) - one.Pending
		}
		all, errs = append(all, one), append(errs, s.Down)
	}
	return all, errors.Join(errs...)
}

// isCurrent reports whether a target was last seen with the newest run.
func (l *Loader) isCurrent(s *Sink) bool {
	return s.At.Run > 0 && s.At.Mark == sink.MarkOf(l.Newest())
}

func (l *Loader) apply(ctx context.Context, s *Sink) error {
	if err := l.locate(ctx, s); err != nil {
		return err
	}
	err := l.CatchUp(ctx, s)
	if err != nil && ctx.Err() == nil {
		_ = l.locate(ctx, s) // some runs may have gone in
	}
	return err
}

func (l *Loader) strand(s *Sink) *strand {
	return &strand{Sink: s, Voice: l.Voice, Patience: l.Patience, from: l, sorter: l.Sorter}
}

// errOvertaken says that another loader has applied a run that ended after the markers were read.
var errOvertaken = errors.New("another loader is ahead")

func (l *Loader) backlog(ctx context.Context, s *Sink) (b backlog, err error) {
	l, err = l.reaching(ctx, s)
	if err != nil {
		return b, err
	}
	if i := slices.IndexFunc(l.runs, func(span publish.Span) bool { return span.Position == s.At.Mark }); i >= 0 {
		b.held = &l.runs[i].Run
	}
	for ahead := (&Sink{Name: s.Name, Standing: s.Standing}); ; {
		next, err := l.next(ahead)
		if isAstray(err) {
			return b, cmp.Or(l.advise(ctx, ahead, err), errOvertaken)
		} else if next == nil {
			return b, err
		}
		b.steps = append(b.steps, stepsOf(next)...)
		ahead.At = sink.Position{Mark: next.Runs[len(next.Runs)-1].Mark()}
	}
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
	err := s.feed(ctx, l.Voice, func(*sink.Delivery) (*sink.Delivery, error) {
		from, err := l.reaching(ctx, s)
		if err != nil {
			return nil, err
		}
		return from.next(s)
	})
	if !s.Mirror || !errors.Is(err, publish.ErrIncomplete) {
		return l.strand(s).passRejected(ctx, err)
	}
	l.Log.Warn("reconciling with all that the topic holds", "sink", s.Name, "cause", err.Error())
	if err := s.Locate(ctx); err != nil {
		return err
	}
	all, err := l.withAllMarkers(ctx)
	if err != nil {
		return err
	}
	return s.feed(ctx, l.Voice, func(*sink.Delivery) (*sink.Delivery, error) { return all.whole(s), nil })
}

// after counts the topic's runs with a higher number.
func (l *Loader) after(ctx context.Context, run int64) int {
	if l.older != nil && run < l.runs[0].Run.Number {
		if all, err := l.withAllMarkers(ctx); err == nil { // or else there are at least the recent ones
			l = all
		}
	}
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
func (l *Loader) Runs(ctx context.Context) (runs []schemas.Run, err error) {
	l, err = l.withAllMarkers(ctx)
	if err != nil {
		return nil, err
	}
	for _, span := range l.runs {
		runs = append(runs, span.Run)
	}
	return runs, nil
}

// Snapshot implements Supply. Compaction may have taken any but the newest.
func (l *Loader) Snapshot(ctx context.Context, at sink.Mark) (*sink.Run, error) {
	l, err := l.withAllMarkers(ctx)
	if err != nil {
		return nil, err
	}
	if newest := l.Newest(); at.Run > 0 && at == sink.MarkOf(newest) {
		return new(l.folded(l.spans, newest)), nil
	}
	return nil, nil
}
