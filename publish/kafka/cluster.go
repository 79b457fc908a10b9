// Package kafka is the sink that publishes runs to a Kafka topic exactly once,
// and reads them back. It uses no transactions, which would hand aborted
// records to ordinary consumers: a stored run always gives the same records,
// and the broker's duplicate check does the rest. It knows nothing of state.
package kafka

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/fulldelta/fulldelta/internal/retry"
	"github.com/fulldelta/fulldelta/publish/kafka/internal/broker"
	"github.com/fulldelta/fulldelta/publish/kafka/internal/ledger"
	"github.com/fulldelta/fulldelta/schemas"
)

// runsSuffix makes the name of a topic's runs topic, which holds its markers.
const runsSuffix = ".runs"

// Options say how to reach a cluster and what to write to it.
type Options struct {
	Brokers  []string
	TLS      *TLS      // nil for plaintext
	SASL     *SASL     // nil for no user
	Topics   []string  // the data topics that will be used
	Registry *Registry // nil for Avro's single-object encoding

	ExistingTopics       bool // a missing topic is an error, and is not created
	Partitions, Replicas int  // of created topics; 0 Replicas is the broker's default
	Format               schemas.Format
	Tombstones           bool
	Compression          string // none, gzip, snappy, lz4 or zstd; empty for snappy

	Memory   int64 // for the batches of one delivery
	RetryFor time.Duration
	Log      *slog.Logger
}

// Cluster holds the connections that its topics share.
type Cluster struct {
	options  Options
	brokers  *broker.Cluster
	registry *registry
}

// Open returns a Cluster, which connects when it is first used.
func Open(o Options) (*Cluster, error) {
	policy := retry.Policy{For: o.RetryFor, Log: o.Log}
	var topics []string
	for _, name := range o.Topics {
		topics = append(topics, name, name+runsSuffix)
	}
	secure, err := o.TLS.load()
	if err != nil {
		return nil, fmt.Errorf(`"tls" of "kafka": %w`, err)
	}
	brokers, err := broker.New(broker.Options{Brokers: o.Brokers, TLS: secure, SASL: (*broker.SASL)(o.SASL),
		Topics: topics, Compression: cmp.Or(o.Compression, "snappy"), Retry: policy.Shared()})
	if err != nil {
		return nil, err
	}
	c := &Cluster{options: o, brokers: brokers}
	if o.Registry == nil {
		return c, nil
	}
	c.registry, err = newRegistry(*o.Registry, policy.Shared())
	return c, err
}

// Close closes the connections.
func (c *Cluster) Close() {
	if c.brokers.Close(); c.registry != nil {
		c.registry.transport.CloseIdleConnections()
	}
}

// Topic returns one of the topics named in the options.
func (c *Cluster) Topic(name string) *Topic {
	log := c.options.Log
	return &Topic{cluster: c, name: name, log: log.With("topic", name),
		recent: ledger.New(c.brokers, name+runsSuffix, false, log), whole: ledger.New(c.brokers, name+runsSuffix, true, log)}
}
