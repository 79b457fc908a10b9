package testenv

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

const (
	keySchema      = `{"type":"record","name":"Key","namespace":"t","fields":[{"name":"z","type":"string"},{"name":"a","type":"int"}]}`
	envelopeSchema = `{"type":"record","name":"Envelope","namespace":"t","fields":[
		{"name":"before","default":null,"type":["null",{"type":"record","name":"Value","fields":[
			{"name":"price","doc":"Price","type":["null",{"type":"bytes","logicalType":"decimal","precision":6,"scale":2}]}]}]},
		{"name":"after","default":null,"type":["null","Value"]},
		{"name":"source","type":{"type":"record","name":"Source","fields":[{"name":"run","type":"long"},{"name":"seq","type":"long"}]}},
		{"name":"op","type":"string"},{"name":"ts_ms","type":"long"}]}`
	flatSchema = `{"type":"record","name":"t.Value","fields":[{"name":"n","type":"int"},{"name":"__op","type":"string"},
		{"name":"__run","type":"long"},{"name":"__seq","type":"long"},{"name":"__ts_ms","type":"long"},{"name":"__deleted","type":"boolean"}]}`
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// writer fills a topic of two partitions, framing by registry if it has one.
type writer struct {
	t               *testing.T
	brokers         []string
	registry, topic string
	client          *kgo.Client
}

func newWriter(t *testing.T, registry string) *writer {
	w := &writer{t: t, brokers: Kafka(t), registry: registry, topic: Name(t)}
	w.client = must(kgo.NewClient(kgo.SeedBrokers(w.brokers...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(50*time.Millisecond)))
	t.Cleanup(w.client.Close)
	must(kadm.NewClient(w.client).CreateTopic(t.Context(), 2, -1, nil, w.topic))
	must(kadm.NewClient(w.client).CreateTopic(t.Context(), 1, -1, nil, w.topic+".runs"))
	return w
}

func (w *writer) send(record *kgo.Record) { must(w.client.ProduceSync(w.t.Context(), record).First()) }

func (w *writer) begin(valueSchema string) {
	marker := Row{"status": "BEGIN", "key_schema": keySchema, "value_schema": valueSchema}
	w.send(&kgo.Record{Topic: w.topic + ".runs", Value: must(json.Marshal(marker))})
}

func (w *writer) frame(schema string, native Row) []byte {
	prefix := binary.LittleEndian.AppendUint64([]byte{0xC3, 0x01}, must(parseSchema(schema)).fingerprint)
	if w.registry != "" {
		registered := must(must(sr.NewClient(sr.URLs(w.registry))).CreateSchema(w.t.Context(), Name(w.t), sr.Schema{Schema: schema}))
		prefix = binary.BigEndian.AppendUint32([]byte{0}, uint32(registered.ID))
	}
	return must(must(goavro.NewCodec(schema)).BinaryFromNative(prefix, native))
}

func (w *writer) event(partition int32, z string, value []byte, headers ...kgo.RecordHeader) {
	w.send(&kgo.Record{Topic: w.topic, Partition: partition, Key: w.frame(keySchema, Row{"z": z, "a": 7}), Value: value, Headers: headers})
}

func (w *writer) envelope(op string, seq int, before, after any) []byte {
	return w.frame(envelopeSchema, Row{"before": before, "after": after, "source": Row{"run": 2, "seq": seq}, "op": op, "ts_ms": 99})
}

func priced(cents int64) any {
	return goavro.Union("t.Value", Row{"price": goavro.Union("bytes.decimal", big.NewRat(cents, 100))})
}

func TestConsumeAndFold(t *testing.T) {
	for name, registry := range map[string]string{"registry": Registry(t), "single-object": ""} {
		t.Run(name, func(t *testing.T) {
			w := newWriter(t, registry)
			w.begin(envelopeSchema)
			w.begin(flatSchema)
			w.event(1, "gone", w.envelope("c", 1, nil, priced(1)))
			w.event(0, "x|y", w.envelope("u", 2, priced(150), priced(-12900)),
				kgo.RecordHeader{Key: "fulldelta.id", Value: []byte("2:2")}, kgo.RecordHeader{Key: "fulldelta.replay"})
			w.event(1, "gone", w.envelope("d", 3, priced(1), nil))
			w.event(1, "gone", nil)
			w.event(1, "flat", w.frame(flatSchema, Row{"n": 5, "__op": "c", "__run": 3, "__seq": 1, "__ts_ms": 1, "__deleted": false}))

			events := Consume(t, w.brokers, registry, w.topic)
			if len(events) != 5 || !events[3].Tombstone || events[2].Tombstone || events[4].Offset != 3 {
				t.Fatalf("got %+v", events)
			}
			want := Event{ID: "2:2", Replay: true, KeyBytes: events[0].KeyBytes, Key: Row{"z": "x|y", "a": int64(7)}, KeyText: `x\|y|7`,
				Op: "u", Before: Row{"price": "1.50"}, After: Row{"price": "-129.00"}, Time: 99, Run: 2, Seq: 2,
				Source: Row{"run": int64(2), "seq": int64(2)}}
			if diff := cmp.Diff(want, events[0]); diff != "" {
				t.Error(diff)
			}
			if diff := cmp.Diff(map[string]Row{`x\|y|7`: want.After, "flat|7": {"n": int64(5)}}, Fold(events)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestNoEventsInAnEmptyOrAbsentTopic(t *testing.T) {
	w := newWriter(t, "")
	for _, topic := range []string{w.topic, Name(t)} {
		if events := Consume(t, w.brokers, "", topic); len(events) != 0 {
			t.Errorf("got %+v", events)
		}
	}
}

func TestStreamRefusesWhatIsNoEvent(t *testing.T) {
	for want, value := range map[string]func(*writer) []byte{
		"not single-object framing": func(*writer) []byte { return []byte{} },
		"1 bytes follow":            func(w *writer) []byte { return append(w.envelope("c", 1, nil, priced(1)), 0) },
		"lacks its op, run or seq":  func(w *writer) []byte { return w.envelope("c", 0, nil, priced(1)) },
		"no BEGIN marker":           func(*writer) []byte { return []byte("\xC3\x01 unknown") },
	} {
		w := newWriter(t, "")
		w.begin(envelopeSchema)
		w.event(1, "k", value(w))
		err := Stream(t.Context(), w.brokers, "", w.topic, func(Event) error { return nil })
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "partition 1, offset 0") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// The wanted values are fastavro's.
func TestFingerprint(t *testing.T) {
	for schema, want := range map[string]uint64{keySchema: 0x23a474443f87d94d, envelopeSchema: 0xf112c0e3bace4828, flatSchema: 0xfa1fbbfb3740ffd} {
		if got := must(parseSchema(schema)).fingerprint; got != want {
			t.Errorf("got %#x, want %#x for %s", got, want, schema)
		}
	}
}

func TestPlainForms(t *testing.T) {
	for _, c := range []struct {
		logical      string
		native, want any
	}{
		{"", float32(1.5), 1.5},
		{"", math.NaN(), "NaN"},
		{"", []byte{0xff}, "\xff"},
		{"decimal", []byte{0x00, 0x80}, "128"},
		{"decimal", []byte{0x80}, "-128"},
		{"date", int32(-719162), "0001-01-01"},
		{"time-micros", int64(86399_250000), "23:59:59.25"},
		{"time-micros", int64(86400_000000), int64(86400_000000)},
		{"local-timestamp-micros", int64(253402300799_999999), "9999-12-31T23:59:59.999999"},
		{"timestamp-micros", int64(-1), "1969-12-31T23:59:59.999999Z"},
	} {
		if got := (&avroType{logical: c.logical}).plain(c.native); got != c.want {
			t.Errorf("%s %v: got %#v, want %#v", c.logical, c.native, got, c.want)
		}
	}
}
