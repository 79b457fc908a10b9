package broker

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/compress"
	"github.com/segmentio/kafka-go/compress/snappy"
	"github.com/segmentio/kafka-go/protocol"
)

// The headers of a record.
const (
	idHeader     = "fulldelta.id"
	replayHeader = "fulldelta.replay"
)

// Upper bounds on the framing of a batch, and of a record with both headers' names.
const (
	batchOverhead  = 61
	recordOverhead = 32 + len(idHeader) + len(replayHeader)
)

// Batch holds records for one partition.
type Batch struct {
	Replay []byte // the replay header of every record, or nil

	data    []byte
	ends    []int // of each record's key, value and id in data
	encoded bytes.Buffer
}

// Add copies a record into the batch. An empty key, value or id is left out.
func (b *Batch) Add(key, value, id []byte) {
	for _, part := range [...][]byte{key, value, id} {
		b.data = append(b.data, part...)
		b.ends = append(b.ends, len(b.data))
	}
}

// Len returns the number of records.
func (b *Batch) Len() int { return len(b.ends) / 3 }

// SizeWith returns at least the size on the wire, once more records with these many bytes in all are added.
func (b *Batch) SizeWith(records, bytes int) int {
	return batchOverhead + len(b.data) + bytes + (b.Len()+records)*(recordOverhead+len(b.Replay))
}

// Reset empties the batch and keeps its buffers.
func (b *Batch) Reset() { b.data, b.ends = b.data[:0], b.ends[:0] }

func (b *Batch) part(i int) []byte {
	if i == 0 {
		return b.data[:b.ends[0]]
	}
	return b.data[b.ends[i-1]:b.ends[i]]
}

// batchReader hands a batch to kafka-go's encoder without allocating.
type batchReader struct {
	batch      *Batch
	next       int
	record     protocol.Record
	key, value payload
	headers    [2]protocol.Header
}

type payload struct{ bytes.Reader }

func (*payload) Close() error { return nil }

func (p *payload) set(b []byte) protocol.Bytes {
	if p.Reset(b); len(b) == 0 {
		return nil
	}
	return p
}

func (r *batchReader) ReadRecord() (*protocol.Record, error) {
	if r.next == r.batch.Len() {
		return nil, io.EOF
	}
	at := 3 * r.next
	r.next++
	r.record = protocol.Record{Key: r.key.set(r.batch.part(at)), Value: r.value.set(r.batch.part(at + 1)), Headers: r.headers[:0]}
	if id := r.batch.part(at + 2); len(id) > 0 {
		r.record.Headers = append(r.record.Headers, protocol.Header{Key: idHeader, Value: id})
	}
	if r.batch.Replay != nil {
		r.record.Headers = append(r.record.Headers, protocol.Header{Key: replayHeader, Value: r.batch.Replay})
	}
	return &r.record, nil
}

// Producer identifies a writer to the broker's duplicate check.
type Producer struct {
	ID    int64 `json:"id"`
	Epoch int16 `json:"epoch"`
}

// Anonymous writes without the duplicate check.
var Anonymous = Producer{-1, -1}

// NewProducer has the cluster issue an id that no one else has, for writing to a topic.
func (c *Cluster) NewProducer(ctx context.Context, topic string) (p Producer, err error) {
	request := func(client *kafka.Client) error {
		res, err := client.InitProducerID(ctx, &kafka.InitProducerIDRequest{ProducerID: -1, ProducerEpoch: -1})
		if err != nil {
			return err
		}
		p = Producer{int64(res.Producer.ProducerID), int16(res.Producer.ProducerEpoch)}
		return res.Error
	}
	// A broker that has just started has yet to fetch its first block of ids.
	err = c.await(ctx, func() error { return c.do(ctx, step{"asking for a producer id", "Write", topic}, request) })
	return p, err
}

// kafka-go's encoder takes its codecs from a global table. The default level of
// Snappy costs a tenth of a first load's CPU time.
func init() { compress.SnappyCodec.Compression = snappy.FasterCompression }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// encode leaves the records from skip on in b.encoded, stamped with the present time.
func (b *Batch) encode(skip int, compression kafka.Compression, p Producer, sequence int32) error {
	b.encoded.Reset()
	set := protocol.RecordSet{Version: 2, Attributes: protocol.Attributes(compression), Records: &batchReader{batch: b, next: skip}}
	if _, err := set.WriteTo(&b.encoded); err != nil {
		return err
	}
	if compression != 0 && b.encoded.Len() > b.SizeWith(0, 0) {
		return b.encode(skip, 0, p, sequence) // it grew, perhaps past the topic's limit
	}
	// kafka-go has no fields for these, so they go straight into the batch's header.
	header := b.encoded.Bytes()[4:]
	binary.BigEndian.PutUint64(header[43:], uint64(p.ID))
	binary.BigEndian.PutUint16(header[51:], uint16(p.Epoch))
	binary.BigEndian.PutUint32(header[53:], uint32(sequence))
	binary.BigEndian.PutUint32(header[17:], crc32.Checksum(header[21:], castagnoli))
	return nil
}

// Produce sends b's records from skip on, once, and returns the offset of the
// first when all replicas have them. After an error they may still arrive.
func (c *Cluster) Produce(ctx context.Context, topic string, partition int, b *Batch, skip int, p Producer, sequence int32) (offset int64, err error) {
	if err := b.encode(skip, c.compression, p, sequence); err != nil {
		return 0, err
	}
	err = c.try(ctx, step{fmt.Sprintf("writing to topic %s, partition %d", topic, partition), "Write", topic}, func(client *kafka.Client) error {
		res, err := client.RawProduce(ctx, &kafka.RawProduceRequest{Topic: topic, Partition: partition, RequiredAcks: kafka.RequireAll,
			RawRecords: protocol.RawRecordSet{Reader: bytes.NewReader(b.encoded.Bytes())}})
		if err != nil {
			b.encoded = bytes.Buffer{} // an abandoned request may still be reading it
			return err
		}
		offset = res.BaseOffset
		return res.Error
	})
	return offset, err
}

// Partitioner returns the function by which Kafka's Java client spreads keys over n partitions.
func Partitioner(n int) func(key []byte) int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return func(key []byte) int { return kafka.Murmur2Balancer{}.Balance(kafka.Message{Key: key}, all...) }
}
