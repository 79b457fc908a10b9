package delivery

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/pipeline/internal/progress"
	"github.com/fulldelta/fulldelta/publish"
	"github.com/fulldelta/fulldelta/schemas"
)

// maxRaces bounds how often a delivery starts again because another process got in first.
const maxRaces = 50

var errWriters = fault.Busy("other processes keep writing to it; run again when they have finished")

// Sink is one of a table's sinks, with what this command has learnt of it.
type Sink struct {
	sink.Sink
	Name  string
	Place string // a topic's name or a folder's path, which its Name leaves out
	Standing

	Connection string // of a target
	Grouped    bool   // it is a target of a group, and so takes its runs in a joint

	FoundAt int64 // its run when it was first located
	Down    error // why nothing more is tried with it
	Held    error // why a repair has to leave it, with the other mirrors of its joint

	Inseparable bool // a repair gives it no run by itself, and only mends it with those

	reached int64          // the highest run that it has any part of
	schema  *schemas.Table // a topic's newest, if a baseline has looked
	limits  sink.Limits
	record  record
	phase   atomic.Pointer[progress.Phase] // of its last delivery

	awaits  string     // the table that its joint was last seen to wait for
	crossed *sink.Mark // its last run before a baseline that this command has taken it over

	located    bool
	foundEmpty bool // when it was first located
	skipped    bool // it waits for a baseline
	postponed  bool // it waits until the capture is done
	refusing   bool // because it could not take its pending runs
	wantsNet   bool
	told       bool // Down is in the error of the capture
}

// Locate asks the sink where it is.
func (s *Sink) Locate(ctx context.Context) error {
	at, err := s.Position(ctx)
	if err != nil {
		return err
	}
	if !s.located {
		s.located, s.FoundAt, s.foundEmpty = true, at.Run, at.Run == 0 && at.Open == nil && !at.HasData
	}
	if s.Follower {
		s.Served, s.Obeyed = at.Started != "", at.Started
	}
	s.At, s.reached = at, max(s.reached, at.Run)
	if at.Open != nil {
		s.reached = max(s.reached, at.Open.To.Run)
	}
	return nil
}

// Topic returns the sink if it is a topic, and otherwise nil.
func (s *Sink) Topic() *publish.Topic {
	topic, _ := s.Sink.(*publish.Topic)
	return topic
}

// Joinable returns a target as one that can share a transaction, which all can.
func (s *Sink) Joinable() sink.Joinable {
	joinable, _ := s.Sink.(sink.Joinable)
	return joinable
}

// dig looks at the sink's data for runs that its position does not show.
func (s *Sink) dig(ctx context.Context) error {
	if topic := s.Topic(); topic != nil {
		survey, err := publish.NewSurvey(ctx, topic, nil, false)
		s.reached = max(s.reached, survey.Highest)
		if n := len(survey.Spans); n > 0 {
			s.schema = survey.Spans[n-1].Run.Table
		}
		return err
	} else if traced, ok := s.Sink.(sink.Traceable); ok && s.At.HasData {
		trace, err := traced.Trace(ctx)
		s.reached = max(s.reached, trace.Run)
		return err
	}
	return nil
}

func isAstray(err error) bool {
	_, is := errors.AsType[*astrayError](err)
	return is
}

// overtaken reports whether a sink that seems astray has moved since it was asked:
// another process may have delivered, and then pruned, the runs that it seems to lack.
func (s *Sink) overtaken(ctx context.Context, err error) bool {
	was := s.At
	return isAstray(err) && s.Locate(ctx) == nil && !reflect.DeepEqual(s.At, was)
}

// abandon cuts the delivery that was open when the sink was located, if it still is.
func (s *Sink) abandon(ctx context.Context) error {
	topic := s.Topic()
	if topic == nil || s.At.Open == nil {
		return nil
	}
	spans, err := topic.Spans(ctx)
	if n := len(spans); n > 0 && !spans[n-1].Closed && spans[n-1].Run.ID == s.At.Open.To.ID {
		err = topic.Cut(ctx, spans[n-1], nil)
	}
	if err != nil {
		return err
	}
	return s.Locate(ctx)
}

// feed gives the sink deliveries until next has no more. next is told the last one that succeeded.
func (s *Sink) feed(ctx context.Context, voice Voice, next func(done *sink.Delivery) (*sink.Delivery, error)) error {
	var done *sink.Delivery
	for range maxRaces {
		d, err := next(done)
		if s.overtaken(ctx, err) {
			continue
		}
		if d == nil || err != nil {
			return err
		}
		s.noteBaseline(voice, stepsOf(d))
		err = s.Send(ctx, voice.Progress, *d)
		switch {
		case errors.Is(err, sink.ErrMoved):
			err = s.Locate(ctx)
		case err == nil && d.Replay:
			s.At, done = sink.Position{Mark: s.At.Mark}, d
		case err == nil:
			s.At, done = sink.Position{Mark: d.Runs[len(d.Runs)-1].Mark()}, d
		}
		if err != nil {
			return err
		}
	}
	return errWriters
}

// noteBaseline warns if the steps take the sink from its position over a baseline, and remembers where it was.
func (s *Sink) noteBaseline(voice Voice, steps []sink.Step) {
	at := s.At.Mark
	for _, step := range steps {
		if step.Run.Source.Baseline && at.Run > 0 && step.Mode == (sink.Mode{}) {
			voice.warnOfBaseline(s)
			s.crossed = cmp.Or(s.crossed, &at)
			return
		}
		at = step.Run.Mark()
	}
}

func eventsOf(step sink.Step) int64 {
	switch {
	case step.Snapshot:
		return step.Run.Rows
	case step.Silent:
		return 0
	}
	return step.Run.Total()
}

// Send is Deliver as a phase.
func (s *Sink) Send(ctx context.Context, tracker *progress.Tracker, d sink.Delivery) error {
	before := make([]int64, len(d.Runs)+1) // the events ahead of each run
	for i, run := range d.Runs {
		before[i+1] = before[i] + eventsOf(sink.Step{Mode: d.Mode, Run: run})
	}
	phase := tracker.Begin("deliver", s.Name, before[len(d.Runs)])
	defer phase.End()
	s.phase.Store(phase)
	d.Runs = slices.Clone(d.Runs)
	for i, run := range d.Runs {
		d.Runs[i].Changes = func(ctx context.Context) (schemas.Stream[schemas.Change], error) {
			changes, err := run.Changes(ctx)
			if err != nil {
				return nil, err
			}
			phase.Rows.Store(before[i]) // a sink that retries reads the run again
			return progress.Meter(phase, changes), nil
		}
	}
	return s.Deliver(ctx, &d)
}
