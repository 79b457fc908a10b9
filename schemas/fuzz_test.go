package schemas

import (
	"bytes"
	"slices"
	"testing"
)

var (
	fuzzTable = tableOf("*id:long *name:string b:boolean f:float d:decimal(20,2) n:decimal t:timestamp u:uuid", nil)
	fuzzRow   = rowOf(fuzzTable, "7", "a", "true", "1.5", "-12.34", "1e3", "2024-01-01T00:00:00", "NULL")
)

func TestReadChangeRefusesBrokenEvents(t *testing.T) {
	for _, format := range []Format{Envelope, Flat} {
		codec, insert := must(NewEventCodec(fuzzTable, format)), Change{After: fuzzRow.Value}
		event := codec.Events(someRun).Append(nil, 1, Insert, &insert)
		broken := [][]byte{
			append(slices.Clone(event), 0),
			codec.Events(someRun).Append(nil, 1, 'x', &insert),
			bytes.Replace(event, []byte("\x02c"), []byte("\x80\x00"), 1), // an empty op, its length in two bytes
		}
		if format == Envelope {
			broken = append(broken, codec.Events(someRun).Append(nil, 1, Update, &Change{Before: fuzzRow.Value}))
		}
		for i := range event {
			broken = append(broken, event[:i])
		}
		for _, b := range broken {
			if _, _, err := codec.ReadChange(b); err == nil {
				t.Errorf("%s: took %x", format, b)
			}
		}
	}
}

func FuzzEvent(f *testing.F) {
	codecs := []*EventCodec{must(NewEventCodec(fuzzTable, Envelope)), must(NewEventCodec(fuzzTable, Flat))}
	for _, codec := range codecs {
		f.Add(codec.Events(someRun).Append(nil, 1, Update, &Change{Before: fuzzRow.Value, After: fuzzRow.Value}))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, codec := range codecs {
			event, decodeErr := codec.Decode(data)
			op, change, err := codec.ReadChange(data)
			if err != nil {
				continue
			}
			key := bytes.Clone(change.Key)
			rows := NewCodec(fuzzTable)
			if want := rows.Key(must(rows.Decode(change.Image()))); !bytes.Equal(key, want) || decodeErr == nil && event.Op != op {
				t.Fatalf("got %s with key %x, want %s with %x", op, key, event.Op, want)
			}
		}
	})
}

func FuzzRowAndKey(f *testing.F) {
	codec, rows := must(NewEventCodec(fuzzTable, Envelope)), NewCodec(fuzzTable)
	f.Add(fuzzRow.Value)
	f.Add(must(codec.AppendKey(nil, fuzzRow.Value)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if cells, err := codec.ReadKey(data); err == nil && len(rows.Key(cells)) < 10 {
			t.Fatal("a long and a string make a key of at least 10 bytes")
		}
		if cells, err := rows.Decode(data); err == nil {
			textsOf(fuzzTable, cells)
			key := must(codec.ReadKey(must(codec.AppendKey(nil, data))))
			if !bytes.Equal(NewCodec(fuzzTable).Key(key), rows.Key(cells)) {
				t.Fatal("the Key record and the row give different keys")
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"", "1", "-1.50e1", "NaN", `\x00`, "2024-02-29", "23:59:59.5", "0001-01-01T00:00:00+01:00"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		for _, name := range allTypes {
			typ := must(ParseType(name))
			var v, again Value
			if typ.Parse(&v, text) != nil {
				continue
			}
			err := typ.Parse(&again, typ.Append(nil, &v))
			if err != nil || !bytes.Equal(appendAvro(nil, typ.Kind, &v), appendAvro(nil, typ.Kind, &again)) {
				t.Fatalf("%s %q does not survive its own text; error %v", name, text, err)
			}
		}
	})
}
