package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// maxRaces bounds how often a delivery starts again because another process got in first.
const maxRaces = 50

type moment int

const (
	beforeCapture moment = iota
	afterCapture
)

// deliver brings each sink that is up to the newest run. Before a capture it leaves
// out those that keep one delivery only, or the new run would wipe the pending ones.
func (t *table) deliver(ctx context.Context, when moment) error {
	var errs []error
	for _, s := range t.sinks {
		if s.down == nil && !s.skipped && (when == afterCapture || !s.lastRunOnly) {
			errs = append(errs, s.failed(t.catchUp(ctx, s)))
		}
	}
	return errors.Join(errs...)
}

func (t *table) catchUp(ctx context.Context, s *tableSink) error {
	return t.feed(ctx, s, func(*sink.Delivery) (*sink.Delivery, error) { return t.pending(ctx, s) })
}

// feed gives a sink deliveries until next has no more. next is told the last one that succeeded.
func (t *table) feed(ctx context.Context, s *tableSink, next func(done *sink.Delivery) (*sink.Delivery, error)) error {
	var done *sink.Delivery
	for range maxRaces {
		d, err := next(done)
		if s.overtaken(ctx, err) {
			continue
		}
		if d == nil || err != nil {
			return err
		}
		switch err = t.send(ctx, s, *d); {
		case errors.Is(err, sink.ErrMoved):
			err = s.locate(ctx)
		case err == nil && d.Replay:
			s.at, done = sink.Position{Mark: s.at.Mark}, d
		case err == nil:
			s.at, done = sink.Position{Mark: d.Runs[len(d.Runs)-1].Mark()}, d
		}
		if err != nil {
			return err
		}
	}
	return fault.Busy("other processes keep writing to it; run again when they have finished")
}

// errAstray marks a sink that no stored run follows on from.
var errAstray = errors.New("the state is lost, stale or not this sink's")

func (t *table) astray(format string, args ...any) error {
	remedy := fmt.Sprintf(`"producer run --baseline %s"`, t.Name)
	if t.pipeline.config.Kafka != nil {
		remedy = fmt.Sprintf(`"producer recover %s" rebuilds it from the topic; failing that, %s`, t.Name, remedy)
	}
	return fault.Damaged("%s, so %w. Restore the newest state if you can. Otherwise %s goes on from the table as it is now, without the changes in between",
		fmt.Sprintf(format, args...), errAstray, remedy)
}

// catchUpHistory reads the state again if a sink is ahead of it: another process may have stored a run just now.
func (t *table) catchUpHistory(ctx context.Context, s *tableSink) error {
	if last := t.history.Latest(); s.reached > 0 && (last == nil || s.reached > last.Number) {
		return t.readHistory(ctx)
	}
	return nil
}

// pending returns what a sink needs next, or nil if it is up to date.
func (t *table) pending(ctx context.Context, s *tableSink) (*sink.Delivery, error) {
	if err := t.catchUpHistory(ctx, s); err != nil {
		return nil, err
	}
	last := t.history.Latest()
	switch {
	case s.at.Open != nil:
		return t.unfinished(ctx, s.at)
	case s.at.Run == 0:
		return t.first(ctx, s)
	case last == nil:
		return nil, t.astray("it has run %d, but no run is stored", s.at.Run)
	case s.at.Mark == markOf(last):
		return nil, nil
	}
	known, err := t.history.Run(ctx, s.at.Run)
	if err != nil {
		return nil, err
	}
	later, err := t.history.After(ctx, s.at.Run)
	if err != nil {
		return nil, err
	}
	// After a break, only a baseline can take the sink on.
	var broken error
	if s.at.Run > last.Number {
		broken = t.astray("it has run %d, but the newest stored run is %d", s.at.Run, last.Number)
	} else if known == nil || known.ID != s.at.ID {
		broken = t.astray("its run %d is not the stored run of that number", s.at.Run)
	}
	from := 0
	for i, m := range later {
		if !t.hasChanges(m) {
			broken = fault.Damaged(`it has run %d, but the changes of run %d are no longer stored, so %w. Empty the sink, or drop a target, to have it start again from the snapshot, or go on without those changes with "producer run --baseline %s"`,
				s.at.Run, m.Number, errAstray, t.Name)
		} else if broken != nil && m.Base == state.Baseline {
			broken, from = nil, i
		}
	}
	if broken != nil && s.mirror && known != nil && known.ID == s.at.ID {
		return t.delivery(sink.Mode{Snapshot: true}, s.at, last), nil
	} else if broken != nil {
		return nil, broken
	}
	return t.delivery(sink.Mode{}, s.at, later[from:]...), nil
}

