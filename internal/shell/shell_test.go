package shell

import "testing"

func TestWord(t *testing.T) {
	for text, want := range map[string]string{
		"conf/erp-1.yaml": "conf/erp-1.yaml",
		"retention.ms=-1": "retention.ms=-1",
		"":                "''",
		"my feeds/*.yaml": "'my feeds/*.yaml'",
		"$HOME":           "'$HOME'",
		"a\n":             "'a\n'",
		"it's":            `'it'\''s'`,
	} {
		if got := Word(text); got != want {
			t.Errorf("Word(%q) = %s, want %s", text, got, want)
		}
	}
}
