package block

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/fulldelta/fulldelta/internal/dev/seed"
	"github.com/fulldelta/fulldelta/schemas"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestMain(m *testing.M) { seed.Rapid(m) }

// sample fills three blocks, yet compresses to a few hundred bytes.
var sample = []schemas.Change{
	{Key: []byte("key-1"), After: []byte("new")},
	{Key: []byte("key-2"), Before: []byte("old"), After: []byte("new")},
	{Key: []byte("key-20"), After: bytes.Repeat([]byte("large"), 20_000)},
	{Key: []byte("key-3"), Before: []byte("old")},
	{Key: []byte("key-0123456789abcdef"), Before: []byte("<" + uuid), After: []byte("<" + uuid + ">")},
	{},
}

// uuid is the text of the bytes "0123456789abcdef".
const uuid = "30313233-3435-3637-3839-616263646566"

func encode(c Compression, changes []schemas.Change) []byte {
	var out bytes.Buffer
	w := NewWriter(&out, c)
	for _, change := range changes {
		_ = w.Add(&change) // Close repeats the error
	}
	if err := w.Close(); err != nil {
		panic(err)
	}
	return out.Bytes()
}

func decode(in io.Reader) (changes []schemas.Change, err error) {
	r := NewReader(in)
	defer r.Close()
	for {
		c, err := r.Next()
		if c == nil {
			if c, again := r.Next(); c != nil || !errors.Is(again, err) {
				panic(fmt.Sprintf("after %v, Next gave %q, %v", err, c, again))
			}
			return changes, err
		}
		changes = append(changes, schemas.Change{Key: bytes.Clone(c.Key), Before: bytes.Clone(c.Before), After: bytes.Clone(c.After)})
	}
}

func equal(a, b []schemas.Change) bool {
	return slices.EqualFunc(a, b, func(a, b schemas.Change) bool {
		return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Before, b.Before) && bytes.Equal(a.After, b.After)
	})
}

func TestRoundTrip(t *testing.T) {
	noise := make([]byte, 3*blockSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	image := rapid.Custom(func(t *rapid.T) []byte {
		size := rapid.OneOf(rapid.IntRange(0, 200), rapid.IntRange(blockSize-40, blockSize+1), rapid.IntRange(0, len(noise))).Draw(t, "size")
		return noise[:size]
	})
	change := rapid.Custom(func(t *rapid.T) schemas.Change {
		return schemas.Change{Key: rapid.SliceOf(rapid.ByteMax(1)).Draw(t, "key"), Before: image.Draw(t, "before"), After: image.Draw(t, "after")}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(change).Draw(t, "changes")
		stream := encode(rapid.SampledFrom([]Compression{Fast, Small}).Draw(t, "codec"), want)
		if got, err := decode(iotest.DataErrReader(bytes.NewReader(stream))); err != nil || !equal(got, want) {
			t.Fatalf("got %d other changes; error %v", len(got), err)
		}
	})
}

func TestUUIDOfTheKeyIsStoredOnce(t *testing.T) {
	key := rapid.SampledFrom([]string{"0123456789abcdef", "x0123456789abcdef", "0123456789abcdeg", "short"})
	image := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{uuid, uuid[1:], "3", "text"}), 0, 3), func(pieces []string) []byte {
		return []byte(strings.Join(pieces, ""))
	})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(rapid.Custom(func(t *rapid.T) schemas.Change {
			return schemas.Change{Key: []byte(key.Draw(t, "key")), Before: image.Draw(t, "before"), After: image.Draw(t, "after")}
		})).Draw(t, "changes")
		if got, err := decode(bytes.NewReader(encode(Small, want))); err != nil || !equal(got, want) {
			t.Fatalf("got %q, %v", got, err)
		}
	})

	var rows []schemas.Change
	for random := rand.NewChaCha8([32]byte{}); len(rows) < 10_000; {
		id := make([]byte, uuidBytes)
		_, _ = random.Read(id)
		rows = append(rows, schemas.Change{Key: id, After: fmt.Appendf(nil, "H%x-%x-%x-%x-%xrest", id[:4], id[4:6], id[6:8], id[8:10], id[10:])})
	}
	if each := len(encode(Small, rows)) / len(rows); each > uuidBytes+4 {
		t.Errorf("a row of one UUID takes %d bytes", each)
	}
}

func TestTemporaryBlocksAreCompressedWhereThatSavesMuch(t *testing.T) {
	rows := func(noise, padding int) (changes []schemas.Change) {
		for random := rand.NewChaCha8([32]byte{}); len(changes) < 2000; {
			row := make([]byte, noise+padding)
			_, _ = random.Read(row[:noise])
			changes = append(changes, schemas.Change{After: row})
		}
		return changes
	}
	dense, padded := rows(500, 500), rows(100, 900)
	for _, c := range []struct {
		changes     []schemas.Change
		least, most int
	}{{dense, 900, 1010}, {padded, 100, 150}, {slices.Concat(dense[:100], padded, padded, padded, padded), 100, 400}} {
		stream := encode(Fast, c.changes)
		if got, err := decode(bytes.NewReader(stream)); err != nil || !equal(got, c.changes) {
			t.Fatalf("got %d other changes; error %v", len(got), err)
		}
		if each := len(stream) / len(c.changes); each < c.least || each > c.most {
			t.Errorf("a row takes %d bytes, want %d to %d", each, c.least, c.most)
		}
	}
}

