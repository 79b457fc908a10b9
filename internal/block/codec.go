package block

import (
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// Compression chooses between speed and size. Its value is the stored codec id.
type Compression byte

// The compressions.
const (
	endMark Compression = 0
	Fast    Compression = 1 // S2 where that saves much, for temporary files
	Small   Compression = 2 // Zstandard, for stored state
	plain   Compression = 3 // what Fast makes of the other blocks
)

// maxCoders bounds the memory of the shared coders on machines with many cores.
const maxCoders = 8

var zstdEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
		zstd.WithWindowSize(2*blockSize), zstd.WithLowerEncoderMem(true),
		zstd.WithEncoderConcurrency(min(runtime.GOMAXPROCS(0), maxCoders)))
})

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true),
		zstd.WithDecoderConcurrency(min(runtime.GOMAXPROCS(0), maxCoders)))
})

// compress appends the compressed form of raw to dst.
func (c Compression) compress(dst, raw []byte) ([]byte, error) {
	switch c {
	case plain:
		return append(dst, raw...), nil
	case Fast:
		dst = slices.Grow(dst, s2.MaxEncodedLen(len(raw)))
		n := len(s2.Encode(dst[len(dst):cap(dst)], raw)) //nolint:staticcheck // the format names S2
		return dst[:len(dst)+n], nil
	case Small:
		encoder, err := zstdEncoder()
		if err != nil {
			return nil, err
		}
		return encoder.EncodeAll(raw, dst), nil
	default:
		return nil, fmt.Errorf("unknown codec %d", c)
	}
}

// decompress decodes stored into dst, and never takes more room than cap(dst).
func (c Compression) decompress(dst, stored []byte) ([]byte, error) {
	switch c {
	case plain:
		return stored, nil
	case Fast:
		if n, err := s2.DecodedLen(stored); err != nil || n > cap(dst) {
			return nil, s2.ErrCorrupt
		}
		return s2.Decode(dst[:cap(dst)], stored)
	case Small:
		decoder, err := zstdDecoder()
		if err != nil {
			return nil, err
		}
		return decoder.DecodeAll(stored, dst[:0])
	default:
		return nil, fmt.Errorf("unknown codec %d", c)
	}
}
