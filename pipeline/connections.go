package pipeline

import (
	"fmt"

	"github.com/fulldelta/fulldelta/internal/db"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/retry"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/store"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
	"github.com/fulldelta/fulldelta/publish"
	"github.com/fulldelta/fulldelta/schemas"
)

// database is an entry of "connections", shared by all tables.
type database struct {
	db.Database
	retry retry.Policy
}

func (p *Pipeline) database(name string) (*database, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if known := p.databases[name]; known != nil {
		return known, nil
	}
	c := p.config.Connections[name]
	if c.Unset != nil {
		return nil, c.Unset
	}
	perTable := 2 // a target is checked while the source is open
	for _, t := range p.config.Tables {
		perTable = max(perTable, t.ReadParallel)
	}
	pool, err := db.Open(c.URL, perTable*p.config.Parallel)
	if err != nil {
		return nil, fmt.Errorf("connection %q: %w", name, err)
	}
	p.databases[name] = &database{pool, p.retry.Shared()}
	return p.databases[name], nil
}

func (p *Pipeline) openStore() (store.Place, error) {
	c, s3 := p.config, p.config.S3
	if !c.InBucket() {
		return store.NewDisk(c.State), nil
	} else if s3.Unset != nil {
		return nil, s3.Unset
	}
	return store.NewBucket(store.BucketOptions{URL: c.State, Endpoint: s3.Endpoint, Region: s3.Region,
		AccessKey: s3.AccessKey, SecretKey: s3.SecretKey, Timeout: s3.Timeout, TempDir: c.TempDir, Retry: p.retry})
}

// topic returns the table's topic.
func (t *table) topic() (*publish.Topic, error) {
	p := t.pipeline
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cluster == nil {
		var topics []string
		for _, c := range p.config.Tables {
			topics = append(topics, c.Topic)
		}
		cluster, err := t.openCluster(topics...)
		if err != nil {
			return nil, err
		}
		p.cluster = cluster
	}
	return p.cluster.Topic(t.Topic), nil
}

func (t *table) openCluster(topics ...string) (*publish.Cluster, error) {
	o, err := t.pipeline.kafkaOptions()
	if k := t.pipeline.config.Kafka; k != nil {
		err = k.Lacks()
	}
	if err != nil {
		return nil, err
	}
	o.Topics, o.Memory = topics, t.memory/8
	return publish.Kafka(o)
}

// kafkaOptions does without the variables that only credentials need.
func (p *Pipeline) kafkaOptions() (sink.Kafka, error) {
	k := p.config.Kafka
	if k == nil {
		return sink.Kafka{}, fault.Config(`this needs a topic, but %s has no "kafka" section`, p.config.Path)
	} else if k.Unset != nil {
		return sink.Kafka{}, k.Unset
	}
	o := sink.Kafka{Brokers: k.Brokers, TLS: tlsFiles(k.TLS),
		ExistingTopics: !k.CreateTopics, Partitions: k.Partitions, Replicas: k.ReplicationFactor,
		Format: schemas.Format(k.Format), Tombstones: k.Tombstones, Compression: k.Compression,
		RetryFor: p.retry.For, Log: p.log}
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
