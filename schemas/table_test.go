package schemas

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestFieldNamesAreLegalDistinctAndStable(t *testing.T) {
	names := strings.Fields(`/BIC/A _BIC_A .BIC.A 1X _1X Größe Grüße __op /_op a"b plain`)
	rapid.Check(t, func(t *rapid.T) {
		columns := rapid.Permutation(names).Draw(t, "names")
		spec := func(names []string) string { return "*id:int " + strings.Join(names, ":int ") + ":int" }
		field := func(table *Table, name string) string { return table.Columns[table.Index(name)].Field }
		first := tableOf(spec(columns[rapid.IntRange(0, len(names)-1).Draw(t, "later"):]), nil)
		grown := tableOf(spec(columns), first)
		if !slices.Equal(grown.Columns[:len(first.Columns)], first.Columns) {
			t.Fatalf("%v became %v", first.Columns, grown.Columns)
		}
		must(NewEventCodec(grown, Flat)) // goavro refuses illegal and repeated names

		shuffled, listed := tableOf(spec(columns), nil), tableOf(spec(names), nil)
		for _, name := range names {
			if field(shuffled, name) != field(listed, name) || field(shuffled, "_BIC_A") != "_BIC_A" {
				t.Fatalf("%v differs from %v", shuffled.Columns, listed.Columns)
			}
		}
	})
}

func TestReorderedColumnsAndAWiderKeyChangeNothing(t *testing.T) {
	old := tableOf("*a:int *b:decimal(5,2) c:string", nil)
	var stored Table
	must(0, json.Unmarshal(must(json.Marshal(old)), &stored))
	if got := tableOf("c:string *b:decimal(9,2) *a:long", &stored); !got.Equal(old) {
		t.Errorf("got %+v", got)
	}
}

func TestNewTableRefuses(t *testing.T) {
	a := Column{Name: "a"}
	for want, c := range map[string]Table{
		"two columns": {Columns: []Column{a, a}, Key: []int{0}},
		"no key":      {Columns: []Column{a}},
		"twice":       {Columns: []Column{a}, Key: []int{0, 0}},
	} {
		if _, err := NewTable("n", c.Columns, c.KeyNames(), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDifferences(t *testing.T) {
	old := tableOf("*id:int a:int b:long c:decimal(5,2) d:decimal(5,2) e:int", nil)
	var got []string
	for _, d := range old.Differences(tableOf("*id:int f:date a:long b:int c:decimal(6,2) d:decimal(6,3)", old)) {
		got = append(got, fmt.Sprint(d, ": ", d.Compatible()))
	}
	if !slices.Equal(got, []string{
		`column "a" changes from int to long: true`,
		`column "b" changes from long to int: false`,
		`column "c" changes from decimal(5,2) to decimal(6,2): true`,
		`column "d" changes from decimal(5,2) to decimal(6,3): false`,
		`column "e" is gone: false`,
		`column "f" (date) is new: true`,
	}) {
		t.Errorf("got %q", got)
	}
}

func TestConverterIsExactOrFails(t *testing.T) {
	for _, c := range []struct{ from, value, to, want string }{
		{"int", "-7", "long", "-7"},
		{"long", "NULL", "int", "NULL"},
		{"long", "2147483648", "int", "error"},
		{"long", "9007199254740993", "double", "error"},
		{"long", "1000", "float", "1000"},
		{"double", "0.123456789012", "float", "error"},
		{"double", "NaN", "float", "NaN"},
		{"double", "1e+06", "long", "1000000"},
		{"decimal(5,2)", "1.50", "decimal(9,3)", "1.500"},
		{"decimal(5,2)", "1.55", "decimal(5,1)", "error"},
		{"decimal(5,2)", "5.00", "int", "5"},
		{"decimal(5,2)", "5.10", "int", "error"},
		{"decimal(5,2)", "1.50", "string", "1.50"},
		{"string", "ab", "bytes", `\x6162`},
		{"date", "2024-02-29", "timestamp", "2024-02-29T00:00:00"},
		{"timestamp", "2024-02-29T00:00:00", "date", "2024-02-29"},
		{"timestamp", "2024-02-29T00:00:01", "date", "error"},
	} {
		old := tableOf("gone:string *id:int v:"+c.from, nil)
		next := tableOf("added:int v:"+c.to+" *id:int", old)
		row, err := old.Converter(next)(rowOf(old, "x", "7", c.value).Value)
		if err != nil {
			if c.want != "error" || !strings.HasPrefix(err.Error(), `key 7, column "v"`) {
				t.Errorf("%v: %v", c, err)
			}
		} else if got := textsOf(next, must(NewCodec(next).Decode(row.Value))); !slices.Equal(got, []string{"7", c.want, "NULL"}) {
			t.Errorf("%v: got %q", c, got)
		}
	}
}
