package broker

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"testing"

	"github.com/segmentio/kafka-go"
)

func encoded(t testing.TB, compression kafka.Compression, value []byte) []byte {
	var b Batch
	b.Add([]byte("key"), value, []byte("1:1"))
	if err := b.encode(0, compression.Codec(), Anonymous, -1); err != nil {
		t.Fatal(err)
	}
	return b.encoded.Bytes()[4:]
}

func resealed(batch []byte) []byte {
	binary.BigEndian.PutUint32(batch[17:], crc32.Checksum(batch[21:], castagnoli))
	return batch
}

func TestABatchThatInflatesPastTheLimitIsNotKept(t *testing.T) {
	var out bytes.Buffer
	_, err := inflateBatch(&out, encoded(t, kafka.Zstd, make([]byte, MaxBatchBytes+1)))
	if !errors.Is(err, errLimit) || out.Len() > enoughBytes+batchOverhead {
		t.Errorf("kept %d bytes, with error %v", out.Len(), err)
	}
	out.Reset()
	large := bytes.Repeat([]byte("ab"), enoughBytes)
	if _, err := inflateBatch(&out, encoded(t, kafka.Zstd, large)); err != nil || !bytes.Contains(out.Bytes(), large) {
		t.Errorf("a large batch within the limit gave %d bytes and error %v", out.Len(), err)
	}
}

func TestAForgedRecordCountIsRefused(t *testing.T) {
	batch := encoded(t, 0, []byte("value"))
	binary.BigEndian.PutUint32(batch[57:], 1<<31-1)
	if _, err := inflateBatch(new(bytes.Buffer), resealed(batch)); !errors.Is(err, errForged) {
		t.Errorf("got %v", err)
	}
}

func FuzzInflateBatch(f *testing.F) {
	for _, compression := range []kafka.Compression{0, kafka.Gzip, kafka.Snappy, kafka.Lz4, kafka.Zstd} {
		f.Add(encoded(f, compression, bytes.Repeat([]byte("value"), 100)))
	}
	f.Fuzz(func(t *testing.T, batch []byte) {
		if len(batch) < batchOverhead {
			return
		}
		b, err := inflateBatch(new(bytes.Buffer), resealed(bytes.Clone(batch)))
		if items, _ := countItems(&b); err == nil && (items > maxItems || items > len(b.Records)) {
			t.Errorf("accepted %d records and headers in %d bytes", items, len(b.Records))
		}
	})
}
