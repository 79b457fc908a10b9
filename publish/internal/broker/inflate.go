package broker

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/segmentio/kafka-go/compress"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// MaxBatchBytes is the largest batch that is read, once it is decompressed.
const MaxBatchBytes = 64 << 20

const (
	maxResponseBytes = MaxBatchBytes + 1<<20
	maxItems         = 500_000 // records and headers of one batch
	enoughBytes      = 8 << 20 // what is decompressed of a batch before it is known to be within the limit

	compressionBits = 7 // of a batch's attributes
	controlBit      = 32
)

var (
	errLimit  = errors.New("the limit for one batch is 64 MiB once decompressed, and 500,000 records and headers")
	errForged = errors.New("its counts and lengths do not match its bytes")
)

// split returns the whole batches in a response that reach an offset. The broker may cut the last one short.
func split(data []byte, offset int64) (batches [][]byte) {
	for len(data) >= batchOverhead {
		size := 12 + int64(binary.BigEndian.Uint32(data[8:]))
		if size > int64(len(data)) {
			break
		}
		var b kmsg.RecordBatch
		err := b.ReadFrom(data[:size])
		if err != nil || b.Magic != 2 || b.FirstOffset+int64(b.LastOffsetDelta) >= offset {
			batches = append(batches, data[:size]) // inflateBatch refuses the malformed ones
		}
		data = data[size:]
	}
	return batches
}

// inflateBatch checks a batch, and returns it with its Records decompressed, for which it reuses out.
func inflateBatch(out *bytes.Buffer, batch []byte) (b kmsg.RecordBatch, err error) {
	refuse := func(cause error) error {
		return fault.Damaged(`the batch at offset %d is not Fulldelta's and cannot be read: %w; stop its writer, and publish to a new "topic"`, b.FirstOffset, cause)
	}
	if err := b.ReadFrom(batch); err != nil || b.Magic != 2 {
		return b, refuse(errors.New("it is not in the format of Kafka 0.11 and later"))
	}
	if crc32.Checksum(batch[21:], castagnoli) != uint32(b.CRC) {
		return b, fmt.Errorf("the batch at offset %d fails its checksum", b.FirstOffset)
	}
	if compression := compress.Compression(b.Attributes & compressionBits); compression != compress.None {
		if err := decompress(out, b.Records, compression); err != nil {
			return b, refuse(err)
		}
		b.Records = out.Bytes()
	}
	if _, err := countItems(&b); err != nil {
		return b, refuse(err)
	}
	return b, nil
}

func decompress(out *bytes.Buffer, data []byte, compression compress.Compression) error {
	codec := compression.Codec()
	if codec == nil {
		return fmt.Errorf("its compression, number %d, is unknown", compression)
	}
	out.Reset()
	records := codec.NewReader(bytes.NewReader(data))
	defer records.Close()
	size, err := out.ReadFrom(io.LimitReader(records, enoughBytes))
	if err != nil || size < enoughBytes {
		return err
	}
	// A large batch is measured before it is kept, so that a refusal takes little memory.
	rest, err := io.Copy(io.Discard, io.LimitReader(records, MaxBatchBytes))
	if err != nil {
		return err
	} else if size+rest > MaxBatchBytes {
		return errLimit
	}
	again := codec.NewReader(bytes.NewReader(data))
	defer again.Close()
	out.Reset()
	out.Grow(int(size+rest) + bytes.MinRead)
	_, err = out.ReadFrom(again)
	return err
}

// countItems counts a batch's records and headers, and checks that all of them are there.
func countItems(b *kmsg.RecordBatch) (items int, err error) {
	in := kbin.Reader{Src: b.Records}
	for left := uint32(b.NumRecords); left > 0 && in.Ok() && items <= maxItems; left-- {
		_, headers := readRecord(&in, new(Record))
		items += 1 + headers
	}
	if items > maxItems {
		return 0, errLimit
	} else if !in.Ok() {
		return 0, errForged
	}
	return items, nil
}

// readRecord sets r's bytes. kmsg.Record would allocate for every header that a record claims.
func readRecord(in *kbin.Reader, r *Record) (offsetDelta int64, headers int) {
	in.Varint()  // length
	in.Int8()    // attributes
	in.Varlong() // time
	offsetDelta = in.Varlong()
	r.Key, r.Value, r.ID = in.VarintBytes(), in.VarintBytes(), nil
	for claimed := int(in.Varint()); headers < claimed && in.Ok(); headers++ {
		name, value := in.VarintBytes(), in.VarintBytes()
		if string(name) == idHeader {
			r.ID = value
		}
	}
	return offsetDelta, headers
}
