// Package demo plays the whole job on sample data, against a broker and a schema
// registry inside this process. It does not know how results are printed.
package demo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/fulldelta/fulldelta/pipeline"
)

const config = `name: erp
kafka:
  brokers: [%q]
  schema_registry: {url: %q}
  partitions: 1
files: {dir: changes}
tables:
  orders:
    source: {file: orders.csv}
    key: [SalesOrderID]
    types: {SalesOrderID: int, OrderDate: date, Quantity: int, Sales: "decimal(10,2)"}
`

const (
	header = "SalesOrderID,OrderDate,Customer,Product,Quantity,Sales,Country\n"

	monday = header + `1,2010-10-13,C-100,Shelf,6,261.54,US
2,2012-10-01,C-200,Binder,2,199.99,DE
3,2019-06-21,C-300,Board,30,300.00,ES
4,2011-07-10,C-400,Phone,30,4965.76,LU
`
	tuesday = header + `1,2010-10-13,C-100,Shelf,8,348.72,US
3,2019-06-21,C-300,Long board,30,300.00,ES
4,2011-07-10,C-400,Phone,30,4965.76,LU
5,2019-06-24,C-200,Lamp,1,39.90,DE
6,2019-06-24,C-500,Desk,2,840.00,FR
`
)

var steps = []struct{ story, data string }{
	{"1. The first load: four sales orders, so four inserts.", monday},
	{"2. The next full load: orders 1 and 3 have changed, 2 is gone, 5 and 6 are new.", tuesday},
	{"3. The same load again: nothing has changed, so no event is sent.", tuesday},
}

// Site is a folder with a configuration, and the servers that it names.
type Site struct {
	Config, Data string // paths

	dir      string
	broker   *kfake.Cluster
	registry *srfake.Registry
}

// Start sets a site up in a temporary folder.
func Start() (*Site, error) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	if err != nil {
		return nil, fmt.Errorf("starting the demo's broker: %w", err)
	}
	dir, err := os.MkdirTemp("", "fulldelta-demo-")
	if err != nil {
		broker.Close()
		return nil, err
	}
	s := &Site{Config: filepath.Join(dir, "producer.yaml"), Data: filepath.Join(dir, "orders.csv"), dir: dir, broker: broker, registry: srfake.New()}
	err = os.WriteFile(s.Config, fmt.Appendf(nil, config, broker.ListenAddrs()[0], s.registry.URL()), 0o600)
	if err != nil {
		s.Stop(false)
	}
	return s, err
}

// Stop stops the servers.
func (s *Site) Stop(keepFiles bool) {
	s.broker.Close()
	s.registry.Close()
	if !keepFiles {
		_ = os.RemoveAll(s.dir)
	}
}

// Audience is told what happens.
type Audience struct {
	Step   func(story string)
	Result func([]pipeline.Result, error) error
	Event  func(pipeline.Event) error
}

// Play runs the pipeline on each full load, and reads that run back from the topic.
func (s *Site) Play(ctx context.Context, a Audience) error {
	p, err := pipeline.Open(s.Config, pipeline.Options{})
	if err != nil {
		return err
	}
	defer p.Close()
	for i, step := range steps {
		a.Step(step.story)
		if err := os.WriteFile(s.Data, []byte(step.data), 0o600); err != nil {
			return err
		}
		if err := a.Result(p.Run(ctx, pipeline.RunOptions{})); err != nil {
			return err
		}
		if err := p.Tail(ctx, pipeline.TailOptions{Table: "orders", From: int64(i + 1)}, a.Event); err != nil {
			return err
		}
	}
	return nil
}
