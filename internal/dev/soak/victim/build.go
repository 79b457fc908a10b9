// Package victim builds the producer's binary and runs it as a process that a
// test can kill or pause, on Unix. It does not know what the process is doing.
package victim

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// Build compiles cmd/producer, with any further flags for "go build", and returns the binary's path.
func Build(t testing.TB, flags ...string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "producer")
	args := slices.Concat([]string{"build", "-buildvcs=false", "-o", binary}, flags, []string{"github.com/fulldelta/fulldelta/cmd/producer"})
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		t.Fatalf("building the producer: %v\n%s", err, output)
	}
	return binary
}
