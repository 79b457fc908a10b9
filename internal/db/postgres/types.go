package postgres

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"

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

// nativeType is a type that has a form of ours. Any other is read and written as text.
type nativeType struct {
	oid    uint32
	name   string // as format_type gives it
	kind   schemas.Kind
	bits   int // of an integer
	decode decodeFunc
}

// A new column gets the first of its kind.
var nativeTypes = []nativeType{
	{pgtype.TextOID, "text", schemas.String, 0, decodeBytes},
	{pgtype.VarcharOID, "character varying", schemas.String, 0, decodeBytes},
	{pgtype.BPCharOID, "character", schemas.String, 0, decodeBytes},
	{pgtype.BoolOID, "boolean", schemas.Boolean, 0, decodeInt},
	{pgtype.Int4OID, "integer", schemas.Int, 32, decodeInt},
	{pgtype.Int2OID, "smallint", schemas.Int, 16, decodeInt},
	{pgtype.Int8OID, "bigint", schemas.Long, 64, decodeInt},
	{pgtype.Float4OID, "real", schemas.Float, 0, decodeFloat},
	{pgtype.Float8OID, "double precision", schemas.Double, 0, decodeFloat},
	{pgtype.ByteaOID, "bytea", schemas.Bytes, 0, decodeBytes},
	{pgtype.NumericOID, "numeric", schemas.Number, 0, nil}, // each column has its own decoder
	{pgtype.DateOID, "date", schemas.Date, 0, decodeDate},
	{pgtype.TimeOID, "time without time zone", schemas.Time, 0, decodeInt},
	{pgtype.TimestampOID, "timestamp without time zone", schemas.Timestamp, 0, decodeTimestamp},
	{pgtype.TimestamptzOID, "timestamp with time zone", schemas.TimestampTZ, 0, decodeTimestamp},
	{pgtype.UUIDOID, "uuid", schemas.UUID, 0, decodeUUID},
}

// typeOf returns text for a type that is not native.
func typeOf(oid uint32) (t nativeType, native bool) {
	i := slices.IndexFunc(nativeTypes, func(t nativeType) bool { return t.oid == oid })
	return nativeTypes[max(i, 0)], i >= 0
}

// wireType returns what a field becomes and how to decode it: a String from the
// text format, all else from the binary one. A domain arrives as its base type.
func wireType(field pgconn.FieldDescription) (schemas.Type, decodeFunc) {
	t, _ := typeOf(field.DataTypeOID)
	if t.kind == schemas.Number {
		d := &numericDecoder{Type: numericType(field.TypeModifier)}
		return d.Type, d.decode
	}
	return schemas.Type{Kind: t.kind}, t.decode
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
