package hanatest

import (
	"bytes"
	"math"
	"strconv"
)

const (
	nullTimestamp  = 3155380704000000001
	nullSeconddate = 315538070401
	nullDate       = 3652062
	nullTime       = 86402
)

func (t dataType) appendNull(b []byte) []byte {
	switch t.code {
	case codeTinyint, codeSmallint, codeInteger, codeBigint, codeFixed8, codeFixed12, codeFixed16:
		return append(b, 0)
	case codeBoolean:
		return append(b, 1)
	case codeReal:
		return le.AppendUint32(b, math.MaxUint32)
	case codeDouble:
		return le.AppendUint64(b, math.MaxUint64)
	case codeDecimal:
		return le.AppendUint64(le.AppendUint64(b, 0), 0x77<<56)
	case codeDate:
		return le.AppendUint32(b, nullDate)
	case codeTime:
		return le.AppendUint32(b, nullTime)
	case codeSeconddate:
		return le.AppendUint64(b, nullSeconddate)
	case codeTimestamp:
		return le.AppendUint64(b, nullTimestamp)
	case codeBlob, codeClob, codeNclob, codeText:
		return append(b, 0, lobNull)
	}
	return append(b, nullLength)
}

// appendValue encodes a field of a result from PostgreSQL's text format.
func (t dataType) appendValue(b, value []byte) ([]byte, error) {
	switch t.code {
	case codeTinyint, codeSmallint, codeInteger, codeBigint:
		n, err := strconv.ParseInt(string(value), 10, 64)
		size := 1 << (t.code - codeTinyint)
		return le.AppendUint64(append(b, 1), uint64(n))[:len(b)+1+size], err
	case codeBoolean:
		if value[0] == 't' {
			return append(b, 2), nil
		}
		return append(b, 0), nil
	case codeReal:
		f, err := strconv.ParseFloat(string(value), 32)
		return le.AppendUint32(b, math.Float32bits(float32(f))), err
	case codeDouble:
		f, err := strconv.ParseFloat(string(value), 64)
		return le.AppendUint64(b, math.Float64bits(f)), err
	case codeFixed8, codeFixed12, codeFixed16:
		return appendFixed(append(b, 1), value, t.fixedSize())
	case codeDecimal:
		return appendFloating(b, value)
	case codeDate, codeTime:
		return le.AppendUint32(b, uint32(timeNumber(value, t.code))), nil
	case codeSeconddate, codeTimestamp:
		return le.AppendUint64(b, uint64(timeNumber(value, t.code))), nil
	case codeAlphanum:
		head := byte(t.length)
		if len(value) > 0 && len(bytes.Trim(value, "0123456789")) == 0 { // a number comes without its leading zeros
			head, value = head|0x80, value[len(value)-max(1, len(bytes.TrimLeft(value, "0"))):]
		}
		return appendSized(b, append([]byte{head}, value...)), nil
	}
	return appendSized(b, t.wireBytes(value)), nil
}

// readValue decodes a parameter into PostgreSQL's text format. Nil is NULL.
func (t dataType) readValue(r *reader) []byte {
	switch t.code {
	case codeTinyint:
		return strconv.AppendInt(nil, int64(r.uint8()), 10)
	case codeSmallint:
		return strconv.AppendInt(nil, int64(int16(r.uint16())), 10)
	case codeInteger:
		return strconv.AppendInt(nil, int64(int32(r.uint32())), 10)
	case codeBigint:
		return strconv.AppendInt(nil, int64(r.uint64()), 10)
	case codeBoolean:
		return [][]byte{{'f'}, nil, {'t'}}[r.uint8()]
	case codeReal:
		return strconv.AppendFloat(nil, float64(math.Float32frombits(r.uint32())), 'g', -1, 32)
	case codeDouble:
		return strconv.AppendFloat(nil, math.Float64frombits(r.uint64()), 'g', -1, 64)
	case codeFixed8, codeFixed12, codeFixed16:
		return fixedText(r.take(t.fixedSize()), t.scale)
	case codeDecimal:
		return floatingText(r.take(16))
	case codeDate, codeTime:
		return timeText(int64(int32(r.uint32())), t.code)
	case codeSeconddate, codeTimestamp:
		return timeText(int64(r.uint64()), t.code)
	}
	return t.storedBytes(r.sized())
}
