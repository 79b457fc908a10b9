package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/publish"
)

// aboutTopic says where a topic that needs a repair can get one.
func (l *Loader) aboutTopic(err error) error {
	switch {
	case !errors.Is(err, sink.ErrRepair):
		return err
	case l.HasState:
		return fault.WithRemedy(err, l.Command("repair"))
	}
	return fault.Damaged(`%s; run "producer repair" for this table where its state is`, err.Error())
}

// Explain names the target in an error of its own, and says what to do about it.
func (l *Loader) Explain(s *Sink, err error) error {
	if err == nil {
		return nil
	} else if errors.Is(err, sink.ErrRepair) && fault.Remedy(err) == nil {
		err = fault.WithRemedy(err, l.Command("repair"))
	}
	return fmt.Errorf("%s: %w", s.Name, err)
}

// RefuseAhead refuses a located target that holds what the topic cannot explain.
func (l *Loader) RefuseAhead(ctx context.Context, s *Sink) error {
	if _, err := plan(s.Standing, l.offer()); StateAtFault(err) {
		return l.advise(ctx, s, err)
	}
	return nil
}

// advise says what to do about a target that is astray, unless another loader
// has just applied a run that ended after the markers were read.
func (l *Loader) advise(ctx context.Context, s *Sink, cause error) error {
	if !StateAtFault(cause) {
		return sink.NeedsRepair("it has run %d, and topic %s no longer has the runs after that one by one", s.At.Run, l.Topic)
	}
	spans, err := l.From.Spans(ctx)
	if err != nil || slices.ContainsFunc(spans, func(span publish.Span) bool { return span.Position == s.At.Mark }) {
		return l.aboutTopic(err)
	}
	at, err := l.From.Position(ctx)
	if at.HasData {
		err = sink.NeedsRepair("topic %s has lost its markers", l.Topic)
	}
	if err != nil {
		return l.aboutTopic(err)
	}
	if l.HasState {
		return fault.Damaged(`it has run %d, which is not in topic %s. Check the topic's name. If the topic was lost or put back, "%s" fills it again. If the state was lost too, run "%s" and "%s"`,
			s.At.Run, l.Topic, l.Command("run"), l.Command("run --baseline"), l.Command("repair"))
	}
	return fault.Damaged(`it has run %d, which is not in topic %s. Check the topic's name. If the topic was lost or put back, "producer run" fills it again. `+
		`If the state was lost too, run "producer run --baseline" and "producer repair" for this table where its state is, or drop the target to have it filled again`, s.At.Run, l.Topic)
}
