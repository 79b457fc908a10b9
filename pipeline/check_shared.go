package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fulldelta/fulldelta/internal/db"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/store"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
)

// probeTime is how long a check waits for a server that says nothing.
const probeTime = 8 * time.Second

// probe is the check of something that tables share.
type probe struct {
	kind, name string
	try        func(context.Context) error // nil for the registry, which is tried with each table's schema

	mu    sync.Mutex
	tried bool
	err   error
}

type probes []*probe

// probeShared tries all that the tables share, at the same time.
func (p *Pipeline) probeShared(ctx context.Context, tables []*config.Table) (all probes) {
	add := func(kind, name string, try func(context.Context) error) {
		all = append(all, &probe{kind: kind, name: name, try: try})
	}
	for _, name := range connectionsOf(tables...) {
		add("connection", name, func(ctx context.Context) error { return ping(ctx, p.config.Connections[name]) })
	}
	if k := p.config.Kafka; k != nil {
		add("kafka", strings.Join(k.Brokers, ","), p.newTable(tables[0], 1).pingKafka)
		if k.Registry != nil {
			address, _ := url.Parse(k.Registry.URL)
			add("registry", cmp.Or(address, new(url.URL)).Host, nil)
		}
	}
	if slices.ContainsFunc(tables, func(c *config.Table) bool { return p.newTable(c, 1).requireSource() == nil }) {
		add("state", p.config.State, func(ctx context.Context) error { return p.probeState(ctx, "") })
		if files := p.config.Files; files != nil {
			add("files", files.Dir, func(context.Context) error { return store.Creatable(files.Dir, "files") })
		}
	}
	temp := cmp.Or(p.config.TempDir, os.TempDir())
	add("temp_dir", temp, func(context.Context) error { return store.Writable(temp, "temp_dir") })

	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	var group sync.WaitGroup
	for _, one := range all {
		if one.try == nil {
			continue
		}
		group.Go(func() {
			err := one.try(ctx)
			if err != nil && ctx.Err() != nil {
				err = fault.Transient("no answer within %s; check the address, and any firewall on the way", probeTime)
			}
			one.record(err)
		})
	}
	group.Wait()
	return all
}

// failed returns a probe that has failed, or nil. An empty name stands for any.
func (all probes) failed(kind, name string) *probe {
	for _, one := range all {
		if one.kind == kind && (name == "" || one.name == name) && one.failure() != nil {
			return one
		}
	}
	return nil
}

func (all probes) recordRegistry(err error) {
	if err != nil {
		err = fmt.Errorf(`%w; check "schema_registry", and that it is running`, err)
	}
	for _, one := range all {
		if one.kind == "registry" {
			one.record(err)
		}
	}
}

func (p *probe) record(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tried, p.err = true, cmp.Or(p.err, err)
}

func (p *probe) failure() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", p.label(), p.err)
}

func (p *probe) label() string {
	if p.kind == "connection" {
		return p.kind + " " + p.name
	}
	return p.kind
}

func (p *probe) checked() Checked {
	c := Checked{Kind: p.kind, Name: cmp.Or(p.name, "-"), Outcome: outcomeOf(p.failure())}
	if !p.tried {
		c.Status, c.Note = Skipped, "needs kafka, and a table's schema"
	}
	return c
}

// connectionsOf lists the connections that the tables use.
func connectionsOf(tables ...*config.Table) (names []string) {
	for _, t := range tables {
		names = append(names, t.Source.Connection)
		if t.CompareTo != nil {
			names = append(names, t.CompareTo.Connection)
		}
		for _, target := range t.Targets {
			names = append(names, target.Connection)
		}
	}
	slices.Sort(names)
	// A name with a variable that is not set is reported with its table.
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" || strings.Contains(name, "${") })
}

func (p *Pipeline) probeState(ctx context.Context, folder string) error {
	place, err := p.store()
	if err != nil {
		return err
	}
	return place.Probe(ctx, folder)
}

func ping(ctx context.Context, c config.Connection) error {
	if c.Unset != nil {
		return c.Unset
	}
	server, err := db.Open(c.URL, 1)
	if err != nil {
		return err
	}
	defer server.Close()
	return server.Ping(ctx)
}

// pingKafka asks for the table's position. A lasting error about that topic is left to the table.
func (t *table) pingKafka(ctx context.Context) error {
	topic, err := t.topic()
	if err != nil {
		return err
	}
	switch _, err = topic.Position(ctx); {
	case errors.Is(err, fault.ErrTransient):
		return fmt.Errorf(`%w; check "brokers", and that they are running`, err)
	case err != nil && strings.Contains(err.Error(), t.Topic):
		return nil
	}
	return err
}
