package broker

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/segmentio/kafka-go/compress"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// MaxBatchBytes is the largest batch that is read, once it is decompressed.
const MaxBatchBytes = 64 << 20

const (
	maxResponseBytes = MaxBatchBytes + 1<<20
	maxItems         = 500_000 // records and headers, for each of which kafka-go allocates
	enoughBytes      = 8 << 20 // of one response; its other batches are fetched again

	compressionBits = 7
)

var (
	errLimit  = errors.New("the limit for one batch is 64 MiB once decompressed, and 500,000 records and headers")
	errForged = errors.New("its counts and lengths do not match its bytes")
)

// inflate returns a fetch response with its batches checked and decompressed.
// kafka-go would decompress all of them without a limit, and allocate whatever
// a count or length claims.
func inflate(frame []byte, version int16) ([]byte, error) {
	response := kmsg.FetchResponse{Version: version}
	if len(frame) < 8 || response.ReadFrom(frame[8:]) != nil {
		return nil, errors.New("the broker's answer is malformed")
	} else if len(response.Topics) == 0 {
		return frame, nil
	} else if len(response.Topics) > 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, errors.New("the broker's answer is not for one partition")
	}
	// In the versions that kafka-go uses, the batches come last.
	batches := response.Topics[0].Partitions[0].RecordBatches
	start := len(frame) - len(batches)
	out := bytes.NewBuffer(append(make([]byte, 0, 4*min(len(frame), fetchBytes)), frame[:start]...))
	for items := 0; len(batches) >= batchOverhead && out.Len() < enoughBytes && items < maxItems; {
		size := 12 + int64(binary.BigEndian.Uint32(batches[8:]))
		if size > int64(len(batches)) {
			break // the broker cuts the last one short
		}
		before := out.Len()
		n, err := inflateBatch(out, batches[:size])
		if err != nil && before == start {
			return nil, err
		} else if err != nil { // it may lie past the offsets that are wanted
			out.Truncate(before)
			break
		}
		items, batches = items+n, batches[size:]
	}
	frame = out.Bytes()
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	binary.BigEndian.PutUint32(frame[start-4:], uint32(len(frame)-start))
	return frame, nil
}

// inflateBatch appends a batch without its compression, and counts its records and headers.
func inflateBatch(out *bytes.Buffer, batch []byte) (items int, err error) {
	offset := int64(binary.BigEndian.Uint64(batch))
	refuse := func(cause error) (int, error) {
		return 0, fault.Damaged(`the batch at offset %d is not Fulldelta's and cannot be read: %w; stop its writer, and publish to a new "topic"`, offset, cause)
	}
	if len(batch) < batchOverhead || batch[16] != 2 {
		return refuse(errors.New("it is not in the format of Kafka 0.11 and later"))
	} else if crc32.Checksum(batch[21:], castagnoli) != binary.BigEndian.Uint32(batch[17:]) {
		return 0, fmt.Errorf("the batch at offset %d fails its checksum", offset)
	}
	at := out.Len()
	out.Write(batch[:batchOverhead])
	if err := decompress(out, batch[batchOverhead:], compress.Compression(batch[22]&compressionBits)); err != nil {
		return refuse(err)
	}
	batch = out.Bytes()[at:]
	if items, err = countItems(batch[batchOverhead:], binary.BigEndian.Uint32(batch[57:])); err != nil {
		return refuse(err)
	}
	batch[22] &^= compressionBits
	binary.BigEndian.PutUint32(batch[8:], uint32(len(batch)-12))
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], castagnoli))
	return items, nil
}

func decompress(out *bytes.Buffer, data []byte, compression compress.Compression) error {
	if compression == compress.None {
		out.Write(data)
		return nil
	}
	codec := compression.Codec()
	if codec == nil {
		return fmt.Errorf("its compression, number %d, is unknown", compression)
	}
	at, records := out.Len(), codec.NewReader(bytes.NewReader(data))
	defer records.Close()
	size, err := out.ReadFrom(io.LimitReader(records, enoughBytes))
	if err != nil || size < enoughBytes {
		return err
	}
	// A large batch is measured before it is kept, so that a refusal takes little memory.
	rest, err := io.Copy(io.Discard, io.LimitReader(records, MaxBatchBytes))
	if size += rest; err != nil {
		return err
	} else if size > MaxBatchBytes {
		return errLimit
	}
	again := codec.NewReader(bytes.NewReader(data))
	defer again.Close()
	out.Truncate(at)
	out.Grow(int(size) + bytes.MinRead)
	_, err = out.ReadFrom(again)
	return err
}

// countItems walks a batch's records as kafka-go will.
func countItems(records []byte, count uint32) (items int, err error) {
	number := func() int64 {
		v, n := binary.Varint(records)
		if n <= 0 {
			err = errForged
			return 0
		}
		records = records[n:]
		return v
	}
	skip := func(n int64) {
		if n > int64(len(records)) {
			err = errForged
		} else {
			records = records[max(n, 0):]
		}
	}
	for ; count > 0 && err == nil && items <= maxItems; count-- {
		number() // length
		skip(1)  // attributes
		number() // time
		number() // offset
		skip(number())
		skip(number())
		for headers := number(); headers > 0 && err == nil; headers-- {
			skip(number())
			skip(number())
			items++
		}
		items++
	}
	if items > maxItems {
		return 0, errLimit
	}
	return items, err
}