// first returns the delivery for a sink that has no position.
func (t *table) first(ctx context.Context, s *tableSink) (*sink.Delivery, error) {
	if err := s.mayStart(); err != nil {
		return nil, err
	}
	last := t.history.Latest()
	if last == nil {
		return nil, nil
	} else if s.start == "now" {
		return t.delivery(sink.Mode{Silent: true}, s.at, last), nil
	}
	all, err := t.history.After(ctx, 0)
	if err != nil {
		return nil, err
	}
	complete := !slices.ContainsFunc(all, func(m *state.Manifest) bool { return !t.hasChanges(m) })
	switch {
	case s.start == "beginning" && !complete:
		return nil, fault.Config(`"start" is beginning, but the first runs are no longer stored; set it to snapshot`)
	case s.start == "snapshot" || !complete || s.start == "" && s.wholeTable && !s.at.HasData && last.Partial:
		return t.delivery(sink.Mode{Snapshot: true}, s.at, last), nil
	}
	return t.delivery(sink.Mode{}, s.at, all...), nil
}

// unfinished returns the delivery that someone has left open.
func (t *table) unfinished(ctx context.Context, at sink.Position) (*sink.Delivery, error) {
	open := at.Open
	runs, err := t.between(ctx, open.From, open.To.Run)
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 || runs[0].Number != open.From || markOf(runs[len(runs)-1]) != open.To {
		return nil, t.astray("it has part of run %d, which is not stored", open.To.Run)
	}
	if err := t.checkStored(ctx, open.Mode, runs); ExitCode(err) == ExitConfig {
		return nil, t.astray("its delivery up to run %d cannot be finished (%s)", open.To.Run, err.Error())
	} else if err != nil {
		return nil, err
	}
	return t.delivery(open.Mode, at, runs...), nil
}

// between returns the stored runs from one number to another, both included.
func (t *table) between(ctx context.Context, from, to int64) ([]*state.Manifest, error) {
	runs, err := t.history.After(ctx, from-1)
	return slices.DeleteFunc(slices.Clone(runs), func(m *state.Manifest) bool { return m.Number > to }), err
}

// hasChanges reports whether the changes that led to a run are known.
func (t *table) hasChanges(m *state.Manifest) bool {
	return m.Base != state.Recovered && t.history.HasLog(m)
}

// checkStored checks that all is retained that the mode sends of the runs.
func (t *table) checkStored(ctx context.Context, mode sink.Mode, runs []*state.Manifest) error {
	for _, m := range runs {
		if mode.Snapshot {
			if _, _, err := t.lineage(ctx, m); err != nil {
				return err
			}
		} else if !mode.Silent && !t.hasChanges(m) {
			return fault.Config(`the changes of run %d are no longer stored; "producer runs" shows which are, and "keep_runs" keeps more`, m.Number)
		}
	}
	return nil
}

func markOf(m *state.Manifest) sink.Mark { return sink.Mark{Run: m.Number, ID: m.ID} }

func (t *table) delivery(mode sink.Mode, after sink.Position, runs ...*state.Manifest) *sink.Delivery {
	d := &sink.Delivery{Mode: mode, After: after}
	for _, m := range runs {
		d.Runs = append(d.Runs, sink.Run{Run: m.Run, Changes: func(ctx context.Context) (schemas.Stream[schemas.Change], error) {
			if !mode.Snapshot {
				return t.history.Changes(ctx, m)
			}
			rows, err := t.snapshot(ctx, m)
			return asInserts(rows), err
		}})
	}
	return d
}
