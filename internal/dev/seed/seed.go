// Package seed gives property tests their randomness: always the same, unless
// FULLDELTA_SEED holds a number. It does not know what is tested.
package seed

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
)

const variable = "FULLDELTA_SEED"

func chosen(fixed uint64) (uint64, error) {
	text := os.Getenv(variable)
	if text == "" {
		return fixed, nil
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || n == 0 { // rapid would take 0 for "any"
		return 0, fmt.Errorf("%s is %q; it must be a whole number from 1 up", variable, text)
	}
	return n, nil
}

// Rand returns a generator. The variable takes the place of fixed, and stream keeps generators apart.
func Rand(t testing.TB, fixed, stream uint64) *rand.Rand {
	t.Helper()
	n, err := chosen(fixed)
	if err != nil {
		t.Fatal(err)
	}
	return rand.New(rand.NewPCG(n, stream))
}

// Rapid is the TestMain of a package that uses pgregory.net/rapid. A -rapid.seed on the command line overrides it.
func Rapid(m *testing.M) {
	n, err := chosen(1)
	err = errors.Join(err, flag.Set("rapid.seed", strconv.FormatUint(n, 10)), flag.Set("rapid.nofailfile", "true"))
	if err != nil {
		panic(err)
	}
	m.Run()
}
