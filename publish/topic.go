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
	lately        *ledger.Ledger // for RecentSpans
	versions      []version      // for Unframe

	memory   int64 // for its batches
	maxBatch int   // the data topic's max.message.bytes, once both topics have been checked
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
	recent := ledger.Recent
	if markersExpire(t.cluster.options) {
		recent = ledger.Expiring
	}
	t.recent, t.whole = ledger.New(t.brokers, name, recent, log), ledger.New(t.brokers, name, ledger.Whole, log)
	t.lately = ledger.New(t.brokers, name, ledger.Lately, log)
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

// checkTopics checks the two topics. Those that are missing it creates first, or else asks whether it could.
func (t *Topic) checkTopics(ctx context.Context, create bool) error {
	if t.maxBatch > 0 {
		return nil
	}
	brokers, both := t.brokers, topicsOf(t.cluster.options, t.name)
	var missing []broker.Spec
	var names []string
	for _, w := range both {
		size, err := brokers.Size(ctx, w.Name)
		if err != nil {
			return err
		} else if size.Partitions == 0 {
			missing, names = append(missing, w.Spec), append(names, w.Name)
		}
	}
	var err error
	switch {
	case len(missing) == 0:
	case t.cluster.options.ExistingTopics:
		err = fault.Config(`there is no topic %s, and "create_topics" is false; "producer export DIR" writes the settings to create it with`, strings.Join(names, " and no topic "))
	case create:
		err = brokers.Create(ctx, missing...)
	default:
		err = brokers.Validate(ctx, missing...)
	}
	if err != nil {
		return err
	}
	maxBatch := 0
	for _, w := range both {
		isNew := slices.Contains(names, w.Name)
		if isNew && !create {
			t.cluster.advisor.judge(w, w.Size, w.Settings)
			continue
		}
		has, err := t.checkTopic(ctx, w, isNew)
		if err != nil {
			return err
		} else if !w.runs {
			maxBatch, _ = strconv.Atoi(has["max.message.bytes"])
		}
	}
	if create || len(missing) == 0 {
		t.maxBatch = min(maxBatch, broker.MaxBatchBytes) // nothing is written that could not be read back
	}
	return nil
}

func (t *Topic) checkTopic(ctx context.Context, w wanted, created bool) (settings, error) {
	size, err := t.brokers.Size(ctx, w.Name)
	if err != nil {
		return nil, err
	}
	has, err := t.brokers.Settings(ctx, w.Name)
	if err != nil {
		return nil, err
	}
	t.cluster.advisor.compare(w, has, created)
	if err := w.refuse(size, has); err != nil {
		return nil, err
	}
	t.cluster.advisor.judge(w, size, has)
	return has, nil
}
