package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/publish"
	"github.com/fulldelta/fulldelta/schemas"
)

const restartTarget = `to go on without the missing changes, delete the target's row in fulldelta_position, and set its "start" to snapshot (which sends every row again) or now`

// loader feeds one table's targets from its topic. It keeps their positions from pass to pass.
type loader struct {
	*table
	skipForeign bool

	from  *publish.Topic
	spans []publish.Span // the closed ones
	runs  []publish.Span // those of them that moved the topic's position
}

func (l *loader) load(ctx context.Context, t *table, r *Loaded) error {
	r.Targets = []LoadedTarget{}
	if l.table == nil {
		if err := l.open(t); err != nil {
			return err
		}
	}
	l.phase = t.phase // each pass is watched anew
	spans, err := l.from.Spans(ctx)
	if err != nil {
		return err
	}
	l.spans = closed(spans)
	l.runs = slices.DeleteFunc(slices.Clone(l.spans), func(s publish.Span) bool { return s.Replay || s.Position.ID != s.Run.ID })
	var errs []error
	for _, s := range l.sinks {
		status := LoadedTarget{Target: s.name}
		if err := l.loadTarget(ctx, s, &status); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", s.name, err))
		}
		r.Targets = append(r.Targets, status)
	}
	return errors.Join(errs...)
}

func (l *loader) open(t *table) (err error) {
	if l.from, err = t.topic(); err != nil {
		return err
	}
	if t.sinks, err = t.openTargets("kafka"); err == nil {
		l.table = t
	}
	return err
}

func (l *loader) loadTarget(ctx context.Context, s *tableSink, status *LoadedTarget) error {
	status.Run, status.Pending = s.at.Run, l.after(s.at.Run)
	if s.at.Run > 0 && len(l.runs) > 0 && s.at.Mark == l.runs[len(l.runs)-1].Position {
		return nil
	}
	if err := s.locate(ctx); err != nil {
		return err
	}
	before := l.after(s.at.Run)
	err := l.feed(ctx, s, func(*sink.Delivery) (*sink.Delivery, error) { return l.next(ctx, s) })
	if errors.Is(err, publish.ErrIncomplete) && !s.mirror {
		err = fmt.Errorf("%w; %s", err, restartTarget)
	} else if errors.Is(err, publish.ErrIncomplete) {
		l.log.Warn("reconciling with all that the topic holds", "sink", s.name, "cause", err.Error())
		if err = s.locate(ctx); err == nil {
			err = l.feed(ctx, s, func(*sink.Delivery) (*sink.Delivery, error) { return l.folded(s), nil })
		}
	}
	if err != nil && ctx.Err() == nil {
		_ = s.locate(ctx) // some runs may have gone in
	}
	status.Run, status.Pending = s.at.Run, l.after(s.at.Run)
	status.Applied = before - status.Pending
	return err
}

// after counts the topic's runs with a higher number.
func (l *loader) after(run int64) int {
	if i := slices.IndexFunc(l.runs, func(s publish.Span) bool { return s.Run.Number > run }); i >= 0 {
		return len(l.runs) - i
	}
	return 0
}

// next returns what a target needs next, or nil if it has all the complete runs.
func (l *loader) next(ctx context.Context, s *tableSink) (*sink.Delivery, error) {
	if s.at.Run == 0 {
		return l.start(s)
	}
	at := slices.IndexFunc(l.runs, func(span publish.Span) bool { return span.Position == s.at.Mark })
	switch {
	case at >= 0:
		return l.deliveryOf(s, l.runs[at+1:]), nil
	case s.mirror && l.after(s.at.Run) > 0 && !slices.ContainsFunc(l.runs, func(span publish.Span) bool { return span.Run.Number == s.at.Run }):
		l.log.Warn("reconciling with all that the topic holds, as it starts after the target's run", "sink", s.name)
		return l.folded(s), nil
	}
	// Another loader may have applied a run that ended after the markers were read.
	if spans, err := l.from.Spans(ctx); err != nil || slices.ContainsFunc(spans, func(span publish.Span) bool { return span.Position == s.at.Mark }) {
		return nil, err
	}
	return nil, fault.Damaged("it has run %d, which is not in topic %s; check the topic's name, or, %s", s.at.Run, l.Topic, restartTarget)
}

// start returns the delivery for a target that has no position.
func (l *loader) start(s *tableSink) (*sink.Delivery, error) {
	if err := s.mayStart(); err != nil || len(l.runs) == 0 {
		return nil, err
	}
	switch s.start {
	case "now":
		last := l.runs[len(l.runs)-1]
		last.Mode = sink.Mode{Silent: true}
		return l.deliveryOf(s, []publish.Span{last}), nil
	case "snapshot":
		return l.folded(s), nil
	}
	if s.lastRunOnly && l.runs[0].Snapshot && len(l.runs) > 1 {
		return l.folded(s), nil // a second delivery would wipe the snapshot
	}
	var rows int64
	for _, span := range l.runs {
		rows += span.Run.Inserts - span.Run.Deletes
	}
	if last := l.runs[len(l.runs)-1].Run; s.wholeTable && !s.at.HasData && rows != last.Rows {
		l.log.Warn(`the topic does not hold the whole table, as after a baseline, "compare_to" or "start: now", so the target will not either`, "sink", s.name)
	}
	return l.deliveryOf(s, l.runs), nil
}

// deliveryOf returns the first of the runs that were sent in the same way.
func (l *loader) deliveryOf(s *tableSink, runs []publish.Span) *sink.Delivery {
	if len(runs) == 0 {
		return nil
	}
	d := &sink.Delivery{Mode: runs[0].Mode, After: s.at}
	for _, span := range runs {
		if span.Mode != d.Mode {
			break
		}
		d.Runs = append(d.Runs, l.from.Run(span, l.skipForeign))
	}
	return d
}

// folded returns all that the topic holds as a snapshot, checked by END's checksum.
func (l *loader) folded(s *tableSink) *sink.Delivery {
	last := l.runs[len(l.runs)-1].Run
	if s.at.Run >= last.Number {
		return nil
	}
	return &sink.Delivery{Mode: sink.Mode{Snapshot: true}, After: s.at, Runs: []sink.Run{{Run: last,
		Changes: func(ctx context.Context) (schemas.Stream[schemas.Change], error) {
			rows, err := l.from.Fold(ctx, l.spans, l.skipForeign, l.lastOfEachKey)
			return asInserts(checked(rows, &last, func(count int64) error {
				return fault.Damaged(`topic %s does not add up to the table of run %d (%d rows against %d, or other values); "producer replay %s --snapshot" sends every row again`,
					l.Topic, last.Number, count, last.Rows, l.Name)
			})), err
		}}}}
}
