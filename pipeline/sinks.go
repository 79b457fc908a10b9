package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/publish"
	"github.com/fulldelta/fulldelta/schemas"
)

// tableSink is one of a table's sinks, with what this command has learnt of it.
type tableSink struct {
	sink.Sink
	name  string
	start string // its "start" setting

	wholeTable  bool // it is of use only with every row, not just later changes
	mirror      bool // it can take a snapshot at any time
	lastRunOnly bool // each delivery replaces the one before

	at      sink.Position
	reached int64 // the highest run that it has any part of
	limits  sink.Limits
	down    error // why nothing more is tried with it
	skipped bool  // it waits for a baseline
}

// openSinks lists the table's sinks without connecting. Kafka comes first, so
// that no other sink is ahead of the topic that lost state is recovered from.
func (t *table) openSinks() error {
	c := t.pipeline.config
	t.sinks = nil
	if c.Kafka != nil {
		topic, err := t.topic()
		if err != nil {
			return err
		}
		t.sinks = append(t.sinks, &tableSink{Sink: topic, name: "kafka", start: c.Kafka.Start})
	}
	if c.Files != nil {
		t.sinks = append(t.sinks, &tableSink{Sink: publish.Files(filepath.Join(c.Files.Dir, t.Name)), name: "files", start: c.Files.Start})
	}
	targets, err := t.openTargets("")
	t.sinks = append(t.sinks, targets...)
	return err
}

// mayStart refuses a sink with data but no position, unless it is told where to start or needs no telling.
func (s *tableSink) mayStart() error {
	if s.at.HasData && s.start == "" && !s.mirror && !s.lastRunOnly {
		return fault.Damaged(`it holds data, but no record of which runs; empty it, or set its "start" to beginning, snapshot or now`)
	}
	return nil
}

// failed sorts out a sink's error. One that may pass marks the sink as down,
// and the run goes on without it. Any other is returned, and ends the run.
func (s *tableSink) failed(err error) error {
	if err == nil {
		return nil
	}
	if err = fmt.Errorf("%s: %w", s.name, err); ExitCode(err) != ExitFailed {
		return err
	}
	s.down = err
	return nil
}

func (s *tableSink) locate(ctx context.Context) error {
	at, err := s.Position(ctx)
	if err == nil {
		s.at, s.reached = at, max(s.reached, at.Run)
		if at.Open != nil {
			s.reached = max(s.reached, at.Open.To.Run)
		}
	}
	return err
}

// overtaken reports whether a sink that seems astray has moved since it was asked:
// another process may have delivered, and then pruned, the runs that it seems to lack.
func (s *tableSink) overtaken(ctx context.Context, err error) bool {
	was := s.at
	return errors.Is(err, errAstray) && s.locate(ctx) == nil && !reflect.DeepEqual(s.at, was)
}

// abandon cuts the delivery that was open when the sink was located, if it still is.
func (s *tableSink) abandon(ctx context.Context) error {
	topic, ok := s.Sink.(*publish.Topic)
	if !ok || s.at.Open == nil {
		return nil
	}
	spans, err := topic.Spans(ctx)
	if n := len(spans); n > 0 && !spans[n-1].Closed && spans[n-1].Run.ID == s.at.Open.To.ID {
		err = topic.Cut(ctx, spans[n-1], nil)
	}
	if err != nil {
		return err
	}
	return s.locate(ctx)
}

// ask locates a sink, and returns what it needs next.
func (t *table) ask(ctx context.Context, s *tableSink) (*sink.Delivery, error) {
	if err := s.locate(ctx); err != nil {
		return nil, err
	}
	for {
		if d, err := t.pending(ctx, s); !s.overtaken(ctx, err) {
			return d, err
		}
	}
}

// locateSinks asks every sink where it is, and refuses to go on if one holds
// what the state cannot explain, unless a baseline is to put an end to that.
func (t *table) locateSinks(ctx context.Context, baseline bool) error {
	if err := t.openSinks(); err != nil {
		return err
	}
	for _, s := range t.sinks {
		_, err := t.ask(ctx, s)
		if baseline && errors.Is(err, errAstray) {
			s.skipped, err = true, s.abandon(ctx)
		}
		if err := s.failed(err); err != nil {
			return err
		}
		if baseline && s.down != nil {
			return fmt.Errorf("a baseline must be numbered past every sink; %w", s.down)
		}
	}
	return nil
}

// checkSinks learns the sinks' limits, and changes nothing.
func (t *table) checkSinks(ctx context.Context, schema *schemas.Table) error {
	return t.prepareSinks(ctx, schema, true)
}

// readySinks is the last step before a commit: once it has passed, every sink can
// take the run. It returns their limits, to be stored with it.
func (t *table) readySinks(ctx context.Context, g *guard) (map[string]json.RawMessage, error) {
	if err := t.prepareSinks(ctx, g.run.Table, false); err != nil {
		return nil, err
	}
	stored := map[string]json.RawMessage{}
	for _, s := range t.sinks {
		s.skipped = false
		if g.Total() > 0 {
			if err := s.limits.Gate(&g.run.Run)(g.largest); err != nil {
				return nil, err
			}
		}
		var err error
		if stored[s.name], err = json.Marshal(s.limits); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

// prepareSinks lets the last run's limits stand in for a sink that is down,
// provided that they were for the same schema.
func (t *table) prepareSinks(ctx context.Context, schema *schemas.Table, dry bool) (err error) {
	for _, s := range t.sinks {
		if s.down == nil {
			s.limits, err = s.Prepare(ctx, schema, dry)
			if err := s.failed(err); err != nil {
				return err
			}
		}
		if s.down == nil {
			continue
		}
		last := t.history.Latest()
		if last == nil || !last.Table.Equal(schema) || json.Unmarshal(last.Limits[s.name], &s.limits) != nil {
			// Without its mark, or the read would be retried for the sink's sake.
			return fmt.Errorf("%s; nothing was stored, as it is not known whether the sink can take this table", s.down.Error())
		}
	}
	return nil
}

// sinksDown reports the sinks that were left behind.
func (t *table) sinksDown() error {
	var errs []error
	for _, s := range t.sinks {
		if s.down != nil {
			errs = append(errs, fmt.Errorf("%w; the changes are stored, and the next run delivers them", s.down))
		}
	}
	return errors.Join(errs...)
}
