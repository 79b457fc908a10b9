// Package broker makes single requests to a Kafka cluster through kafka-go, and
// says which failures can pass. It knows nothing of runs or markers.
package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/retry"
)

// requestTimeout bounds a request; the broker waits half of it for replicas.
const requestTimeout = 30 * time.Second

// Options say how to reach a cluster.
type Options struct {
	Brokers []string
	Topics  []string // all that will be used; metadata is kept for no others
	Retry   retry.Policy

	TLS         *tls.Config // nil for plaintext
	SASL        *SASL
	Compression string
}

// Cluster is a set of connections, opened as needed. It is safe for concurrent use.
type Cluster struct {
	Retry retry.Policy

	brokers     []string
	transport   *kafka.Transport
	compression kafka.Compression

	mu      sync.Mutex
	current *kafka.Client
	turn    int
}

// New returns a Cluster without connecting to it.
func New(o Options) (*Cluster, error) {
	mechanism, err := o.SASL.mechanism()
	if err != nil {
		return nil, err
	}
	c := &Cluster{Retry: o.Retry, brokers: o.Brokers,
		transport: &kafka.Transport{ClientID: "fulldelta", MetadataTopics: o.Topics, TLS: o.TLS, SASL: mechanism}}
	if err := c.compression.UnmarshalText([]byte(o.Compression)); err != nil {
		return nil, fault.Config("%w", err)
	}
	c.Reconnect()
	return c, nil
}

// Close closes the connections.
func (c *Cluster) Close() { c.transport.CloseIdleConnections() }

// Reconnect drops kafka-go's metadata, which otherwise stays stale for seconds.
// It also starts from the next broker, in case the first one hangs.
func (c *Cluster) Reconnect() { c.replace(c.client()) }

func (c *Cluster) client() *kafka.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current
}

// replace reconnects once, however many requests failed on the old client.
func (c *Cluster) replace(old *kafka.Client) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != old {
		return
	}
	first := c.turn % len(c.brokers)
	c.turn++
	c.transport.CloseIdleConnections()
	c.current = &kafka.Client{Addr: kafka.TCP(slices.Concat(c.brokers[first:], c.brokers[:first])...), Timeout: requestTimeout, Transport: c.transport}
}

// try makes one request, and marks its error.
func (c *Cluster) try(ctx context.Context, doing string, request func(*kafka.Client) error) error {
	client := c.client()
	err := request(client)
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return ctx.Err()
	}
	var code kafka.Error
	if !errors.As(err, &code) {
		c.replace(client)
		return fault.Transient("%s at %s: %w", doing, strings.Join(c.brokers, ", "), withoutCaller(err))
	}
	if err = explain(doing, code); errors.Is(err, fault.ErrTransient) && !slices.Contains(sequenceErrors, code) {
		c.replace(client)
	}
	return err
}

// do is try with retries.
func (c *Cluster) do(ctx context.Context, doing string, request func(*kafka.Client) error) error {
	return c.Retry.Do(ctx, func() error { return c.try(ctx, doing, request) })
}

// withoutCaller takes off the Go method's name that kafka-go puts before an error.
func withoutCaller(err error) error {
	if inner := errors.Unwrap(err); inner != nil && strings.HasPrefix(err.Error(), "kafka.(*Client)") {
		return inner
	}
	return err
}

var (
	// sequenceErrors mean that the partition holds more, or less, of a delivery than the sender thought.
	sequenceErrors = []kafka.Error{kafka.OutOfOrderSequenceNumber, kafka.DuplicateSequenceNumber, kafka.UnknownProducerId}

	// passing adds to what kafka-go calls temporary. Unknown is how it reports a lost connection to one of several brokers.
	passing = append([]kafka.Error{kafka.Unknown, kafka.BrokerNotAvailable, kafka.ReplicaNotAvailable, kafka.OffsetOutOfRange}, sequenceErrors...)
)

// refusal is a broker's error code, in few words.
type refusal struct{ code kafka.Error }

func (r refusal) Error() string { return fmt.Sprintf("%s (error %d)", r.code.Title(), int(r.code)) }
func (r refusal) Unwrap() error { return r.code }

func explain(doing string, code kafka.Error) error {
	err := refusal{code}
	switch {
	case code == kafka.TopicAuthorizationFailed || code == kafka.ClusterAuthorizationFailed:
		return fault.Config("%s: %w; the Kafka user lacks an ACL for this", doing, err)
	case code == kafka.MessageSizeTooLarge || code == kafka.RecordListTooLarge:
		return fmt.Errorf("%s: %w; raise the topic's max.message.bytes and run again", doing, err)
	case code == kafka.InvalidReplicationFactor:
		return fault.Config(`%s: %w; "replication_factor" cannot exceed the number of brokers`, doing, err)
	case code.Temporary() || slices.Contains(passing, code):
		return fault.Transient("%s: %w", doing, err)
	}
	return fmt.Errorf("%s: %w", doing, err)
}
