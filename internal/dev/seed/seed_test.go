package seed

import (
	"math/rand/v2"
	"testing"
)

func TestTheVariableReplacesTheFixedSeed(t *testing.T) {
	for text, want := range map[string]uint64{"": 3, "77": 77} {
		t.Setenv(variable, text)
		if Rand(t, 3, 4).Uint64() != rand.NewPCG(want, 4).Uint64() {
			t.Errorf("with %q, the seed is not %d", text, want)
		}
	}
	for _, text := range []string{"0", "-1", "x"} {
		t.Setenv(variable, text)
		if n, err := chosen(3); err == nil {
			t.Errorf("%q is taken for %d", text, n)
		}
	}
}
