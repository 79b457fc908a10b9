package testenv

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Row holds a record's fields by their Avro names, in forms that == compares:
//
//	null, boolean   nil, bool
//	int, long       int64
//	float, double   float64, but NaN is the string "NaN"
//	string, bytes   string
//	decimal         "261.50", with all the digits of its scale
//	date, time      "2010-10-13", "23:59:59.25"
//	timestamp       "2010-10-13T23:59:59.25", and a "Z" after it for an instant
type Row = map[string]any

// Event is one record of a data topic, in either format.
type Event struct {
	Partition int32
	Offset    int64
	ID        string // the header fulldelta.id
	Replay    bool   // whether there is a header fulldelta.replay
	KeyBytes  []byte // with their framing
	Key       Row
	KeyText   string // the key's values in order, joined by "|"; a "|" or "\" in one is escaped by "\"

	Tombstone     bool // if so, the fields below are zero
	Op            string
	Before, After Row   // a flat event has Before for a delete and otherwise After
	Time          int64 // ts_ms
	Run, Seq      int64
	Source        Row // nil in a flat event
}

// Consume returns the events that a topic holds now, by partition and then by
// offset. With registryURL "", it expects single-object framing.
func Consume(t testing.TB, brokers []string, registryURL, topic string) []Event {
	t.Helper()
	var events []Event
	err := Stream(context.Background(), brokers, registryURL, topic, func(e Event) error {
		events = append(events, e)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.SortStableFunc(events, func(a, b Event) int { return cmp.Compare(a.Partition, b.Partition) })
	return events
}

// Stream is Consume for topics too big to hold. Partitions are interleaved, each in its order.
func Stream(ctx context.Context, brokers []string, registryURL, topic string, visit func(Event) error) error {
	decode := markerDecoder(ctx, brokers, topic+".runs")
	if registryURL != "" {
		decode = registryDecoder(ctx, registryURL)
	}
	return Records(ctx, brokers, topic, func(record *kgo.Record) error {
		event, err := readEvent(decode, record)
		if err != nil {
			return err
		}
		return visit(event)
	})
}

// Fold returns the rows that a consumer of the events holds in the end, by KeyText.
func Fold(events []Event) map[string]Row {
	rows := map[string]Row{}
	for _, e := range events {
		if e.After == nil {
			delete(rows, e.KeyText)
		} else {
			rows[e.KeyText] = e.After
		}
	}
	return rows
}

var keyEscaper = strings.NewReplacer(`|`, `\|`, `\`, `\\`)

func readEvent(decode decoder, record *kgo.Record) (Event, error) {
	e := Event{Partition: record.Partition, Offset: record.Offset, KeyBytes: record.Key, Tombstone: record.Value == nil}
	for _, header := range record.Headers {
		switch header.Key {
		case "fulldelta.id":
			e.ID = string(header.Value)
		case "fulldelta.replay":
			e.Replay = true
		}
	}
	key, keyType, err := decode(record.Key)
	if err != nil {
		return e, fmt.Errorf("the key: %w", err)
	}
	parts := make([]string, len(keyType.fields))
	for i, f := range keyType.fields {
		parts[i] = keyEscaper.Replace(fmt.Sprint(key[f.name]))
	}
	e.Key, e.KeyText = key, strings.Join(parts, "|")
	if e.Tombstone {
		return e, nil
	}
	value, valueType, err := decode(record.Value)
	if err != nil {
		return e, fmt.Errorf("the value: %w", err)
	}
	if strings.HasSuffix(valueType.name, ".Envelope") {
		e.readEnvelope(value)
	} else {
		e.readFlat(value)
	}
	if e.Op == "" || e.Run == 0 || e.Seq == 0 {
		return e, fmt.Errorf("the value lacks its op, run or seq: %v", value)
	}
	return e, nil
}

func (e *Event) readEnvelope(value Row) {
	e.Before, _ = value["before"].(Row)
	e.After, _ = value["after"].(Row)
	e.Source, _ = value["source"].(Row)
	e.Op, _ = value["op"].(string)
	e.Time, _ = value["ts_ms"].(int64)
	e.Run, _ = e.Source["run"].(int64)
	e.Seq, _ = e.Source["seq"].(int64)
}

func (e *Event) readFlat(value Row) {
	e.Op, _ = value["__op"].(string)
	e.Time, _ = value["__ts_ms"].(int64)
	e.Run, _ = value["__run"].(int64)
	e.Seq, _ = value["__seq"].(int64)
	row := maps.Clone(value)
	for _, name := range []string{"__op", "__ts_ms", "__run", "__seq", "__deleted"} {
		delete(row, name)
	}
	if value["__deleted"] == true {
		e.Before = row
	} else {
		e.After = row
	}
}
