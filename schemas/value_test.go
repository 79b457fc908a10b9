package schemas

import (
	"bytes"
	"math"
	"math/big"
	"strings"
	"testing"
)

func TestDifferentRowsHaveDifferentBytes(t *testing.T) {
	for _, c := range []struct{ spec, a, b string }{
		{"*a:string *b:string", "ab|c", "a|bc"},
		{"*a:string *b:string", "a\x00|", "a|\x00"},
		{"*a:string *b:string", "1|23", "12|3"},
		{"*a:decimal *b:decimal", "1|23", "12|3"},
		{"*a:string", "", "A"},
		{"*a:string", "01", "1"},
		{"*a:decimal(10,4)", "183.9382", "183.9383"},
		{"*a:double", "NaN", "Infinity"},
		{"*a:int b:string", "1|NULL", "1|"},
	} {
		table := tableOf(c.spec, nil)
		a, b := rowOf(table, strings.Split(c.a, "|")...), rowOf(table, strings.Split(c.b, "|")...)
		if bytes.Equal(a.Value, b.Value) || len(table.Key) == len(table.Columns) && bytes.Equal(a.Key, b.Key) {
			t.Errorf("%q and %q give %x and %x", c.a, c.b, a, b)
		}
	}
}

func TestEveryNaNHasTheSameBytes(t *testing.T) {
	table, nan := tableOf("*a:float *b:double", nil), Value{Float: math.Float64frombits(0xfff8_1234_0000_0001)}
	got, want := must(NewCodec(table).Encode([]Value{nan, nan})), rowOf(table, "NaN", "NaN")
	if !bytes.Equal(got.Key, want.Key) || !bytes.Equal(got.Value, want.Value) {
		t.Errorf("got %x, want %x", got, want)
	}
}

func TestParseRefusesWhatItCannotKeep(t *testing.T) {
	for name, texts := range map[string][]string{
		"decimal(5,2)": {"1.001", "1000", "1e3", "NaN", "", ".", "1.2.3", "1,5"},
		"decimal":      {"1e999999999", "Infinity", "e1", "--1"},
		"int":          {"2147483648", "1.5"},
		"float":        {"1e39"},
		"date":         {"0000-12-31", "2023-02-29", "infinity"},
		"time":         {"24:00:00", "00:00:00.0000001", "00:00:00.0000000001"},
		"timestamptz":  {"9999-12-31T23:59:59-01:00", "2024-01-01T00:00:00"},
		"string":       {"\xff"},
	} {
		for _, text := range texts {
			if must(ParseType(name)).Parse(new(Value), []byte(text)) == nil {
				t.Errorf("%s took %q", name, text)
			}
		}
	}
}

func TestEncodeNamesKeyAndColumn(t *testing.T) {
	for name, bad := range map[string]Value{
		"*c:int": {Null: true}, "c:int": {Int: 1 << 31}, "c:float": {Float: 0.1}, "c:string": {Bytes: []byte{0xff}},
		"c:date": {Int: maxDate + 1}, "c:time": {Int: microsPerDay}, "c:timestamp": {Int: math.MaxInt64},
	} {
		_, err := NewCodec(tableOf("*a:int *b:string "+name, nil)).Encode([]Value{{Int: 100}, {Bytes: []byte("A7")}, bad})
		if err == nil || !strings.HasPrefix(err.Error(), `key (100, "A7"`) || !strings.Contains(err.Error(), `column "c"`) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestEncodeHoldsDecimalsToTheirPrecision(t *testing.T) {
	for precision := 1; precision <= 60; precision++ {
		typ := Type{Kind: Decimal, Precision: precision}
		codec := NewCodec(tableOf("*k:"+typ.String(), nil))
		for digits, fits := range map[string]bool{strings.Repeat("9", precision): true, "1" + strings.Repeat("0", precision): false} {
			for _, sign := range []string{"", "-"} {
				cells := make([]Value, 1)
				n, _ := new(big.Int).SetString(sign+digits, 10)
				cells[0].setBigUnscaled(n)
				if _, err := codec.Encode(cells); (err == nil) != fits || cells[0].unscaled().Cmp(n) != 0 {
					t.Errorf("%s as %s: got %s, %v", n, typ, cells[0].unscaled(), err)
				}
			}
		}
	}
}

func TestMatcherLooksOnlyAtItsColumns(t *testing.T) {
	table := tableOf("*id:int ignored:string compared:string", nil)
	same, row := table.Matcher([]int{2}), rowOf(table, "1", "a", "").Value
	if !same(row, rowOf(table, "1", "longer", "").Value) || same(row, rowOf(table, "1", "a", "NULL").Value) || same(row, nil) {
		t.Error("wrong match")
	}
}
