// This program prints each change in a topic. Its arguments are BROKERS REGISTRY TOPIC.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("the arguments are BROKERS REGISTRY TOPIC")
	}
	ctx, topic := context.Background(), os.Args[3]
	registry := must(sr.NewClient(sr.URLs(os.Args[2])))
	client := must(kgo.NewClient(kgo.SeedBrokers(strings.Split(os.Args[1], ",")...),
		kgo.ConsumeTopics(topic), kgo.ConsumerGroup(topic+".go-example")))
	codecs := map[int]*goavro.Codec{}
	for {
		fetches := client.PollFetches(ctx)
		check(fetches.Err())
		for _, record := range fetches.Records() {
			if record.Value == nil { // a tombstone only repeats the delete before it
				continue
			}
			id, body, err := new(sr.ConfluentHeader).DecodeID(record.Value)
			check(err)
			if codecs[id] == nil {
				codecs[id] = must(goavro.NewCodec(must(registry.SchemaByID(ctx, id)).Schema))
			}
			native, _, err := codecs[id].NativeFromBinary(body)
			check(err)
			event, image := native.(map[string]any), "after"
			if event["op"] == "d" {
				image = "before"
			}
			row := map[string]string{}
			for field, value := range unwrap(event[image]).(map[string]any) {
				if value != nil {
					row[field] = fmt.Sprint(unwrap(value))
				}
			}
			fmt.Printf("%s %s %s\n", eventID(record), event["op"], must(json.Marshal(row)))
		}
	}
}

// unwrap takes a nullable value out of the map in which goavro puts it.
func unwrap(value any) any {
	if union, ok := value.(map[string]any); ok {
		for _, inner := range union {
			return inner
		}
	}
	return value
}

func eventID(record *kgo.Record) []byte {
	for _, header := range record.Headers {
		if header.Key == "fulldelta.id" {
			return header.Value
		}
	}
	return nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