// Compressors may improve, so stored streams are read and not compared.
func TestGoldenStreamsStayReadable(t *testing.T) {
	for path, c := range map[string]Compression{"testdata/fast.fdb": Fast, "testdata/small.fdb": Small} {
		if *update {
			if err := os.WriteFile(path, encode(c, sample), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		stream, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := decode(bytes.NewReader(stream)); err != nil || !equal(got, sample) {
			t.Errorf("%s: got %d other changes; error %v", path, len(got), err)
		}
	}
}

func TestAllDamageIsFound(t *testing.T) {
	for _, c := range []Compression{Fast, Small} {
		check := func(how string, at int, stream []byte) {
			got, err := decode(bytes.NewReader(stream))
			if !errors.Is(err, ErrDamaged) || !equal(got, sample[:min(len(got), len(sample))]) {
				t.Errorf("codec %d, %s at %d: got %d changes and %v", c, how, at, len(got), err)
			}
		}
		stream := encode(c, sample)
		for i := range stream {
			check("cut", i, stream[:i])
			for bit := range 8 {
				stream[i] ^= 1 << bit
				check("flip", i, stream)
				stream[i] ^= 1 << bit
			}
		}
		for start := 0; start < len(stream); {
			end := start + headerSize + int(binary.LittleEndian.Uint32(stream[start+4:]))
			check("dropped block", start, slices.Concat(stream[:start], stream[end:]))
			check("repeated block", start, slices.Concat(stream[:end], stream[start:]))
			start = end
		}
	}
}

func TestBrokenDownloadIsNotDamage(t *testing.T) {
	stream := encode(Fast, sample)
	for _, cause := range []error{io.ErrUnexpectedEOF, fmt.Errorf("connection lost: %w", io.EOF)} {
		for i := range len(stream) + 1 {
			_, err := decode(io.MultiReader(bytes.NewReader(stream[:i]), iotest.ErrReader(cause)))
			if !errors.Is(err, cause) || errors.Is(err, ErrDamaged) {
				t.Errorf("after %d bytes: got %v", i, err)
			}
		}
	}
}

// failsOnce fails the write with this number, from 1.
type failsOnce int

func (f *failsOnce) Write(b []byte) (int, error) {
	if *f--; *f == 0 {
		return 0, io.ErrShortWrite
	}
	return len(b), nil
}

func TestCloseReportsAnyFailedWrite(t *testing.T) {
	for n := 1; n <= 4; n++ {
		w := NewWriter(new(failsOnce(n)), Fast)
		for _, c := range sample {
			_ = w.Add(&c)
		}
		if err := w.Close(); !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("write %d: got %v", n, err)
		}
	}
}

func TestOversizedRecordIsRefused(t *testing.T) {
	half := make([]byte, MaxRecord/2)
	w := NewWriter(io.Discard, Fast)
	if w.Add(&schemas.Change{Key: []byte("k"), Before: half, After: half}) == nil || w.Close() == nil {
		t.Error("the record was accepted")
	}
}

// frame gives payload valid checksums, so that a reader goes on to decode it.
func frame(c Compression, payload []byte, raw int) io.Reader {
	head, end := make([]byte, headerSize), make([]byte, headerSize)
	header{}.put(end, header{c, uint32(len(payload)), uint32(raw), crc32.Checksum(payload, castagnoli)}.put(head, 0))
	return bytes.NewReader(slices.Concat(head, payload, end))
}

func FuzzReader(f *testing.F) {
	for _, seed := range []string{"", "\x00\x01\x01\x01kba", "\x01\x00\x00\x00", "\x00\x05\x00\x00k", "\xff\xff\xff\xff\x7f"} {
		f.Add([]byte(seed))
	}
	f.Add(encode(Fast, sample))
	f.Add(encode(Small, sample))
	f.Fuzz(func(t *testing.T, data []byte) {
		records, _ := Fast.compress(nil, data)
		for _, in := range []io.Reader{bytes.NewReader(data), frame(Fast, records, len(data)), frame(Fast, data, 7), frame(Small, data, 7), frame(3, data, 7)} {
			got, err := decode(in)
			if err != nil && !errors.Is(err, ErrDamaged) {
				t.Fatal(err)
			}
			if again, err := decode(bytes.NewReader(encode(Fast, got))); err != nil || !equal(got, again) {
				t.Fatalf("what was read does not survive a round trip; error %v", err)
			}
		}
	})
}
