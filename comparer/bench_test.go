package comparer

import (
	"encoding/binary"
	"strconv"
	"testing"

	"github.com/fulldelta/fulldelta/schemas"
)

// scramble is a one-to-one mix of i's bits.
func scramble(i int) uint64 {
	x := uint64(i) * 0x9e3779b97f4a7c15
	return (x ^ x>>32) * 0xbf58476d1ce4e5b9
}

func sequentialKey(dst []byte, i int) []byte {
	return binary.BigEndian.AppendUint64(dst, 1<<63|uint64(i))
}

func nearlySortedKey(dst []byte, i int) []byte {
	if i%100 == 0 {
		i = int(scramble(i) >> 42)
	}
	return sequentialKey(dst, i)
}

func randomKey(dst []byte, i int) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, scramble(i)), scramble(-i))
}

func longPrefixKey(dst []byte, i int) []byte {
	x := scramble(i)
	dst = strconv.AppendUint(append(dst, "100\x00\x00sales-organisation-"...), x>>61, 10)
	return strconv.AppendUint(append(dst, "\x00\x00billing-document-0000"...), x>>8%1e10, 10)
}

// generated yields n rows with values of 80 bytes, which compress to about half.
func generated(n int, key func(dst []byte, i int) []byte) *source {
	return &source{n: n, fill: func(i int, row *schemas.Row) {
		row.Key = key(row.Key, i)
		row.Value = append(randomKey(randomKey(row.Value, i), i+1), "forty-eight bytes that every row holds the same."...)
	}}
}

// at calls do when s makes its i'th row.
func at(i int, do func(), s *source) *source {
	fill := s.fill
	s.fill = func(n int, row *schemas.Row) {
		if fill(n, row); n == i {
			do()
		}
	}
	return s
}

const benchRows = 5_000_000

func reportPerRow(b *testing.B) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/benchRows, "ns/row")
}

func BenchmarkSort(b *testing.B) {
	for _, c := range []struct {
		name string
		key  func([]byte, int) []byte
	}{{"sequential", sequentialKey}, {"nearly-sorted", nearlySortedKey}, {"random", randomKey}, {"long-prefix", longPrefixKey}} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				second := generated(benchRows, c.key)
				second.read = benchRows / 2
				sorted, err := Sort(b.Context(), []rowStream{generated(benchRows/2, c.key), second}, Options{TempDir: b.TempDir()})
				if err == nil {
					err = schemas.Each(b.Context(), sorted, discard)
				}
				if err != nil {
					b.Fatal(err)
				}
			}
			reportPerRow(b)
		})
	}
}

func BenchmarkDiff(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		changes := Diff(generated(benchRows, sequentialKey), generated(benchRows, sequentialKey), Rules{})
		if err := schemas.Each(b.Context(), changes, discard); err != nil {
			b.Fatal(err)
		}
	}
	reportPerRow(b)
}
