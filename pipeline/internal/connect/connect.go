// Package connect opens what a configuration names: databases, Kafka, the state's
// place, and each table's sinks. It decides nothing about runs.
package connect

import (
	"fmt"
	"sync"

	"github.com/fulldelta/fulldelta/internal/db"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/retry"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/store"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
	"github.com/fulldelta/fulldelta/publish"
	"github.com/fulldelta/fulldelta/schemas"
)

// Pool holds the connections that all tables share, and opens each when it is first needed.
type Pool struct {
	Store func() (store.Place, error)

	config *config.Config
	retry  retry.Policy

	mu        sync.Mutex
	databases map[string]database
	cluster   *publish.Cluster
}

// New returns a pool without connections.
func New(c *config.Config, policy retry.Policy) *Pool {
	p := &Pool{config: c, retry: policy, databases: map[string]database{}}
	p.Store = sync.OnceValues(p.openStore)
	return p
}

// Close closes the connections.
func (p *Pool) Close() {
	for _, d := range p.databases {
		d.Close()
	}
	if p.cluster != nil {
		p.cluster.Close()
	}
}

type database struct {
	db.Database
	retry retry.Policy
}

// Database returns an entry of "connections", and the retries that its users share.
func (p *Pool) Database(name string) (db.Database, retry.Policy, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if known, ok := p.databases[name]; ok {
		return known.Database, known.retry, nil
	}
	c := p.config.Connections[name]
	if c.Unset != nil {
		return nil, p.retry, c.Unset
	}
	// A target is checked while the source is open, and one that waits must not hold the connection that another needs.
	perTable := 2
	for _, t := range p.config.Tables {
		perTable = max(perTable, t.ReadParallel, 1+len(t.Targets))
	}
	opened, err := db.Open(c.URL, perTable*p.config.Parallel)
	if err != nil {
		return nil, p.retry, fmt.Errorf("connection %q: %w", name, err)
	}
	p.databases[name] = database{opened, p.retry.Shared()}
	return opened, p.databases[name].retry, nil
}

func (p *Pool) openStore() (store.Place, error) {
	c, s3 := p.config, p.config.S3
	if !c.InBucket() {
		return store.NewDisk(c.State), nil
	} else if s3.Unset != nil {
		return nil, s3.Unset
	}
	return store.NewBucket(store.BucketOptions{URL: c.State, Endpoint: s3.Endpoint, Region: s3.Region,
		AccessKey: s3.AccessKey, SecretKey: s3.SecretKey, Timeout: s3.Timeout, TempDir: c.TempDir, Retry: p.retry})
}

// topic returns a table's topic. The first to ask sets the memory for batches.
func (p *Pool) topic(name string, memory int64) (*publish.Topic, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cluster == nil {
		var topics []string
		for _, c := range p.config.Tables {
			topics = append(topics, c.Topic)
		}
		cluster, err := p.Cluster(memory, topics...)
		if err != nil {
			return nil, err
		}
		p.cluster = cluster
	}
	return p.cluster.Topic(name), nil
}

// Cluster opens new connections to Kafka, for tables with so much memory. The caller closes them.
func (p *Pool) Cluster(memory int64, topics ...string) (*publish.Cluster, error) {
	o, err := p.KafkaOptions()
	if k := p.config.Kafka; k != nil {
		err = k.Lacks()
	}
	if err != nil {
		return nil, err
	}
	o.Topics, o.Memory = topics, memory/8
	return publish.Kafka(o)
}

// KafkaOptions does without the variables that only credentials need.
func (p *Pool) KafkaOptions() (sink.Kafka, error) {
	k := p.config.Kafka
	if k == nil {
		return sink.Kafka{}, fault.Config(`this needs a topic, but %s has no "kafka" section`, p.config.Path)
	} else if k.Unset != nil {
		return sink.Kafka{}, k.Unset
	}
	o := sink.Kafka{Brokers: k.Brokers, TLS: tlsFiles(k.TLS),
		ExistingTopics: !k.CreateTopics, Partitions: k.Partitions, Replicas: k.ReplicationFactor,
		Format: schemas.Format(k.Format), Tombstones: k.Tombstones, Compression: k.Compression,
		RetryFor: p.retry.For, Log: p.retry.Log}
	if s := k.SASL; s != nil {
		o.SASL = &sink.SASL{Mechanism: s.Mechanism, Username: s.Username, Password: s.Password}
	}
	if r := k.Registry; r != nil {
		o.Registry = &sink.Registry{URL: r.URL, Username: r.Username, Password: r.Password, TLS: tlsFiles(r.TLS), ExistingSchemas: !r.AutoRegister}
	}
	return o, nil
}

func tlsFiles(t *config.TLS) *sink.TLS {
	if t == nil || !t.Enabled {
		return nil
	}
	return &sink.TLS{CAFile: t.CAFile, CertFile: t.CertFile, KeyFile: t.KeyFile}
}
