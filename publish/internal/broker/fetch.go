package broker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"

	"github.com/fulldelta/fulldelta/schemas"
)

// fetchBytes is small because a response is decompressed at once.
const fetchBytes = 512 << 10

// Record is a record as read. Its bytes are valid until the next one is read.
type Record struct {
	Offset     int64
	Producer   int64
	Sequence   int64
	Key, Value []byte // empty for null
	ID         []byte // the id header
}

// Read returns the records of a partition from one offset up to, and without,
// another that the partition has reached. Offsets that compaction or retention
// took are passed over; transaction markers count as records.
func (c *Cluster) Read(topic string, partition int, from, to int64) schemas.Stream[*Record] {
	return &reader{cluster: c, topic: topic, partition: partition, next: from, to: to}
}

type fetched struct {
	base, producer int64
	sequence       int32
	records        protocol.RecordReader
}

type reader struct {
	cluster   *Cluster
	topic     string
	partition int
	next, to  int64
	batches   []fetched
	record    Record

	// Compaction can take the tail of a batch, and kafka-go does not tell where
	// a batch ends. A fetch that gives nothing new is followed by fetches at
	// growing strides, which count as long as they land in that same batch.
	lastBase, stride int64
}

func (r *reader) Close() error { return nil }

func (r *reader) Next(ctx context.Context) (*Record, bool, error) {
	for r.next < r.to {
		if len(r.batches) == 0 {
			if err := r.fill(ctx); err != nil {
				return nil, false, err
			}
			continue
		}
		b := &r.batches[0]
		record, err := b.records.ReadRecord()
		if errors.Is(err, io.EOF) {
			r.batches = r.batches[1:]
			continue
		} else if err != nil {
			return nil, false, fmt.Errorf("reading topic %s: %w", r.topic, err)
		}
		if err := r.take(b, record); err != nil {
			return nil, false, fmt.Errorf("reading topic %s: %w", r.topic, err)
		}
		if record.Offset >= r.next {
			r.next, r.stride = record.Offset+1, 0
			return &r.record, record.Offset < r.to, nil
		}
	}
	return nil, false, nil
}

func (r *reader) take(b *fetched, record *protocol.Record) error {
	to := &r.record
	to.Offset, to.Producer, to.Sequence, to.ID = record.Offset, b.producer, int64(b.sequence)+record.Offset-b.base, nil
	for _, h := range record.Headers {
		if h.Key == idHeader {
			to.ID = h.Value
		}
	}
	return errors.Join(readInto(&to.Key, record.Key), readInto(&to.Value, record.Value))
}

func readInto(dst *[]byte, from protocol.Bytes) error {
	if *dst = (*dst)[:0]; from == nil {
		return nil
	}
	defer from.Close()
	*dst = slices.Grow(*dst, from.Len())[:from.Len()]
	_, err := io.ReadFull(from, *dst)
	return err
}

func (r *reader) fill(ctx context.Context) error {
	at := min(r.next+r.stride, r.to)
	if r.stride == 1 && at == r.to {
		r.next = r.to
		return nil
	} else if r.stride > 1 && at == r.to {
		r.stride /= 2
		return nil
	}
	batches, err := r.fetch(ctx, at)
	switch {
	case err != nil:
		return err
	case r.stride > 1 && (len(batches) == 0 || batches[0].base != r.lastBase):
		r.stride = 1 // too far: a whole batch may lie between
	case len(batches) == 0:
		r.next = r.to
	default:
		r.next, r.batches, r.stride = max(r.next, at), batches, max(1, 2*r.stride)
		r.lastBase = batches[len(batches)-1].base
	}
	return nil
}

func (r *reader) fetch(ctx context.Context, at int64) (batches []fetched, err error) {
	err = r.cluster.do(ctx, step{fmt.Sprintf("reading topic %s, partition %d", r.topic, r.partition), "Read", r.topic}, func(client *kafka.Client) error {
		res, err := client.Fetch(ctx, &kafka.FetchRequest{Topic: r.topic, Partition: r.partition, Offset: at,
			MinBytes: 1, MaxBytes: fetchBytes, MaxWait: 100 * time.Millisecond})
		if err != nil {
			return err
		}
		if errors.Is(res.Error, kafka.OffsetOutOfRange) {
			if start, err := r.cluster.Offset(ctx, r.topic, r.partition, Start); err == nil && start > at {
				r.next, r.stride, at = start, 0, start
			}
		}
		if res.Error != nil {
			return res.Error
		}
		if batches = split(res.Records); len(batches) == 0 && (res.HighWatermark < r.to || res.Throttle > 0) {
			return kafka.OffsetNotAvailable
		}
		return nil
	})
	return batches, err
}

func split(records protocol.RecordReader) (batches []fetched) {
	stream, ok := records.(*protocol.RecordStream)
	if !ok {
		return nil
	}
	for _, b := range stream.Records {
		switch b := b.(type) {
		case *protocol.RecordBatch:
			batches = append(batches, fetched{b.BaseOffset, b.ProducerID, b.BaseSequence, b.Records})
		case *protocol.ControlBatch:
			batches = append(batches, fetched{b.BaseOffset, Anonymous.ID, -1, b.Records})
		default:
			batches = append(batches, fetched{-1, Anonymous.ID, -1, b})
		}
	}
	return batches
}
