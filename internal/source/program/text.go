package program

import (
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"github.com/fulldelta/fulldelta/schemas"
)

func isNull(value driver.Value) bool {
	bytes, ok := value.([]byte)
	return value == nil || ok && bytes == nil
}

// appendText spells a value for the parser of a column of that kind. It drops no
// digit, so that the parser can refuse what the column would lose.
func appendText(dst []byte, value driver.Value, kind schemas.Kind) []byte {
	switch v := value.(type) {
	case string:
		return appendBytes(dst, []byte(v), kind)
	case []byte:
		return appendBytes(dst, v, kind)
	case float64:
		if kind == schemas.Float && float64(float32(v)) == v {
			return strconv.AppendFloat(dst, v, 'f', -1, 32)
		}
		return strconv.AppendFloat(dst, v, 'f', -1, 64)
	case time.Time:
		switch kind {
		case schemas.Time:
			return v.AppendFormat(dst, "15:04:05.999999999")
		case schemas.Date, schemas.Timestamp:
			return v.AppendFormat(dst, "2006-01-02T15:04:05.999999999")
		}
		return v.UTC().AppendFormat(dst, time.RFC3339Nano)
	}
	return fmt.Append(dst, value)
}

func appendBytes(dst, value []byte, kind schemas.Kind) []byte {
	if kind == schemas.Bytes {
		return hex.AppendEncode(append(dst, `\x`...), value)
	}
	return append(dst, value...)
}
