package testenv

import (
	"fmt"
	"math"
	"math/big"
	"time"
)

func (s *avroSchema) decode(datum []byte) (Row, *avroType, error) {
	native, rest, err := s.codec.NativeFromBinary(datum)
	if err != nil {
		return nil, nil, err
	}
	if len(rest) > 0 {
		return nil, nil, fmt.Errorf("%d bytes follow the %s record", len(rest), s.root.name)
	}
	return s.root.plain(native).(Row), s.root, nil
}

// plain turns what goavro decoded into the forms that Row lists.
func (t *avroType) plain(native any) any {
	switch v := native.(type) {
	case map[string]any:
		for _, branch := range t.branches {
			if inner, ok := v[branch.name]; ok {
				return branch.plain(inner)
			}
		}
		for _, f := range t.fields {
			v[f.name] = f.plain(v[f.name])
		}
	case int32:
		return t.plainInteger(int64(v))
	case int64:
		return t.plainInteger(v)
	case float32:
		return t.plain(float64(v))
	case float64:
		if math.IsNaN(v) {
			return "NaN"
		}
	case []byte:
		if t.logical == "decimal" {
			return decimalText(v, t.scale)
		}
		return string(v)
	}
	return native
}

func (t *avroType) plainInteger(n int64) any {
	switch t.logical {
	case "date":
		return time.Unix(n*24*60*60, 0).UTC().Format(time.DateOnly)
	case "time-micros":
		if n < 0 || n >= (24*time.Hour).Microseconds() {
			return n // as a time of day it would wrap around and look right
		}
		return time.UnixMicro(n).UTC().Format("15:04:05.999999")
	case "local-timestamp-micros":
		return time.UnixMicro(n).UTC().Format("2006-01-02T15:04:05.999999")
	case "timestamp-micros":
		return time.UnixMicro(n).UTC().Format(time.RFC3339Nano)
	}
	return n
}

func decimalText(twosComplement []byte, scale int) string {
	n := new(big.Int).SetBytes(twosComplement)
	if len(twosComplement) > 0 && twosComplement[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(twosComplement))))
	}
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return new(big.Rat).SetFrac(n, unit).FloatString(scale)
}
