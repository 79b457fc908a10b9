package postgres

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/google/uuid"

	"github.com/fulldelta/fulldelta/internal/warehouse"
	"github.com/fulldelta/fulldelta/schemas"
)

const (
	copyHeader = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyChunk  = 60 << 10 // just under what pgx sends at once
)

var errCopyEnded = errors.New("the server has ended the COPY")

// BulkInsert writes COPY's binary format itself: pgx would box every cell.
func (s session) BulkInsert(ctx context.Context, table string, columns []warehouse.Binding, rows warehouse.RowSource) error {
	sql := fmt.Sprintf("COPY %s (%s) FROM STDIN (FORMAT binary)", table, warehouse.List(columns, warehouse.Binding.Quoted))
	in, out := io.Pipe()
	copied := make(chan error, 1)
	go func() {
		_, err := s.conn.PgConn().CopyFrom(ctx, in, sql)
		in.CloseWithError(errCopyEnded)
		copied <- s.classify(err)
	}()
	chunk := []byte(copyHeader)
	err := rows(func(cells []*schemas.Value) (err error) {
		chunk = binary.BigEndian.AppendUint16(chunk, uint16(len(cells)))
		for i, v := range cells {
			chunk = append(chunk, 0xff, 0xff, 0xff, 0xff)
			if !v.Null {
				start := len(chunk)
				chunk = appendBinary(chunk, &columns[i], v)
				binary.BigEndian.PutUint32(chunk[start-4:], uint32(len(chunk)-start))
			}
		}
		if len(chunk) >= copyChunk {
			_, err = out.Write(chunk)
			chunk = chunk[:0]
		}
		return err
	})
	if err == nil {
		_, err = out.Write(append(chunk, 0xff, 0xff))
	}
	unread := err != nil && !errors.Is(err, errCopyEnded)
	if unread {
		// Not err itself: pgx would take an io.EOF for the end, and send its text to the server.
		out.CloseWithError(errors.New("the rows could not be read"))
	}
	out.Close()
	refused := <-copied
	if refused != nil && !unread {
		return refused
	}
	return err
}

func appendBinary(dst []byte, b *warehouse.Binding, v *schemas.Value) []byte {
	be := binary.BigEndian
	switch b.Kind {
	case schemas.Boolean:
		return append(dst, byte(v.Int))
	case schemas.Long:
		switch n := b.Integer(v); b.Holds.Range.Greatest {
		case math.MaxInt16:
			return be.AppendUint16(dst, uint16(n))
		case math.MaxInt32:
			return be.AppendUint32(dst, uint32(n))
		default:
			return be.AppendUint64(dst, uint64(n))
		}
	case schemas.Float:
		return be.AppendUint32(dst, math.Float32bits(float32(b.Float(v))))
	case schemas.Double:
		return be.AppendUint64(dst, math.Float64bits(b.Float(v)))
	case schemas.Bytes:
		return append(dst, v.Bytes...)
	case schemas.Number:
		var space [64]byte
		return appendNumeric(dst, b.From.Append(space[:0], v))
	case schemas.Date:
		return be.AppendUint32(dst, uint32((b.From.Time(v).UnixMicro()-epochMicros)/warehouse.Day.Microseconds()))
	case schemas.Time:
		return be.AppendUint64(dst, uint64(v.Int))
	case schemas.Timestamp, schemas.TimestampTZ:
		return be.AppendUint64(dst, uint64(b.From.Time(v).UnixMicro()-epochMicros))
	case schemas.UUID:
		id, _ := uuid.ParseBytes(v.Bytes) // it was parsed when the row was made
		return append(dst, id[:]...)
	}
	return b.From.Append(dst, v)
}

// appendNumeric turns plain notation into digits of base 10,000, grouped from the point.
func appendNumeric(dst, text []byte) []byte {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	before, after, sign := (len(whole)+3)/4, (len(fraction)+3)/4, 0
	if negative {
		sign = signNegative
	}
	for _, n := range [...]int{before + after, before - 1, sign, len(fraction)} {
		dst = binary.BigEndian.AppendUint16(dst, uint16(n))
	}
	group := func(digits []byte, from int) {
		var n uint16
		for i := from; i < from+4; i++ {
			n *= 10
			if i >= 0 && i < len(digits) {
				n += uint16(digits[i] - '0')
			}
		}
		dst = binary.BigEndian.AppendUint16(dst, n)
	}
	for i := len(whole) - 4*before; i < len(whole); i += 4 {
		group(whole, i)
	}
	for i := 0; i < len(fraction); i += 4 {
		group(fraction, i)
	}
	return dst
}
