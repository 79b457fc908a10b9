package schemas

import (
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"github.com/fulldelta/fulldelta/internal/dev/seed"
)

func TestMain(m *testing.M) { seed.Rapid(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var allTypes = strings.Fields("string boolean int long float double bytes decimal(5,2) decimal(19,0) decimal(38,10) decimal date time timestamp timestamptz uuid")

// tableOf reads columns written as "*id:long name:string"; a star marks the key.
func tableOf(spec string, prev *Table) *Table {
	var columns []Column
	var key []string
	for column := range strings.FieldsSeq(spec) {
		name, typeName, _ := strings.Cut(column, ":")
		name, isKey := strings.CutPrefix(name, "*")
		if columns = append(columns, Column{Name: name, Type: must(ParseType(typeName))}); isKey {
			key = append(key, name)
		}
	}
	return must(NewTable("erp.orders", columns, key, prev))
}

func cellsOf(table *Table, texts ...string) []Value {
	cells := make([]Value, len(texts))
	for i, text := range texts {
		if cells[i].Null = text == "NULL"; !cells[i].Null {
			must(0, table.Columns[i].Type.Parse(&cells[i], []byte(text)))
		}
	}
	return cells
}

func rowOf(table *Table, texts ...string) Row {
	return must(NewCodec(table).Encode(cellsOf(table, texts...)))
}

func textsOf(table *Table, cells []Value) (texts []string) {
	for i := range cells {
		if texts = append(texts, "NULL"); !cells[i].Null {
			texts[i] = string(table.Columns[i].Type.Append(nil, &cells[i]))
		}
	}
	return texts
}

func drawTable(t *rapid.T) *Table {
	types := rapid.SliceOfN(rapid.SampledFrom(allTypes), 1, 12).Draw(t, "types")
	spec, key := "", rapid.IntRange(0, len(types)-1).Draw(t, "key")
	for i, name := range types {
		if i == key || rapid.IntRange(0, 3).Draw(t, "in the key") == 3 {
			spec += "*"
		}
		spec += fmt.Sprintf("c%d:%s ", i, name)
	}
	return tableOf(spec, nil)
}

// drawCell returns a value as text for Parse and, made without this package, in
// goavro's form, along with goavro's name for its union branch.
func drawCell(t *rapid.T, typ Type) (text string, native any, branch string) {
	least, greatest := typ.Kind.Range()
	n := rapid.Int64Range(least, greatest).Draw(t, "n")
	raw := rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 'a', 0xff}), 0, 3).Draw(t, "bytes")
	switch typ.Kind {
	case String:
		text = strings.ToValidUTF8(string(raw), "ß")
		return text, text, "string"
	case Bytes:
		return fmt.Sprintf(`\x%x`, raw), raw, "bytes"
	case Boolean:
		return fmt.Sprint(n == 1), n == 1, "boolean"
	case Int:
		return fmt.Sprint(n), int32(n), "int"
	case Long:
		return fmt.Sprint(n), n, "long"
	case Float:
		f := rapid.Float32Range(float32(math.Inf(-1)), float32(math.Inf(1))).Draw(t, "float")
		return fmt.Sprint(f), f, "float"
	case Double:
		f := rapid.Float64Range(math.Inf(-1), math.Inf(1)).Draw(t, "double")
		return fmt.Sprint(f), f, "double"
	case Decimal:
		text = rapid.StringMatching(fmt.Sprintf(`-?[0-9]{1,%d}`, typ.Precision)).Draw(t, "digits") + fmt.Sprint("e-", typ.Scale)
		return text, rat(text), "bytes.decimal"
	case Number:
		text = rapid.StringMatching(`-?[019]{1,4}(\.[019]{1,4})?(e-?[0-9])?`).Draw(t, "number")
		return text, strings.TrimSuffix(strings.TrimRight(rat(text).FloatString(20), "0"), "."), "string"
	case Date:
		return time.Unix(n*86_400, 0).UTC().Format(time.DateOnly), int32(n), "int.date"
	case Time:
		return time.UnixMicro(n).UTC().Format("15:04:05.000000"), time.Duration(n) * time.Microsecond, "long.time-micros"
	case Timestamp:
		return time.UnixMicro(n).UTC().Format("2006-01-02T15:04:05.000000"), n, "long"
	case TimestampTZ:
		return time.UnixMicro(n).UTC().Format(time.RFC3339Nano), n, "long.timestamp-micros"
	}
	id := uuid.NewMD5(uuid.Nil, raw).String()
	return strings.ToUpper(id), id, "string"
}

func rat(text string) *big.Rat {
	r, _ := new(big.Rat).SetString(text)
	return r
}
