package publish

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/publish/internal/broker"
	"github.com/fulldelta/fulldelta/publish/internal/ledger"
	"github.com/fulldelta/fulldelta/schemas"
)

// Topic is a data topic with its runs topic. It is a sink.Sink, and is not
// safe for concurrent use.
type Topic struct {
	cluster       *Cluster
	brokers       *broker.Cluster
	name          string
	log           *slog.Logger
	recent, whole *ledger.Ledger
	versions      []version // for Unframe

	maxBatch int // the data topic's max.message.bytes, once both topics have been checked
}

// standing is both topics at one moment.
type standing struct {
	chain ledger.Chain
	ends  []int64 // of all the data topic's partitions, read after the chain
}

// confirmed makes damage show twice, since a broker that has just lost the lead gives stale answers.
func confirmed[T any](brokers *broker.Cluster, read func() (T, error)) (T, error) {
	v, err := read()
	if errors.Is(err, fault.ErrDamaged) {
		brokers.Reconnect()
		return read()
	}
	return v, err
}

// look reads the markers and checks the data topic against them.
func (t *Topic) look(ctx context.Context, markers *ledger.Ledger) (standing, error) {
	return confirmed(t.brokers, func() (standing, error) { return t.lookOnce(ctx, markers) })
}

func (t *Topic) lookOnce(ctx context.Context, markers *ledger.Ledger) (v standing, err error) {
	runs, err := t.brokers.Size(ctx, t.name+runsSuffix)
	if err == nil && runs.Partitions > 0 {
		v.chain, err = markers.Read(ctx)
	}
	if err != nil {
		return v, err
	}
	data, err := t.brokers.Size(ctx, t.name)
	if err == nil {
		v.ends, err = t.brokers.Offsets(ctx, t.name, data.Partitions, broker.End)
	}
	last := v.chain.Last()
	if err != nil || last == nil {
		return v, err
	}
	reached := last.Begin.Offsets
	if last.End != nil {
		reached = last.End.Offsets
	}
	return v, t.checkEnds(v.ends, reached)
}

// checkEnds checks the data topic's ends against those that the markers tell of.
func (t *Topic) checkEnds(ends, reached []int64) error {
	if len(ends) == 0 {
		return t.lost("does not exist, but has markers")
	} else if len(ends) < len(reached) {
		return t.lost("has %d partitions, but its markers tell of %d", len(ends), len(reached))
	}
	for p, offset := range reached {
		if ends[p] < offset {
			return t.lost("ends at offset %d in partition %d, but its markers tell of %d", ends[p], p, offset)
		}
	}
	return nil
}

func (t *Topic) lost(format string, args ...any) error {
	return sink.NeedsRepair("topic %s %s, so it was deleted or has lost records", t.name, fmt.Sprintf(format, args...))
}

// forget drops the markers that have been read.
func (t *Topic) forget() {
	name, log := t.name+runsSuffix, t.cluster.options.Log
	t.recent, t.whole = ledger.New(t.brokers, name, false, log), ledger.New(t.brokers, name, true, log)
}

// Position says which run the topic has in full. A lasting error about this topic alone is a sink.ErrTopic.
func (t *Topic) Position(ctx context.Context) (sink.Position, error) {
	at, err := t.position(ctx)
	if err == nil || errors.Is(err, ctx.Err()) || errors.Is(err, fault.ErrTransient) || errors.Is(err, broker.ErrConnect) {
		return at, err
	}
	return at, fault.Mark(sink.ErrTopic, err)
}

func (t *Topic) position(ctx context.Context) (sink.Position, error) {
	v, err := confirmed(t.brokers, func() (standing, error) {
		v, err := t.lookOnce(ctx, t.recent)
		if err != nil {
			return v, err
		}
		return v, checkMarked(ctx, t, t.recent, v)
	})
	if last := v.chain.Last(); err == nil && last != nil && (last.End == nil && last.Begin.Anew || last.End != nil && last.End.NeedsRepair) {
		err = sink.NeedsRepair("the repair of topic %s is not finished", t.name)
	}
	if at := v.chain.Position(); err != nil || at != (sink.Position{}) {
		return at, err
	}
	starts, err := t.brokers.Offsets(ctx, t.name, len(v.ends), broker.Start)
	if err != nil || slices.Equal(starts, v.ends) {
		return sink.Position{}, err
	}
	// The data may be that of a delivery which began since the markers were read.
	t.brokers.Reconnect()
	v, err = t.look(ctx, t.recent)
	at := v.chain.Position()
	at.HasData = at == sink.Position{}
	return at, err
}

