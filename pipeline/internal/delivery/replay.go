package delivery

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/publish"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// Replay sends stored runs again.
type Replay struct {
	Sender
	From, To int64 // as in pipeline.ReplayOptions
	Since    time.Time
	Snapshot bool
}

// Live brings the table's own topic up to date first, and must leave it so. It returns the runs that it sent.
func (r Replay) Live(ctx context.Context, s *Sink, keepRuns int) ([]*state.Manifest, error) {
	sent, err := r.send(ctx, s, func(runs []*state.Manifest) (*sink.Delivery, error) {
		const remedy = "which would leave the topic on old values; send it to another with --topic"
		if last := r.Archive.Latest(); runs[len(runs)-1].Number != last.Number {
			return nil, fault.Config("the replay stops short of run %d, %s", last.Number, remedy)
		}
		if i := slices.IndexFunc(runs[1:], func(m *state.Manifest) bool { return m.Base == state.Baseline }); i >= 0 {
			return nil, fault.Config("the replay starts before the baseline of run %d, %s", runs[i+1].Number, remedy)
		}
		// Older logs are kept only for a sink that is behind, so without a lock any run may prune them.
		if !r.Archive.Alone && len(runs) > keepRuns {
			return nil, fault.Config(`a run may prune the changes of run %d during the replay; start at run %d, or raise "keep_runs" for all workers`, runs[0].Number, runs[len(runs)-keepRuns].Number)
		}
		return r.Pending(ctx, s)
	})
	if errors.Is(err, sink.ErrRepair) || isAstray(err) {
		err = r.Explain(s, err)
	}
	return sent, err
}

// Aside sends to a topic that takes only replays.
func (r Replay) Aside(ctx context.Context, topic *publish.Topic, name string) ([]*state.Manifest, error) {
	s := &Sink{Sink: topic, Name: "kafka"}
	sent, err := r.send(ctx, s, func([]*state.Manifest) (*sink.Delivery, error) {
		spans, err := topic.Spans(ctx)
		switch {
		case err != nil:
			return nil, err
		case s.At.Run > 0 || s.At.Open != nil && !s.At.Open.Replay:
			return nil, fault.Config("topic %s is fed by runs of its own; choose another --topic", name)
		case s.At.HasData && len(spans) == 0:
			return nil, fault.Damaged("topic %s holds data that is not from a replay; choose a new --topic", name)
		case s.At.Open == nil:
			return nil, nil
		}
		if err := r.Archive.Read(ctx); err != nil {
			return nil, err
		}
		d, err := r.Pending(ctx, s)
		if isAstray(err) {
			return nil, fault.Damaged("topic %s holds an unfinished replay of runs that are not stored; choose a new --topic", name)
		}
		return d, err
	})
	if errors.Is(err, sink.ErrRepair) {
		err = fault.Damaged("%s; choose a new --topic", err.Error())
	}
	return sent, err
}

// send delivers the chosen runs, after whatever first says must go before them.
// If that is this very replay, cut short earlier, finishing it is enough.
func (r Replay) send(ctx context.Context, s *Sink, first func([]*state.Manifest) (*sink.Delivery, error)) ([]*state.Manifest, error) {
	runs, err := r.choose(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.Locate(ctx); err != nil {
		return nil, err
	}
	var wanted *sink.Delivery
	err = s.feed(ctx, r.Voice, func(done *sink.Delivery) (d *sink.Delivery, err error) {
		if done != nil && done == wanted {
			return nil, nil
		}
		if err := r.reread(ctx, s); err != nil {
			return nil, err
		}
		runs, err = r.choose(ctx)
		if err != nil {
			return nil, err
		}
		d, err = first(runs)
		if d == nil && err == nil {
			wanted = r.delivery(r.mode(), s.At, runs)
			return wanted, s.CheckFit(ctx, wanted)
		}
		if open := s.At.Open; open != nil && *open == (sink.Unfinished{Mode: r.mode(), From: runs[0].Number, To: markOf(runs[len(runs)-1])}) {
			wanted = d
		}
		return d, err
	})
	return runs, err
}

func (r Replay) mode() sink.Mode { return sink.Mode{Replay: true, Snapshot: r.Snapshot} }

// CheckFit reads a delivery through before it is begun. One that stuck half way,
// on a damaged part or an event too large, would hold up all later runs.
func (s *Sink) CheckFit(ctx context.Context, d *sink.Delivery) error {
	limits, err := s.Prepare(ctx, d.Runs[0].Table, false)
	for i := 0; i < len(d.Runs) && err == nil; i++ {
		gate := limits.Gate(&d.Runs[i].Run)
		err = d.Each(ctx, &d.Runs[i], func(_ int64, _ schemas.Op, c schemas.Change) error { return gate(c) })
	}
	return err
}

// choose returns the runs that the replay names, all of which are retained.
func (r Replay) choose(ctx context.Context) ([]*state.Manifest, error) {
	to, err := r.Archive.Find(ctx, r.To)
	if err != nil {
		return nil, err
	}
	runs := []*state.Manifest{to}
	switch {
	case r.Snapshot:
	case r.From > to.Number:
		return nil, fault.Config("--from %d is after run %d, the last to replay", r.From, to.Number)
	case r.From > 0:
		if _, err := r.Archive.Find(ctx, r.From); err != nil {
			return nil, err
		}
		runs, err = r.Archive.Between(ctx, r.From, to.Number)
	case r.Since.IsZero():
		return nil, fault.Config("say what to replay, with --from, --since or --snapshot")
	case to.Time.Before(r.Since):
		return nil, fault.Config("no run is that recent; run %d is from %s", to.Number, to.Time.Format(time.RFC3339))
	default:
		runs, err = r.Archive.Between(ctx, 1, to.Number)
		runs = slices.DeleteFunc(runs, func(m *state.Manifest) bool { return m.Time.Before(r.Since) })
	}
	if err != nil {
		return nil, err
	}
	return runs, r.Archive.Retains(ctx, r.mode(), runs)
}
