package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// ReplayOptions choose what Replay sends. Set one of From, Since and Snapshot.
type ReplayOptions struct {
	Table    string
	From     int64     // the changes of the runs from this one on
	Since    time.Time // or of those from this change time on
	Snapshot bool      // or every row
	To       int64     // the last run, or the snapshot's; 0 for the newest
	Topic    string    // empty for the table's own
}

// Replayed is what Replay sent.
type Replayed struct {
	Table string `json:"table"`
	Topic string `json:"topic"`
	From  int64  `json:"from_run"`
	To    int64  `json:"to_run"`
	Reads int64  `json:"reads"` // a snapshot's rows
	schemas.Counts
}

// Replay sends stored events again, with their ids. It moves no position and needs no source.
func (p *Pipeline) Replay(ctx context.Context, o ReplayOptions) (r Replayed, err error) {
	err = p.oneTable(ctx, o.Table, func(t *table) error {
		if o.Topic == "" || o.Topic == t.Topic {
			return t.replayLive(ctx, o, &r)
		}
		return t.replayAside(ctx, o, &r)
	})
	return r, err
}

// replayLive brings the table's own topic up to date first, and must leave it so.
func (t *table) replayLive(ctx context.Context, o ReplayOptions, r *Replayed) error {
	topic, err := t.topic()
	if err != nil {
		return err
	}
	release, err := t.hold(ctx)
	if err != nil {
		return err
	}
	defer release()
	o.Topic = t.Topic
	s := &tableSink{Sink: topic, name: "kafka", start: t.pipeline.config.Kafka.Start}
	return t.replay(ctx, s, o, r, func(runs []*state.Manifest) (*sink.Delivery, error) {
		const remedy = "which would leave the topic on old values; send it to another with --topic"
		if last := t.history.Latest(); runs[len(runs)-1].Number != last.Number {
			return nil, fault.Config("the replay stops short of run %d, %s", last.Number, remedy)
		}
		if i := slices.IndexFunc(runs[1:], func(m *state.Manifest) bool { return m.Base == state.Baseline }); i >= 0 {
			return nil, fault.Config("the replay starts before the baseline of run %d, %s", runs[i+1].Number, remedy)
		}
		// Older logs are kept only for a sink that is behind, so without a lock any run may prune them.
		if keep := t.pipeline.config.KeepRuns; !t.alone && len(runs) > keep {
			return nil, fault.Config(`a run may prune the changes of run %d during the replay; start at run %d, or raise "keep_runs" for all workers`, runs[0].Number, runs[len(runs)-keep].Number)
		}
		return t.pending(ctx, s)
	})
}

// replayAside takes no lock, so that it does not hold up the table's runs.
func (t *table) replayAside(ctx context.Context, o ReplayOptions, r *Replayed) error {
	if err := t.checkAside(o.Topic); err != nil {
		return err
	}
	cluster, err := t.openCluster(o.Topic)
	if err != nil {
		return err
	}
	defer cluster.Close()
	if err := t.readHistory(ctx); err != nil {
		return err
	}
	topic := cluster.Topic(o.Topic)
	s := &tableSink{Sink: topic, name: "kafka"}
	return t.replay(ctx, s, o, r, func([]*state.Manifest) (*sink.Delivery, error) {
		spans, err := topic.Spans(ctx)
		switch {
		case err != nil:
			return nil, err
		case s.at.Run > 0 || s.at.Open != nil && !s.at.Open.Replay:
			return nil, fault.Config("topic %s is fed by runs of its own; choose another --topic", o.Topic)
		case s.at.HasData && len(spans) == 0:
			return nil, fault.Damaged("topic %s holds data that is not from a replay; choose a new --topic", o.Topic)
		case s.at.Open == nil:
			return nil, nil
		}
		if err := t.readHistory(ctx); err != nil {
			return nil, err
		}
		d, err := t.unfinished(ctx, s.at)
		if ExitCode(err) == ExitDamaged {
			return nil, fault.Damaged("topic %s holds an unfinished replay of runs that are not stored; choose a new --topic", o.Topic)
		}
		return d, err
	})
}

