package pipeline_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/fulldelta/fulldelta/pipeline"
)

// A program supplies the rows, and each run publishes what has changed.
func Example() {
	config, _, cleanUp := exampleSite()
	defer cleanUp()
	ctx, prices := context.Background(), map[string]string{"A": "1.00", "B": "2.50"}

	p, err := pipeline.Open(config, pipeline.Options{Sources: map[string]pipeline.Source{"shop": {
		Columns: []pipeline.Column{{Name: "sku", Type: "string"}, {Name: "price", Type: "decimal(10,2)"}},
		Key:     []string{"sku"},
		Read: func(_ context.Context, add func(...any) error) error {
			for sku, price := range prices {
				if err := add(sku, price); err != nil {
					return err
				}
			}
			return nil
		},
	}}})
	check(err)
	defer p.Close()

	for range 2 {
		results, err := p.Run(ctx, pipeline.RunOptions{})
		check(err)
		fmt.Printf("run %d: %+v\n", results[0].Run, results[0].Counts)
		prices["A"] = "1.10"
	}
	// Output:
	// run 1: {Inserts:2 Updates:0 Deletes:0}
	// run 2: {Inserts:0 Updates:1 Deletes:0}
}

// Any Kafka client can fetch the records.
func ExampleDecoder() {
	config, brokers, cleanUp := exampleSite()
	defer cleanUp()
	ctx := context.Background()
	p, err := pipeline.Open(config, pipeline.Options{Sources: map[string]pipeline.Source{"shop": {
		Columns: []pipeline.Column{{Name: "sku", Type: "string"}, {Name: "stock", Type: "int"}},
		Key:     []string{"sku"},
		Read:    func(_ context.Context, add func(...any) error) error { return add("A", 7) },
	}}})
	check(err)
	defer p.Close()
	_, err = p.Run(ctx, pipeline.RunOptions{})
	check(err)
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ConsumeTopics("erp.prices"))
	check(err)
	defer client.Close()

	decoder, err := p.Decoder("prices")
	check(err)
	for record := range client.PollFetches(ctx).RecordsAll() {
		event, err := decoder.Decode(ctx, record.Key, record.Value)
		check(err)
		after, err := json.Marshal(event.After)
		check(err)
		fmt.Println(event.ID, event.Op, string(after))
	}
	// Output: 1:1 c {"sku":"A","stock":7}
}

// exampleSite starts a broker in this process, and writes a configuration for it.
func exampleSite() (config string, brokers []string, cleanUp func()) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1))
	check(err)
	dir, err := os.MkdirTemp("", "example")
	check(err)
	config, brokers = filepath.Join(dir, "producer.yaml"), broker.ListenAddrs()
	check(os.WriteFile(config, fmt.Appendf(nil, `
name: erp
kafka: {brokers: %q}
tables:
  prices:
    source: {program: shop}
`, brokers[0]), 0o600))
	return config, brokers, func() { broker.Close(); os.RemoveAll(dir) }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
