package delivery

import (
	"context"
	"errors"
	"fmt"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/pipeline/internal/archive"
	"github.com/fulldelta/fulldelta/pipeline/internal/progress"
	"github.com/fulldelta/fulldelta/state"
)

// Sender delivers a table's stored runs.
type Sender struct {
	Archive  *archive.Archive
	Progress *progress.Tracker

	// These are for remedies.
	Table    string
	HasTopic bool
}

// Ask locates a sink, and returns what it needs next.
func (d Sender) Ask(ctx context.Context, s *Sink) (*sink.Delivery, error) {
	if err := s.Locate(ctx); err != nil {
		return nil, err
	}
	for {
		next, err := d.Pending(ctx, s)
		if !s.overtaken(ctx, err) {
			return next, err
		}
	}
}

// Pending returns what a located sink needs next, or nil if it is up to date.
func (d Sender) Pending(ctx context.Context, s *Sink) (*sink.Delivery, error) {
	if err := d.catchUp(ctx, s); err != nil {
		return nil, err
	}
	stored, o, err := d.offer(ctx, s.Standing)
	if err != nil {
		return nil, err
	}
	next, err := plan(s.Standing, o)
	if next.from == next.to {
		return nil, d.advise(err)
	}
	runs := stored[next.from:next.to]
	if open := s.At.Open; open != nil {
		err = d.Archive.Retains(ctx, next.mode, runs)
		if errors.Is(err, fault.ErrConfig) {
			err = astray("its delivery up to run %d cannot be finished (%s)", open.To.Run, err)
		}
		if err != nil {
			return nil, d.advise(err)
		}
	}
	return d.delivery(next.mode, s.At, runs), nil
}

// catchUp reads the state again if a sink is ahead of it: another process may have stored a run just now.
func (d Sender) catchUp(ctx context.Context, s *Sink) error {
	if last := d.Archive.Latest(); s.reached > 0 && (last == nil || s.reached > last.Number) {
		return d.Archive.Read(ctx)
	}
	return nil
}

func (d Sender) offer(ctx context.Context, s Standing) (stored []*state.Manifest, o offer, err error) {
	if last := d.Archive.Latest(); last != nil {
		stored, err = d.Archive.After(ctx, s.needsFrom(last.Number)-1)
	}
	for _, m := range stored {
		o.runs = append(o.runs, offered{Mark: markOf(m), lacking: !d.Archive.HasChanges(m), baseline: m.Base == state.Baseline, partial: m.Partial})
	}
	return stored, o, err
}

// advise says what to do about a sink that is astray.
func (d Sender) advise(err error) error {
	const cause = "%w, so the state is lost, stale or not this sink's. "
	lost, ok := errors.AsType[*Astray](err)
	if !ok {
		return err
	}
	remedy := fmt.Sprintf(`"producer run --baseline %s"`, d.Table)
	if lost.pruned {
		return fault.Damaged(cause+"Empty the sink, or drop a target, to have it start again from the snapshot, or go on without those changes with %s", err, remedy)
	} else if d.HasTopic {
		remedy = fmt.Sprintf(`"producer recover %s" rebuilds it from the topic; failing that, %s`, d.Table, remedy)
	}
	return fault.Damaged(cause+"Restore the newest state if you can. Otherwise %s goes on from the table as it is now, without the changes in between", err, remedy)
}

func (d Sender) delivery(mode sink.Mode, after sink.Position, runs []*state.Manifest) *sink.Delivery {
	next := &sink.Delivery{Mode: mode, After: after}
	for _, m := range runs {
		next.Runs = append(next.Runs, d.Archive.Events(mode, m))
	}
	return next
}

func markOf(m *state.Manifest) sink.Mark { return sink.Mark{Run: m.Number, ID: m.ID} }
