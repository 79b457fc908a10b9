package pipeline

import (
	"cmp"
	"context"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
	"github.com/fulldelta/fulldelta/pipeline/internal/connect"
	"github.com/fulldelta/fulldelta/pipeline/internal/delivery"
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
		replay := delivery.Replay{Sender: t.sinks.Sender, From: o.From, To: o.To, Since: o.Since, Snapshot: o.Snapshot}
		topic := cmp.Or(o.Topic, t.Topic)
		var runs []*state.Manifest
		if topic == t.Topic {
			runs, err = p.replayLive(ctx, replay, t.outlets)
		} else {
			runs, err = p.replayAside(ctx, replay, topic)
		}
		if err != nil {
			return err
		}
		r = Replayed{Table: t.Name, Topic: topic, From: runs[0].Number, To: runs[len(runs)-1].Number}
		for _, m := range runs {
			if o.Snapshot {
				r.Reads = m.Rows
			} else {
				r.Counts = r.Plus(m.Counts)
			}
		}
		return nil
	})
	return r, err
}

func (p *Pipeline) replayLive(ctx context.Context, replay delivery.Replay, outlets connect.Outlets) ([]*state.Manifest, error) {
	topic, err := outlets.Topic()
	if err != nil {
		return nil, err
	}
	release, err := replay.Archive.Hold(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	return replay.Live(ctx, outlets.AsSink(topic), p.config.KeepRuns)
}

// replayAside takes no lock, so that it does not hold up the table's runs.
func (p *Pipeline) replayAside(ctx context.Context, replay delivery.Replay, topic string) ([]*state.Manifest, error) {
	if err := config.CheckTopic(topic); err != nil {
		return nil, fault.Config("--topic: %w", err)
	}
	for _, other := range p.config.Tables {
		if other.Topic == topic {
			return nil, fault.Config("topic %s belongs to table %s; choose another --topic", topic, other.Name)
		}
	}
	cluster, err := p.pool.Cluster(p.config.Memory, topic)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	if err := replay.Archive.Read(ctx); err != nil {
		return nil, err
	}
	return replay.Aside(ctx, cluster.Topic(topic), topic)
}
