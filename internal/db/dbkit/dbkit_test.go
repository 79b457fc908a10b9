package dbkit_test

import (
	"testing"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
)

func TestName(t *testing.T) {
	if got, want := dbkit.Name(`a"b`, "c.d")+dbkit.Name("", "E"), `"a""b"."c.d""E"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
