package schemas

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"math/big"
	"slices"
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"
	"pgregory.net/rapid"
)

var someRun = &Run{Number: 300, Time: time.UnixMilli(1_700_000_000_123).UTC(), Origin: Origin{"1.0", "hana", "erp", "HXE", "SALES", "Größe"}}

func drawRow(t *rapid.T, table *Table) (cells []Value, native record) {
	cells, native = make([]Value, len(table.Columns)), record{}
	for i, c := range table.Columns {
		text, v, branch := drawCell(t, c.Type)
		must(0, c.Type.Parse(&cells[i], []byte(text)))
		switch {
		case table.IsKey(i):
			native[c.Field] = v
		case rapid.IntRange(0, 3).Draw(t, "null") == 3:
			cells[i].Null, native[c.Field] = true, nil
		default:
			native[c.Field] = goavro.Union(branch, v)
		}
	}
	return cells, native
}

func nativeEvent(format Format, op Op, seq int64, before, after record) record {
	millis := someRun.Time.UnixMilli()
	if format == Flat {
		event := record{"__op": op.String(), "__run": 300, "__seq": seq, "__ts_ms": millis, "__deleted": op == Delete}
		maps.Copy(event, before)
		maps.Copy(event, after)
		return event
	}
	event := record{"op": op.String(), "ts_ms": millis, "source": record{"version": "1.0", "connector": "hana", "name": "erp",
		"ts_ms": millis, "db": "HXE", "schema": "SALES", "table": "Größe", "run": 300, "seq": seq}}
	for name, image := range map[string]record{"before": before, "after": after} {
		if event[name] = nil; image != nil {
			event[name] = goavro.Union("erp.orders.Value", image)
		}
	}
	return event
}

func TestEventsHaveGoavrosBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table, seq := drawTable(t), rapid.Int64Min(1).Draw(t, "seq")
		op := rapid.SampledFrom([]Op{Insert, Update, Delete, Read}).Draw(t, "op")
		var change Change
		var before, after record
		var beforeCells, afterCells []Value
		if op == Update || op == Delete {
			beforeCells, before = drawRow(t, table)
			row := must(NewCodec(table).Encode(beforeCells))
			change.Key, change.Before = row.Key, row.Value
		}
		image := before
		if op != Delete {
			afterCells, after = drawRow(t, table)
			row := must(NewCodec(table).Encode(afterCells))
			change.Key, change.After, image = row.Key, row.Value, after
		}
		for _, format := range []Format{Envelope, Flat} {
			codec := must(NewEventCodec(table, format))
			key, event := must(codec.AppendKey(nil, change.Image())), codec.Events(someRun).Append(nil, seq, op, &change)
			if want := must(must(goavro.NewCodec(codec.KeySchema.Text)).BinaryFromNative(nil, image)); !bytes.Equal(key, want) {
				t.Fatalf("key %x, want %x", key, want)
			}
			want := must(must(goavro.NewCodec(codec.ValueSchema.Text)).BinaryFromNative(nil, nativeEvent(format, op, seq, before, after)))
			if !bytes.Equal(event, want) {
				t.Fatalf("%s event %x, want %x", format, event, want)
			}

			if format == Flat && op == Update {
				change.Before, beforeCells = nil, nil
			}
			if got := NewCodec(table).Key(must(codec.ReadKey(key))); !bytes.Equal(got, change.Key) {
				t.Fatalf("ReadKey gave %x, want %x", got, change.Key)
			}
			gotOp, got, err := codec.ReadChange(event)
			if err != nil || gotOp != op || !slices.EqualFunc([][]byte{got.Key, got.Before, got.After}, [][]byte{change.Key, change.Before, change.After}, bytes.Equal) {
				t.Fatalf("ReadChange gave %s, %x, %v", gotOp, got, err)
			}
			e := must(codec.Decode(event))
			if e.Op != op || e.Run != 300 || e.Seq != seq || !e.Time.Equal(someRun.Time) || format == Envelope && e.Origin != someRun.Origin ||
				!slices.Equal(textsOf(table, e.Before), textsOf(table, beforeCells)) || !slices.Equal(textsOf(table, e.After), textsOf(table, afterCells)) {
				t.Fatalf("Decode gave %+v", e)
			}
		}
	})
}

func TestRowsSurviveDecodingAndText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table := drawTable(t)
		cells, _ := drawRow(t, table)
		want := must(NewCodec(table).Encode(cells))
		got := rowOf(table, textsOf(table, must(NewCodec(table).Decode(want.Value)))...)
		if !bytes.Equal(got.Key, want.Key) || !bytes.Equal(got.Value, want.Value) {
			t.Fatalf("got %x, want %x", got, want)
		}
	})
}

func compareNative(kind Kind, a, b any) int {
	compareFloats := func(a, b float64) int { // -0 is a value of its own, below 0
		return cmp.Or(cmp.Compare(a, b), cmp.Compare(math.Copysign(1, a), math.Copysign(1, b)))
	}
	switch kind {
	case Boolean:
		rank := map[any]int{true: 1}
		return rank[a] - rank[b]
	case Int, Date:
		return cmp.Compare(a.(int32), b.(int32))
	case Long, Timestamp, TimestampTZ:
		return cmp.Compare(a.(int64), b.(int64))
	case Time:
		return cmp.Compare(a.(time.Duration), b.(time.Duration))
	case Float:
		return compareFloats(float64(a.(float32)), float64(b.(float32)))
	case Double:
		return compareFloats(a.(float64), b.(float64))
	case Bytes:
		return bytes.Compare(a.([]byte), b.([]byte))
	case Decimal:
		return a.(*big.Rat).Cmp(b.(*big.Rat))
	case Number:
		return rat(a.(string)).Cmp(rat(b.(string)))
	}
	return cmp.Compare(a.(string), b.(string))
}

func TestKeysOrderAsTheirValues(t *testing.T) {
	for _, name := range allTypes {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			table := tableOf("*a:"+name+" *b:"+name, nil)
			kind := table.Columns[0].Type.Kind
			leftCells, left := drawRow(t, table)
			rightCells, right := drawRow(t, table)
			if rapid.Bool().Draw(t, "same first part") {
				rightCells[0], right["a"] = leftCells[0], left["a"]
			}
			want := cmp.Or(compareNative(kind, left["a"], right["a"]), compareNative(kind, left["b"], right["b"]))
			a, b := NewCodec(table).Key(leftCells), NewCodec(table).Key(rightCells)
			if bytes.Compare(a, b) != want || want != 0 && (bytes.HasPrefix(a, b) || bytes.HasPrefix(b, a)) {
				t.Fatalf("keys %x and %x, want order %d and neither a prefix", a, b, want)
			}
		}))
	}
}
