package schemas

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kind is a column type without its precision and scale.
type Kind uint8

// The kinds, each with the field of Value that holds it.
const (
	String      Kind = iota // Bytes: UTF-8
	Boolean                 // Int: 0 or 1
	Int                     // Int: 32 bits
	Long                    // Int
	Float                   // Float: 32 bits
	Double                  // Float
	Bytes                   // Bytes
	Decimal                 // Bytes: the unscaled number, in the shortest big-endian two's complement
	Number                  // Bytes: a decimal of any scale, in plain notation without trailing zeros
	Date                    // Int: days since 1970-01-01
	Time                    // Int: microseconds since midnight
	Timestamp               // Int: microseconds since 1970 on a clock with no zone
	TimestampTZ             // Int: microseconds since 1970 UTC
	UUID                    // Bytes: 36 lower-case characters
)

var kindNames = []string{"string", "boolean", "int", "long", "float", "double", "bytes",
	"decimal(p,s)", "decimal", "date", "time", "timestamp", "timestamptz", "uuid"}

// maxPrecision is PostgreSQL's limit, the highest among the databases.
const maxPrecision = 1000

// Type is the type of a column. Precision and Scale belong to Decimal alone.
type Type struct {
	Kind             Kind
	Precision, Scale int
}

var decimalName = regexp.MustCompile(`^decimal\((\d{1,4})(?:,(\d{1,4}))?\)$`)

// ParseType reads a type's name, such as "long" or "decimal(10,2)".
func ParseType(name string) (Type, error) {
	plain := strings.ToLower(strings.ReplaceAll(name, " ", ""))
	if m := decimalName.FindStringSubmatch(plain); m != nil {
		t := Type{Kind: Decimal}
		t.Precision, _ = strconv.Atoi(m[1])
		t.Scale, _ = strconv.Atoi(m[2])
		if t.Precision < 1 || t.Precision > maxPrecision || t.Scale > t.Precision {
			return Type{}, fmt.Errorf("type %q needs a precision from 1 to %d and a scale no larger than that", name, maxPrecision)
		}
		return t, nil
	}
	if i := slices.Index(kindNames, plain); i >= 0 && Kind(i) != Decimal {
		return Type{Kind: Kind(i)}, nil
	}
	return Type{}, fmt.Errorf("unknown type %q; the types are %s", name, strings.Join(kindNames, ", "))
}

// String returns the name that ParseType reads.
func (t Type) String() string {
	if t.Kind == Decimal {
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	}
	return kindNames[t.Kind]
}

// MarshalText returns the same as String.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText does the same as ParseType.
func (t *Type) UnmarshalText(text []byte) (err error) {
	*t, err = ParseType(string(text))
	return err
}

// primitive returns the Avro type that carries the kind.
func (k Kind) primitive() string {
	switch k {
	case Boolean, Float, Double:
		return kindNames[k]
	case Int, Date:
		return "int"
	case Long, Time, Timestamp, TimestampTZ:
		return "long"
	case Bytes, Decimal:
		return "bytes"
	}
	return "string"
}
