package pipeline

import (
	"fmt"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/retry"
	"github.com/fulldelta/fulldelta/internal/sqldb"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
	"github.com/fulldelta/fulldelta/pipeline/internal/source"
	"github.com/fulldelta/fulldelta/pipeline/internal/source/postgres"
	"github.com/fulldelta/fulldelta/publish/kafka"
	"github.com/fulldelta/fulldelta/schemas"
)

// database is an entry of "connections", shared by all tables.
type database struct {
	postgres *sqldb.Postgres
	retry    retry.Policy
}

func (db *database) close() { db.postgres.Close() }

func (db *database) source(s config.Source, parallel int) source.Source {
	return &postgres.Source{DB: db.postgres, Schema: s.Schema, Table: s.Table, Where: s.Where, Query: s.Query, Parallel: parallel}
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
	perTable := 2
	for _, t := range p.config.Tables {
		perTable = max(perTable, t.ReadParallel)
	}
	pool, err := sqldb.OpenPostgres(c.URL, perTable*p.config.Parallel)
	if err != nil {
		return nil, fmt.Errorf("connection %q: %w", name, err)
	}
	p.databases[name] = &database{postgres: pool, retry: p.retry.Shared()}
	return p.databases[name], nil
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
	p, k := t.pipeline, t.pipeline.config.Kafka
	if k == nil {
		return nil, fault.Config(`this needs a topic, but %s has no "kafka" section`, p.config.Path)
	} else if k.Unset != nil {
		return nil, k.Unset
	}
	o := kafka.Options{Brokers: k.Brokers, Topics: topics, Partitions: k.Partitions, Replicas: k.ReplicationFactor,
		Format: schemas.Envelope, Tombstones: true, Memory: t.memory / 8, RetryFor: p.retry.For, Log: p.log}
	if r := k.Registry; r != nil {
		o.Registry = &kafka.Registry{URL: r.URL}
	}
	return kafka.Open(o)
}
