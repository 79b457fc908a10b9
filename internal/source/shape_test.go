package source

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/schemas"
)

type (
	names   = []string
	renames = map[string]string
)

// has returns a source of int columns.
func has(primaryKey names, columns ...string) Found {
	found := Found{PrimaryKey: primaryKey}
	for _, name := range columns {
		found.Columns = append(found.Columns, Column{Name: name, Type: schemas.Type{Kind: schemas.Int}})
	}
	return found
}

// describe writes each column as name<from, with its type if it is parsed from text, and then the key.
func describe(l *Layout) string {
	var parts []string
	for i, c := range l.Table.Columns {
		part := fmt.Sprintf("%s<%d", c.Name, l.Fields[i].From)
		if l.Fields[i].Spelling != nil {
			part += ":" + c.Type.String()
		}
		parts = append(parts, part)
	}
	return fmt.Sprint(strings.Join(parts, " "), " ", l.Table.KeyNames())
}

var orders = has(names{"id"}, "id", "amount", "note")

func TestLayout(t *testing.T) {
	date := Override{Type: &schemas.Type{Kind: schemas.Date}}
	for _, c := range []struct {
		shape Shape
		want  string
	}{
		{Shape{}, "id<0 amount<1 note<2 [id]"},
		{Shape{Key: names{"note", "amount"}}, "id<0 amount<1 note<2 [note amount]"},
		{Shape{Exclude: names{"amount"}}, "id<0 note<2 [id]"},
		{Shape{Columns: names{"note", "id"}}, "id<0 note<2 [id]"},
		{Shape{Columns: names{"note", "id"}, Exclude: names{"note"}}, "id<0 [id]"},
		{Shape{Rename: renames{"id": "no"}}, "no<0 amount<1 note<2 [no]"},
		{Shape{Rename: renames{"amount": "note", "note": "amount"}, Exclude: names{"note"}}, "id<0 amount<2 [id]"},
		{Shape{Rename: renames{"note": "day"}, Types: map[string]Override{"day": date}}, "id<0 amount<1 day<2:date [id]"},
		{Shape{Types: map[string]Override{"amount": {Spelling: Spelling{NullIf: names{"0"}}}}}, "id<0 amount<1:int note<2 [id]"},
		{Shape{
			Exclude: names{"a", "note"}, Ignore: names{"b"}, Rename: renames{"c": "amount"}, Types: map[string]Override{"d": date},
			Optional: Optional{Exclude: names{"a", "note"}, Ignore: names{"b"}, Rename: names{"c"}, Types: names{"d"}},
		}, "id<0 amount<1 [id]"},
	} {
		layout, err := c.shape.Layout(orders, "erp.orders", nil)
		if err != nil {
			t.Errorf("%+v: %v", c.shape, err)
		} else if got := describe(layout); got != c.want {
			t.Errorf("%+v:\n got %s\nwant %s", c.shape, got, c.want)
		}
	}
}

