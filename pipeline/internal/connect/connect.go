// Package connect opens what a configuration names: databases, Kafka, the state's
// place, and each table's sinks. It decides nothing about runs.
package connect

import (
	"fmt"
	"sync"

	"github.com/fulldelta/fulldelta/internal/db"
	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/retry"
	"github.com/fulldelta/fulldelta/internal/store"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
	"github.com/fulldelta/fulldelta/publish"
)

// Pool holds the connections that all tables share, and opens each when it is first needed.
type Pool struct {
	Store func() (store.Place, error)

	filesBucket func() (store.Place, error)
	config      *config.Config
	retry       retry.Policy

	mu        sync.Mutex
	databases map[string]database
	sources   map[string]*store.Objects
	cluster   *publish.Cluster
	shares    sync.Map // of "memory", by topic
}

// New returns a pool without connections.
func New(c *config.Config, policy retry.Policy) *Pool {
	p := &Pool{config: c, retry: policy, databases: map[string]database{}, sources: map[string]*store.Objects{}}
	p.Store, p.filesBucket = sync.OnceValues(p.openStore), sync.OnceValues(p.openFilesBucket)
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
	// A target is checked while a HANA source is open, and one that waits must not hold the connection that another needs.
	perTable := 2
	for _, t := range p.config.Tables {
		perTable = max(perTable, t.ReadParallel, 1+len(t.Targets))
	}
	opened, err := db.Open(c.URL, dbkit.Options{MaxConns: perTable * p.config.Parallel, Variables: c.SessionVariables})
	if err != nil {
		return nil, p.retry, fmt.Errorf("connection %q: %w", name, err)
	}
	p.databases[name] = database{opened, p.retry.Shared()}
	return opened, p.databases[name].retry, nil
}

// Warehouse is Database for a connection that is written to.
func (p *Pool) Warehouse(name string) (db.Warehouse, retry.Policy, error) {
	opened, policy, err := p.Database(name)
	if err != nil {
		return nil, policy, err
	}
	warehouse, ok := opened.(db.Warehouse)
	if !ok {
		return nil, policy, fmt.Errorf("connection %q: %w", name, db.CheckWritable(p.config.Connections[name].URL))
	}
	return warehouse, policy, nil
}
