package block

import (
	"fmt"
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

// A pool tends to give a core the coder that it had before, whose tables are still in its cache.
var zstdEncoders, zstdDecoders sync.Pool

func zstdCompress(dst, raw []byte) (_ []byte, err error) {
	encoder, ok := zstdEncoders.Get().(*zstd.Encoder)
	if !ok {
		encoder, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(2*blockSize), zstd.WithLowerEncoderMem(true), zstd.WithEncoderConcurrency(1))
		if err != nil {
			return nil, err
		}
	}
	defer zstdEncoders.Put(encoder)
	return encoder.EncodeAll(raw, dst), nil
}

func zstdDecompress(dst, stored []byte) (_ []byte, err error) {
	decoder, ok := zstdDecoders.Get().(*zstd.Decoder)
	if !ok {
		decoder, err = zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
	}
	defer zstdDecoders.Put(decoder)
	return decoder.DecodeAll(stored, dst[:0])
}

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
		return zstdCompress(dst, raw)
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
		return zstdDecompress(dst, stored)
	default:
		return nil, fmt.Errorf("unknown codec %d", c)
	}
}
