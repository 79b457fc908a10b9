package interop

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// output runs a command to its end, and returns what it wrote to stdout.
func output(t *testing.T, cmd *exec.Cmd) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s\n%s", cmd, err, stdout[max(0, len(stdout)-4000):], &stderr)
	}
	return stdout
}

func cache(t *testing.T) string {
	base, err := os.UserCacheDir()
	check(t, err)
	return filepath.Join(base, "fulldelta")
}

// installed returns the cache's folder for a list of packages, which install fills the first time.
func installed(t *testing.T, list string, install func(dir string) *exec.Cmd) string {
	text, err := os.ReadFile(list)
	check(t, err)
	dir := filepath.Join(cache(t), fmt.Sprintf("interop-%.4x", sha256.Sum256(text)))
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	t.Logf("installing %s in %s", list, dir)
	check(t, os.MkdirAll(cache(t), 0o755))
	work, err := os.MkdirTemp(cache(t), "fetch-")
	check(t, err)
	defer os.RemoveAll(work)
	output(t, install(work))
	check(t, os.Rename(work, dir)) // so that a cut download is never taken for a whole one
	return dir
}

func python(t *testing.T, args ...string) *exec.Cmd {
	const list = "testdata/requirements.txt"
	packages := installed(t, list, func(dir string) *exec.Cmd {
		return exec.CommandContext(t.Context(), "python3", "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile",
			"--only-binary=:all:", "--target", dir, "--requirement", list)
	})
	// -S keeps out the packages that the machine happens to have.
	cmd := exec.CommandContext(t.Context(), "python3", append([]string{"-S"}, args...)...)
	cmd.Env = append(os.Environ(), "PYTHONPATH="+packages, "PYTHONUTF8=1", "PYTHONUNBUFFERED=1")
	return cmd
}

func java(t *testing.T, pom string, args ...string) *exec.Cmd {
	jars := installed(t, pom, func(dir string) *exec.Cmd {
		// The repository is that of the test servers, which has the plugin already.
		return exec.CommandContext(t.Context(), "mvn", "--batch-mode", "--quiet", "--file", pom, "-Dmaven.repo.local="+filepath.Join(cache(t), "maven"),
			"org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory="+dir)
	})
	return exec.CommandContext(t.Context(), "java", append([]string{"-XX:TieredStopAtLevel=1", "-cp", filepath.Join(jars, "*")}, args...)...)
}