// Prepare checks the topics' settings and the table's schemas. Unless dry, it
// creates the topics and registers the schemas.
func (t *Topic) Prepare(ctx context.Context, table *schemas.Table, dry bool) (sink.Limits, error) {
	v, err := t.look(ctx, t.recent)
	if err == nil {
		err = t.checkTopics(ctx, !dry)
	}
	if err == nil {
		_, err = t.cluster.encoding(ctx, t.name, v.chain, table, dry)
	}
	return sink.Limits{EventBytes: t.maxBatch, OneImage: t.cluster.options.Format == schemas.Flat}, err
}

const week = "604800000" // in milliseconds

// specsOf returns the data topic and the runs topic as they are created.
func specsOf(o sink.Kafka, name string) []broker.Spec {
	specs := []broker.Spec{
		{Name: name, Size: broker.Size{Partitions: o.Partitions, Replicas: o.Replicas},
			Settings: map[string]string{"cleanup.policy": "compact", "min.compaction.lag.ms": week, "delete.retention.ms": week}},
		{Name: name + runsSuffix, Size: broker.Size{Partitions: 1, Replicas: o.Replicas},
			Settings: map[string]string{"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}},
	}
	for _, s := range specs {
		if o.Replicas >= 3 {
			s.Settings["min.insync.replicas"] = "2"
		}
	}
	return specs
}

// checkTopics checks those of the two topics that exist, or creates them first.
func (t *Topic) checkTopics(ctx context.Context, create bool) error {
	if t.maxBatch > 0 {
		return nil
	}
	brokers, specs := t.brokers, specsOf(t.cluster.options, t.name)
	var missing []broker.Spec
	var names []string
	for _, spec := range specs {
		size, err := brokers.Size(ctx, spec.Name)
		if err != nil {
			return err
		} else if size.Partitions == 0 {
			missing, names = append(missing, spec), append(names, spec.Name)
		}
	}
	if len(missing) > 0 && t.cluster.options.ExistingTopics {
		return fault.Config(`there is no topic %s, and "create_topics" is false; "producer export DIR" writes the settings to create it with`, strings.Join(names, " and no topic "))
	}
	if create && len(missing) > 0 {
		if err := brokers.Create(ctx, missing...); err != nil {
			return err
		}
		missing = nil
	}
	maxBatch := 0
	for _, spec := range specs {
		if slices.ContainsFunc(missing, func(s broker.Spec) bool { return s.Name == spec.Name }) {
			continue
		}
		settings, err := t.checkTopic(ctx, spec)
		if err != nil {
			return err
		} else if spec.Name == t.name {
			maxBatch, _ = strconv.Atoi(settings["max.message.bytes"])
		}
	}
	if len(missing) == 0 {
		t.maxBatch = min(maxBatch, broker.MaxBatchBytes) // nothing is written that could not be read back
	}
	return nil
}

func (t *Topic) checkTopic(ctx context.Context, spec broker.Spec) (map[string]string, error) {
	size, err := t.brokers.Size(ctx, spec.Name)
	if err != nil {
		return nil, err
	}
	settings, err := t.brokers.Settings(ctx, spec.Name)
	if err != nil {
		return nil, err
	}
	if size.Replicas > 1 && (settings["min.insync.replicas"] == "1" || settings["unclean.leader.election.enable"] == "true") {
		t.cluster.options.Log.Warn("a broker failure can lose acknowledged records; set min.insync.replicas=2 and unclean.leader.election.enable=false", "topic", spec.Name)
	}
	if spec.Name == t.name {
		return settings, nil
	}
	if size.Partitions > 1 {
		return nil, fault.Config("topic %s has %d partitions, but markers need their order; create it again with one", spec.Name, size.Partitions)
	}
	for _, name := range []string{"cleanup.policy", "retention.ms", "retention.bytes"} {
		if value, ok := settings[name]; ok && value != spec.Settings[name] {
			return nil, fault.Config("topic %s has %s=%s, but markers must be kept for ever; set it to %s", spec.Name, name, value, spec.Settings[name])
		}
	}
	return settings, nil
}