func (t *table) checkAside(topic string) error {
	if err := config.CheckTopic(topic); err != nil {
		return fault.Config("--topic: %w", err)
	}
	for _, other := range t.pipeline.config.Tables {
		if other.Topic == topic {
			return fault.Config("topic %s belongs to table %s; choose another --topic", topic, other.Name)
		}
	}
	return nil
}

// replay sends the chosen runs, after whatever first says must go before them.
// If that is this very replay, cut short earlier, finishing it is enough.
func (t *table) replay(ctx context.Context, s *tableSink, o ReplayOptions, r *Replayed, first func([]*state.Manifest) (*sink.Delivery, error)) error {
	mode := sink.Mode{Replay: true, Snapshot: o.Snapshot}
	if _, err := t.choose(ctx, mode, o); err != nil {
		return err
	}
	if err := s.locate(ctx); err != nil {
		return err
	}
	var runs []*state.Manifest
	var wanted *sink.Delivery
	err := t.feed(ctx, s, func(done *sink.Delivery) (d *sink.Delivery, err error) {
		if done != nil && done == wanted {
			return nil, nil
		}
		if err := t.catchUpHistory(ctx, s); err != nil {
			return nil, err
		}
		if runs, err = t.choose(ctx, mode, o); err != nil {
			return nil, err
		}
		if d, err = first(runs); d == nil && err == nil {
			wanted = t.delivery(mode, s.at, runs...)
			return wanted, t.checkFit(ctx, s, wanted)
		}
		if open := s.at.Open; open != nil && *open == (sink.Unfinished{Mode: mode, From: runs[0].Number, To: markOf(runs[len(runs)-1])}) {
			wanted = d
		}
		return d, err
	})
	if err != nil {
		return err
	}
	*r = Replayed{Table: t.Name, Topic: o.Topic, From: runs[0].Number, To: runs[len(runs)-1].Number}
	for _, m := range runs {
		if o.Snapshot {
			r.Reads = m.Rows
		} else {
			r.Counts = r.Plus(m.Counts)
		}
	}
	return nil
}

// checkFit reads a delivery through before it is begun. One that stuck half way,
// on a damaged part or an event too large, would hold up all later runs.
func (t *table) checkFit(ctx context.Context, s *tableSink, d *sink.Delivery) error {
	limits, err := s.Prepare(ctx, d.Runs[0].Table, false)
	for i := 0; i < len(d.Runs) && err == nil; i++ {
		gate := limits.Gate(&d.Runs[i].Run)
		err = d.Each(ctx, &d.Runs[i], func(_ int64, _ schemas.Op, c schemas.Change) error { return gate(c) })
	}
	return err
}

// choose returns the runs that the options name, all of which are retained.
func (t *table) choose(ctx context.Context, mode sink.Mode, o ReplayOptions) ([]*state.Manifest, error) {
	to, err := t.stored(ctx, o.To)
	if err != nil {
		return nil, err
	}
	runs := []*state.Manifest{to}
	switch {
	case o.Snapshot:
	case o.From > to.Number:
		return nil, fault.Config("--from %d is after run %d, the last to replay", o.From, to.Number)
	case o.From > 0:
		if _, err = t.stored(ctx, o.From); err == nil {
			runs, err = t.between(ctx, o.From, to.Number)
		}
	case o.Since.IsZero():
		return nil, fault.Config("say what to replay, with --from, --since or --snapshot")
	case to.Time.Before(o.Since):
		return nil, fault.Config("no run is that recent; run %d is from %s", to.Number, to.Time.Format(time.RFC3339))
	default:
		runs, err = t.between(ctx, 1, to.Number)
		runs = slices.DeleteFunc(runs, func(m *state.Manifest) bool { return m.Time.Before(o.Since) })
	}
	if err != nil {
		return nil, err
	}
	return runs, t.checkStored(ctx, mode, runs)
}
