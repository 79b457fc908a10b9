package pipeline

import (
	"fmt"
	"strings"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/retry"
	"github.com/fulldelta/fulldelta/internal/sqldb"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
	"github.com/fulldelta/fulldelta/pipeline/internal/source"
	"github.com/fulldelta/fulldelta/pipeline/internal/source/hana"
	"github.com/fulldelta/fulldelta/pipeline/internal/source/postgres"
	"github.com/fulldelta/fulldelta/publish"
	"github.com/fulldelta/fulldelta/publish/kafka"
	"github.com/fulldelta/fulldelta/publish/warehouse"
	"github.com/fulldelta/fulldelta/schemas"
)

// database is an entry of "connections", shared by all tables.
type database struct {
	source func(s config.Source, parallel int) source.Source
	target func(warehouse.Target, warehouse.Options) publish.Sink
	close  func()
	retry  retry.Policy
}

func openDatabase(url string, maxConns int) (*database, error) {
	if strings.HasPrefix(strings.TrimSpace(url), "hdb://") {
		pool, err := sqldb.OpenHANA(url, maxConns)
		return &database{
			source: func(s config.Source, _ int) source.Source {
				return &hana.Source{DB: pool, Schema: s.Schema, Table: s.Table, Where: s.Where, Query: s.Query}
			},
			target: func(t warehouse.Target, o warehouse.Options) publish.Sink { return warehouse.HANA(pool, t, o) },
			close:  func() { pool.Close() },
		}, err
	}
	pool, err := sqldb.OpenPostgres(url, maxConns)
	return &database{
		source: func(s config.Source, parallel int) source.Source {
			return &postgres.Source{DB: pool, Schema: s.Schema, Table: s.Table, Where: s.Where, Query: s.Query, Parallel: parallel}
		},
		target: func(t warehouse.Target, o warehouse.Options) publish.Sink { return warehouse.Postgres(pool, t, o) },
		close:  func() { pool.Close() },
	}, err
}

func (p *Pipeline) database(name string) (*database, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if db := p.databases[name]; db != nil {
		return db, nil
	}
	c := p.config.Connections[name]
	if c.Unset != nil {
		return nil, c.Unset
	}
	perTable := 2 // a target is checked while the source is open
	for _, t := range p.config.Tables {
		perTable = max(perTable, t.ReadParallel)
	}
	db, err := openDatabase(c.URL, perTable*p.config.Parallel)
	if err != nil {
		return nil, fmt.Errorf("connection %q: %w", name, err)
	}
	db.retry, p.databases[name] = p.retry.Shared(), db
	return db, nil
}

// topic returns the table's topic.
func (t *table) topic() (*kafka.Topic, error) {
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

func (t *table) openCluster(topics ...string) (*kafka.Cluster, error) {
	o, err := t.pipeline.kafkaOptions()
	if k := t.pipeline.config.Kafka; k != nil {
		err = k.Lacks()
	}
	if err != nil {
		return nil, err
	}
	o.Topics, o.Memory = topics, t.memory/8
	return kafka.Open(o)
}

// kafkaOptions does without the variables that only credentials need.
func (p *Pipeline) kafkaOptions() (kafka.Options, error) {
	k := p.config.Kafka
	if k == nil {
		return kafka.Options{}, fault.Config(`this needs a topic, but %s has no "kafka" section`, p.config.Path)
	} else if k.Unset != nil {
		return kafka.Options{}, k.Unset
	}
	o := kafka.Options{Brokers: k.Brokers, TLS: tlsFiles(k.TLS),
		ExistingTopics: !k.CreateTopics, Partitions: k.Partitions, Replicas: k.ReplicationFactor,
		Format: schemas.Format(k.Format), Tombstones: k.Tombstones, Compression: k.Compression,
		RetryFor: p.retry.For, Log: p.log}
	if s := k.SASL; s != nil {
		o.SASL = &kafka.SASL{Mechanism: s.Mechanism, Username: s.Username, Password: s.Password}
	}
	if r := k.Registry; r != nil {
		o.Registry = &kafka.Registry{URL: r.URL, Username: r.Username, Password: r.Password, TLS: tlsFiles(r.TLS), ExistingSchemas: !r.AutoRegister}
	}
	return o, nil
}

func tlsFiles(t *config.TLS) *kafka.TLS {
	if t == nil || !t.Enabled {
		return nil
	}
	return &kafka.TLS{CAFile: t.CAFile, CertFile: t.CertFile, KeyFile: t.KeyFile}
}