func TestLayoutCarriesSpelling(t *testing.T) {
	want := Spelling{Format: "%Y%m%d", NullIf: names{"00000000"}, Clamp: true}
	layout, err := Shape{Types: map[string]Override{"note": {Spelling: want}, "amount": {}}}.Layout(orders, "t", nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(*layout.Fields[1].Spelling, *layout.Fields[2].Spelling); got != fmt.Sprint(Spelling{}, want) {
		t.Errorf("got %s", got)
	}
}

func TestLayoutFollowsLastRun(t *testing.T) {
	first, err := Shape{}.Layout(orders, "t", nil)
	if err != nil {
		t.Fatal(err)
	}
	now := has(names{"id"}, "added", "note", "amount", "id")
	now.Columns[3].Type.Kind = schemas.Long
	second, err := Shape{}.Layout(now, "t", first.Table)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := describe(second), "id<3:int amount<2 note<1 added<0 [id]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLayoutRefuses(t *testing.T) {
	for _, c := range []struct {
		shape Shape
		found Found
		want  string
	}{
		{Shape{Key: names{"ID"}}, orders, `"key" names "ID", which is not a column; did you mean "id"?`},
		{Shape{Compare: names{"amout"}}, orders, `"compare" names "amout", which is not a column; did you mean "amount"?`},
		{Shape{Ignore: names{"notes"}}, orders, `"ignore" names "notes", which is not a column; did you mean "note"?`},
		{Shape{Columns: names{"id", "zzz"}}, orders, `"columns" names "zzz", which is not a column; there are id, amount, note`},
		{Shape{Exclude: names{"x"}, Optional: Optional{Ignore: names{"x"}}}, orders, `"exclude" names "x"`},
		{Shape{Key: names{"x"}, Types: map[string]Override{"y": {}}}, orders, "note\n" + `"types" names "y"`},
		{Shape{Rename: renames{"amout": "sum"}}, orders, `did you mean "amount"?`},
		{Shape{Rename: renames{"sum": "amount"}}, orders, "the source's name goes first"},
		{Shape{Rename: renames{"note": "amount"}}, orders, `columns "amount" and "note" are both called "amount"`},
		{Shape{Rename: renames{"id": "no"}, Key: names{"id"}}, orders, `from before "rename"; write "no"`},
		{Shape{Rename: renames{"note": "n"}, Exclude: names{"note"}, Optional: Optional{Exclude: names{"note"}}}, orders, `write "n"`},
		{Shape{Exclude: names{"note"}, Compare: names{"note"}}, orders, "leaves out"},
		{Shape{Exclude: names{"id"}}, orders, `"id" cannot be excluded`},
		{Shape{Columns: names{"note"}}, orders, `"id" is not in "columns"`},
		{Shape{Ignore: names{"id"}}, orders, `"id" cannot be ignored`},
		{Shape{}, has(nil, "a"), "no primary key"},
		{Shape{}, has(names{"a"}, "a", "b", "b"), `two columns called "b"`},
	} {
		_, err := c.shape.Layout(c.found, "t", nil)
		if !errors.Is(err, fault.ErrConfig) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v:\n got %v\nwant %s", c.shape, err, c.want)
		}
	}
}

func TestTwinColumnsMayBeLeftOut(t *testing.T) {
	layout, err := Shape{Exclude: names{"b"}}.Layout(has(names{"a"}, "b", "a", "b"), "t", nil)
	if err != nil || describe(layout) != "a<1 [a]" {
		t.Errorf("got %+v, %v", layout, err)
	}
}

func TestCompared(t *testing.T) {
	for _, c := range []struct {
		shape Shape
		want  []int
	}{
		{Shape{}, nil},
		{Shape{Compare: names{"note", "amount"}}, nil},
		{Shape{Compare: names{"note"}}, []int{0, 2}},
		{Shape{Ignore: names{"note"}}, []int{0, 1}},
		{Shape{Ignore: names{"note", "amount"}}, []int{0}},
		{Shape{Compare: names{"note", "amount"}, Ignore: names{"amount"}}, []int{0, 2}},
	} {
		layout, err := c.shape.Layout(orders, "t", nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := c.shape.Compared(layout.Table); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v, want %v", c.shape, got, c.want)
		}
	}
}

func TestSourceNames(t *testing.T) {
	key, all := Shape{
		Key: names{"no", "client"}, Rename: renames{"id": "no"},
		Exclude: names{"note"}, Ignore: names{"at"}, Types: map[string]Override{"no": {}, "day": {}},
	}.SourceNames()
	if got, want := fmt.Sprint(key, all), "[id client] [at client day id note]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSourceNamesPreferOwnRename(t *testing.T) {
	for own, optional := range map[string]string{"a": "b", "b": "a"} {
		key, _ := Shape{Key: names{"id"}, Rename: renames{"a": "id", "b": "id"}, Optional: Optional{Rename: names{optional}}}.SourceNames()
		if !slices.Equal(key, names{own}) {
			t.Errorf("got %v, want %s", key, own)
		}
	}
}
