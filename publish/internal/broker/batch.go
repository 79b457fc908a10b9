package broker

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/bits"
	"time"

	"github.com/segmentio/kafka-go/compress"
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

// Batch holds records for one partition, in Kafka's record format 2. kafka-go's encoder
// has no fields for a producer id and sequence, and took a sixth of a first run's time.
type Batch struct {
	Replay []byte // the replay header of every record, or nil

	records []byte
	count   int
	encoded bytes.Buffer
}

// Add copies a record into the batch. An empty key, value or id is left out.
func (b *Batch) Add(key, value, id []byte) {
	size, headers := fieldSize(len(key))+fieldSize(len(value))+1, int64(0)
	if len(id) > 0 {
		size, headers = size+fieldSize(len(idHeader))+fieldSize(len(id)), headers+1
	}
	if b.Replay != nil {
		size, headers = size+fieldSize(len(replayHeader))+fieldSize(len(b.Replay)), headers+1
	}
	r := binary.AppendVarint(appendField(appendField(b.startRecord(size), key), value), headers)
	if len(id) > 0 {
		r = appendField(appendField(r, idHeader), id)
	}
	if b.Replay != nil {
		r = appendField(appendField(r, replayHeader), b.Replay)
	}
	b.records = r
}

// startRecord returns the records so far and the start of the next, whose key, value and headers have this size.
func (b *Batch) startRecord(size int) []byte {
	r := binary.AppendVarint(b.records, int64(2+varintSize(b.count)+size))
	r = binary.AppendVarint(append(r, 0, 0), int64(b.count)) // no attributes, and the batch's time
	b.count++
	return r
}

func varintSize(n int) int { return (bits.Len(uint(2*n+1)) + 6) / 7 }

func fieldSize(length int) int { return varintSize(length) + length }

// appendField writes an empty field as null.
func appendField[T string | []byte](dst []byte, field T) []byte {
	if len(field) == 0 {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(field))), field...)
}

// Len returns the number of records.
func (b *Batch) Len() int { return b.count }

// SizeWith returns at least the size on the wire, once more records with these many bytes in all are added.
func (b *Batch) SizeWith(records, bytes int) int {
	return batchOverhead + len(b.records) + bytes + records*(recordOverhead+len(b.Replay))
}

// Reset empties the batch and keeps its buffers.
func (b *Batch) Reset() { b.records, b.count = b.records[:0], 0 }

// from returns the records from skip on, numbered from 0.
func (b *Batch) from(skip int) []byte {
	if skip == 0 {
		return b.records
	}
	var tail Batch
	for i, rest := 0, b.records; i < b.count; i++ {
		size, width := binary.Varint(rest)
		body := rest[width+2+varintSize(i) : width+int(size)]
		rest = rest[width+int(size):]
		if i >= skip {
			tail.records = append(tail.startRecord(len(body)), body...)
		}
	}
	return tail.records
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// encode leaves a record set of the records from skip on in b.encoded, stamped with
// the present time. A nil codec does not compress.
func (b *Batch) encode(skip int, codec compress.Codec, p Producer, sequence int32) error {
	const setSize, length, magic, checksum, attributes = 0, 12, 20, 21, 25 // offsets in the set
	records, count, now, be := b.from(skip), uint32(b.count-skip), uint64(time.Now().UnixMilli()), binary.BigEndian
	head := make([]byte, attributes+2, 4+batchOverhead)
	head[magic] = 2
	be.PutUint32(head[magic-4:], 1<<32-1) // no leader epoch
	head = be.AppendUint64(be.AppendUint64(be.AppendUint32(head, count-1), now), now)
	head = be.AppendUint32(be.AppendUint16(be.AppendUint64(head, uint64(p.ID)), uint16(p.Epoch)), uint32(sequence))
	head = be.AppendUint32(head, count)

	b.encoded.Reset()
	b.encoded.Write(head)
	if codec != nil {
		w := codec.NewWriter(&b.encoded)
		_, err := w.Write(records)
		if err := errors.Join(err, w.Close()); err != nil {
			return err
		}
	}
	// Records that have grown might be past the topic's limit.
	if codec == nil || b.encoded.Len() > len(head)+len(records) {
		b.encoded.Truncate(len(head))
		b.encoded.Write(records)
	} else {
		b.encoded.Bytes()[attributes+1] = byte(codec.Code())
	}
	set := b.encoded.Bytes()
	be.PutUint32(set[setSize:], uint32(len(set)-4))
	be.PutUint32(set[length:], uint32(len(set)-length-4))
	be.PutUint32(set[checksum:], crc32.Checksum(set[attributes:], castagnoli))
	return nil
}
