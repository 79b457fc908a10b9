package postgres

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/fulldelta/fulldelta/schemas"
)

// PostgreSQL counts from 2000-01-01, Avro from 1970-01-01.
const (
	epochDays   = 10_957
	epochMicros = epochDays * 86_400_000_000
)

var errWire = errors.New("the server sent a value that is not of the column's type")

// decodeFunc sets v from a value that is not NULL. Ranges are left to the Codec.
type decodeFunc func(v *schemas.Value, wire []byte) error

// wireType returns what a field becomes and how to decode it: a String from the
// text format, all else from the binary one. A domain arrives as its base type.
func wireType(field pgconn.FieldDescription) (schemas.Type, decodeFunc) {
	kind, decode := schemas.String, decodeBytes
	switch field.DataTypeOID {
	case pgtype.BoolOID:
		kind, decode = schemas.Boolean, decodeInt
	case pgtype.Int2OID, pgtype.Int4OID:
		kind, decode = schemas.Int, decodeInt
	case pgtype.Int8OID:
		kind, decode = schemas.Long, decodeInt
	case pgtype.Float4OID:
		kind, decode = schemas.Float, decodeFloat
	case pgtype.Float8OID:
		kind, decode = schemas.Double, decodeFloat
	case pgtype.ByteaOID:
		kind = schemas.Bytes
	case pgtype.DateOID:
		kind, decode = schemas.Date, decodeDate
	case pgtype.TimeOID:
		kind, decode = schemas.Time, decodeInt
	case pgtype.TimestampOID:
		kind, decode = schemas.Timestamp, decodeTimestamp
	case pgtype.TimestamptzOID:
		kind, decode = schemas.TimestampTZ, decodeTimestamp
	case pgtype.UUIDOID:
		kind, decode = schemas.UUID, decodeUUID
	case pgtype.NumericOID:
		d := &numericDecoder{Type: numericType(field.TypeModifier)}
		return d.Type, d.decode
	}
	return schemas.Type{Kind: kind}, decode
}

func decodeBytes(v *schemas.Value, wire []byte) error {
	v.Bytes = wire
	return nil
}

func decodeInt(v *schemas.Value, wire []byte) error {
	switch len(wire) {
	case 8:
		v.Int = int64(binary.BigEndian.Uint64(wire))
	case 4:
		v.Int = int64(int32(binary.BigEndian.Uint32(wire)))
	case 2:
		v.Int = int64(int16(binary.BigEndian.Uint16(wire)))
	case 1:
		v.Int = int64(wire[0])
	default:
		return errWire
	}
	return nil
}

func decodeFloat(v *schemas.Value, wire []byte) error {
	switch len(wire) {
	case 8:
		v.Float = math.Float64frombits(binary.BigEndian.Uint64(wire))
	case 4:
		v.Float = float64(math.Float32frombits(binary.BigEndian.Uint32(wire)))
	default:
		return errWire
	}
	return nil
}

func decodeDate(v *schemas.Value, wire []byte) error {
	err := decodeInt(v, wire)
	v.Int += epochDays
	return err
}

// decodeTimestamp keeps infinity and the last years from wrapping around.
func decodeTimestamp(v *schemas.Value, wire []byte) error {
	err := decodeInt(v, wire)
	v.Int = min(v.Int, math.MaxInt64-epochMicros) + epochMicros
	return err
}

func decodeUUID(v *schemas.Value, wire []byte) error {
	if len(wire) != 16 {
		return errWire
	}
	v.SetUUID([16]byte(wire))
	return nil
}
