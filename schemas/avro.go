package schemas

import (
	"encoding/json"
	"fmt"
	"hash/crc64"
	"strings"
)

// Format is the shape of an event's value.
type Format string

// The formats.
const (
	Envelope Format = "envelope" // before, after, source, op and ts_ms, as Debezium has them
	Flat     Format = "flat"     // the row's fields, then __op, __run, __seq, __ts_ms and __deleted
)

// Schema is an Avro schema.
type Schema struct {
	Text        string // JSON
	Fingerprint uint64 // CRC-64-AVRO of the Parsing Canonical Form
	canonical   string
}

type plainField struct{ name, primitive string }

var (
	sourceFields = []plainField{{"version", "string"}, {"connector", "string"}, {"name", "string"}, {"ts_ms", "long"},
		{"db", "string"}, {"schema", "string"}, {"table", "string"}, {"run", "long"}, {"seq", "long"}}
	envelopeFields = []plainField{{"op", "string"}, {"ts_ms", "long"}}
	flatFields     = []plainField{{"__op", "string"}, {"__run", "long"}, {"__seq", "long"}, {"__ts_ms", "long"}, {"__deleted", "boolean"}}
)

// KeySchema returns the schema of an event's key.
func (t *Table) KeySchema() Schema {
	return t.schema(func(w schemaWriter) string { return w.record("Key", w.columns(t.Key)...) })
}

// ValueSchema returns the schema of an event's value.
func (t *Table) ValueSchema(format Format) Schema {
	all := make([]int, len(t.Columns))
	for i := range all {
		all[i] = i
	}
	return t.schema(func(w schemaWriter) string {
		if format == Flat {
			return w.record("Value", append(w.columns(all), w.plain(flatFields)...)...)
		}
		return w.record("Envelope", append([]string{
			w.field("before", w.record("Value", w.columns(all)...), true, ""),
			w.field("after", `"`+t.Namespace+`.Value"`, true, ""),
			w.field("source", w.record("Source", w.plain(sourceFields)...), false, ""),
		}, w.plain(envelopeFields)...)...)
	})
}

// schema writes the text twice: in full, and in the canonical form, which
// goavro does not derive as the specification says.
func (t *Table) schema(write func(schemaWriter) string) Schema {
	s := Schema{Text: write(schemaWriter{t, false}), canonical: write(schemaWriter{t, true})}
	s.Fingerprint = fingerprint(s.canonical)
	return s
}

type schemaWriter struct {
	table     *Table
	canonical bool
}

func (w schemaWriter) record(name string, fields ...string) string {
	list := strings.Join(fields, ",")
	if w.canonical {
		return fmt.Sprintf(`{"name":"%s.%s","type":"record","fields":[%s]}`, w.table.Namespace, name, list)
	}
	return fmt.Sprintf(`{"type":"record","name":"%s","namespace":"%s","fields":[%s]}`, name, w.table.Namespace, list)
}

func (w schemaWriter) field(name, avroType string, nullable bool, doc string) string {
	extra := ""
	if nullable {
		avroType, extra = `["null",`+avroType+`]`, `,"default":null`
	}
	if doc != "" {
		quoted, _ := json.Marshal(doc)
		extra += `,"doc":` + string(quoted)
	}
	if w.canonical {
		extra = ""
	}
	return fmt.Sprintf(`{"name":"%s","type":%s%s}`, name, avroType, extra)
}

func (w schemaWriter) plain(fields []plainField) (list []string) {
	for _, f := range fields {
		list = append(list, w.field(f.name, `"`+f.primitive+`"`, false, ""))
	}
	return list
}

func (w schemaWriter) columns(indexes []int) (list []string) {
	for _, i := range indexes {
		c, doc := w.table.Columns[i], ""
		if c.Field != c.Name {
			doc = c.Name
		}
		list = append(list, w.field(c.Field, w.columnType(c.Type), !w.table.IsKey(i), doc))
	}
	return list
}

// logicalTypes carry a connect.name where Kafka Connect's converters do not know the Avro name.
var logicalTypes = map[Kind]string{
	Date:        `"date"`,
	Time:        `"time-micros","connect.name":"io.debezium.time.MicroTime"`,
	Timestamp:   `"local-timestamp-micros","connect.name":"io.debezium.time.MicroTimestamp"`,
	TimestampTZ: `"timestamp-micros","connect.name":"io.debezium.time.MicroTimestamp"`,
	UUID:        `"uuid"`,
}

func (w schemaWriter) columnType(t Type) string {
	logical := logicalTypes[t.Kind]
	if t.Kind == Decimal {
		logical = fmt.Sprintf(`"decimal","precision":%d,"scale":%d`, t.Precision, t.Scale)
	}
	if logical == "" || w.canonical {
		return `"` + t.Kind.primitive() + `"`
	}
	return fmt.Sprintf(`{"type":"%s","logicalType":%s}`, t.Kind.primitive(), logical)
}

// emptyFingerprint is both the start and the polynomial of CRC-64-AVRO.
const emptyFingerprint uint64 = 0xc15d213aa4d7a795

var fingerprintTable = crc64.MakeTable(emptyFingerprint)

// fingerprint undoes the inversions that package crc64 makes at either end, and Avro does not.
func fingerprint(canonical string) uint64 {
	return ^crc64.Update(^emptyFingerprint, fingerprintTable, []byte(canonical))
}
