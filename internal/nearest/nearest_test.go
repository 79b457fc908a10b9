package nearest

import (
	"strings"
	"testing"
)

func TestHint(t *testing.T) {
	long := strings.Repeat("x", 100_000)
	for _, c := range []struct {
		about, name string
		known       []string
		want        string
	}{
		{"nothing known", "a", nil, ""},
		{"a letter missing", "exlude", []string{"columns", "exclude"}, `; did you mean "exclude"?`},
		{"two letters swapped", "kye", []string{"types", "key"}, `; did you mean "key"?`},
		{"both letters swapped", "di", []string{"name", "id"}, `; did you mean "id"?`},
		{"another case", "ORDERID", []string{"OrderIDs", "OrderID"}, `; did you mean "OrderID"?`},
		{"the nearest wins", "order", []string{"borders", "orders"}, `; did you mean "orders"?`},
		{"the first of equals wins", "col", []string{"col1", "col2"}, `; did you mean "col1"?`},
		{"a long name may be further off", "maxDeletePercent", []string{"max_delete_percent"}, `; did you mean "max_delete_percent"?`},
		{"edits count letters, not bytes", "Grosse", []string{"Größe", "Grösse"}, `; did you mean "Grösse"?`},
		{"no letter in common", "x", []string{"a", "b"}, "; there are a, b"},
		{"an empty name", "", []string{"a"}, "; there are a"},
		{"a long list is cut", "zzz", strings.Split("abcdefghijklmn", ""), "; there are a, b, c, d, e, f, g, h, i, j, k, l and 2 more"},
		{"odd names are quoted", "zzzzzz", []string{"a,b", " a", "", "\x1b[2J", "a b"}, `; there are "a,b", " a", "", "\x1b[2J", a b`},
		{"a suggestion cannot act on a terminal", "name", []string{"name\x1b"}, `; did you mean "name\x1b"?`},
		{"huge names are cut", long + "y", []string{long}, `; there are "` + long[:80] + `"`},
	} {
		if got := Hint(c.name, c.known); got != c.want {
			t.Errorf("%s: got %.200q, want %q", c.about, got, c.want)
		}
	}
}
