//go:build unix

package operators

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// broker reads and damages topics. It caches nothing, as topics come and go under one name.
type broker struct{ *kgo.Client }

func (b broker) admin() *kadm.Client { return kadm.NewClient(b.Client) }

// await polls until done, which a broker needs a moment for after a topic has come or gone.
func await(what string, done func() bool) {
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(3 * time.Millisecond) {
		if time.Now().After(deadline) {
			fail(ownFault, "waited in vain for %s", what)
		}
	}
}

// describe returns a topic without partitions if there is none.
func (b broker) describe(name string) kmsg.MetadataResponseTopic {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &name}}
	return must(request.RequestWith(context.Background(), b)).Topics[0]
}

// fetch returns the records from these offsets to the ends, and moves the offsets on.
func (b broker) fetch(name string, from map[int32]int64) (records []*kgo.Record) {
	topic := b.describe(name)
	for _, p := range topic.Partitions {
		await("the records of "+name, func() bool {
			part := kmsg.NewFetchRequestTopicPartition()
			part.Partition, part.FetchOffset, part.PartitionMaxBytes = p.Partition, from[p.Partition], 16<<20
			request := kmsg.NewPtrFetchRequest()
			request.Topics = []kmsg.FetchRequestTopic{{Topic: name, TopicID: topic.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{part}}}
			response := must(request.RequestWith(context.Background(), b.Broker(int(p.Leader))))
			got, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: part.FetchOffset, Topic: name, Partition: p.Partition},
				&response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
			if kerr.IsRetriable(got.Err) {
				return false
			}
			check(got.Err)
			records, from[p.Partition] = append(records, got.Records...), next
			return next >= got.HighWatermark
		})
	}
	return records
}

// delete reports whether there was such a topic.
func (b broker) delete(name string) bool {
	_, err := b.admin().DeleteTopic(context.Background(), name)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return false
	}
	check(err)
	await("the end of "+name, func() bool { return len(b.describe(name).Partitions) == 0 })
	return true
}

func (b broker) create(name string, partitions int, settings settings) {
	configs := map[string]*string{}
	for setting, value := range settings {
		configs[setting] = &value
	}
	must(b.admin().CreateTopic(context.Background(), int32(partitions), -1, configs, name))
	b.awaitPartitions(name, partitions)
}

func (b broker) awaitPartitions(name string, n int) {
	await("the partitions of "+name, func() bool { return len(b.describe(name).Partitions) == n })
}

// truncate deletes a partition's records before an offset, as retention would.
func (b broker) truncate(name string, partition int32, offset int64) {
	await("the loss of records in "+name, func() bool {
		topic := b.describe(name)
		request := kmsg.NewPtrDeleteRecordsRequest()
		request.TimeoutMillis = 10_000
		request.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: offset}}}}
		response := must(request.RequestWith(context.Background(), b.Broker(int(topic.Partitions[0].Leader))))
		return response.Topics[0].Partitions[0].ErrorCode == 0
	})
}

func (b broker) allowTruncation(name string) {
	policy := []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact,delete")}}
	check(must(b.admin().AlterTopicConfigs(context.Background(), policy, name))[0].Err)
}

// produce appends values with a client of its own, which knows no earlier topic of that name.
func produce(brokers []string, name string, values [][]byte) {
	client := must(kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.DefaultProduceTopic(name), kgo.MetadataMinAge(10*time.Millisecond)))
	defer client.Close()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Value: value})
	}
	check(client.ProduceSync(context.Background(), records...).FirstErr())
}
