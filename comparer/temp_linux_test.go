package comparer

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func openFilesIn(t *testing.T, dir string) (n int) {
	t.Helper()
	links, err := filepath.Glob("/proc/self/fd/*")
	if err != nil {
		t.Fatal(err)
	}
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, dir) {
			n++
		}
	}
	return n
}

func TestTempFilesAreFewNamelessAndClosed(t *testing.T) {
	o := Options{Memory: 64 << 10, TempDir: t.TempDir()}
	sorted, err := Sort(t.Context(), []rowStream{generated(20_000, randomKey), generated(20_000, randomKey)}, o)
	if err != nil {
		t.Fatal(err)
	}
	names, err := os.ReadDir(o.TempDir)
	if open := openFilesIn(t, o.TempDir); err != nil || len(names) > 0 || open < 1 || open > 2 {
		t.Errorf("%d files are open, and the directory holds %v; error %v", open, names, err)
	}
	if err := sorted.Close(); err != nil || openFilesIn(t, o.TempDir) > 0 {
		t.Errorf("Close left files open; error %v", err)
	}

	bad := generated(20_000, randomKey)
	bad.err = io.EOF
	if _, err := Sort(t.Context(), []rowStream{bad}, o); err == nil || openFilesIn(t, o.TempDir) > 0 {
		t.Errorf("a failed sort left files open; error %v", err)
	}
}

// A limit on this process's file sizes stands in for a full disk. Each stream
// spills about 1 MB, and a merge pass writes both to one file.
func TestFullDiskNamesTempDir(t *testing.T) {
	var usual syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual); err != nil {
		t.Fatal(err)
	}
	for name, limit := range map[string]uint64{"while reading": 400_000, "while merging": 1_400_000} {
		t.Run(name, func(t *testing.T) {
			o := Options{Memory: 64 << 10, TempDir: t.TempDir()}
			if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: limit, Max: usual.Max}); err != nil {
				t.Fatal(err)
			}
			_, err := Sort(t.Context(), []rowStream{generated(20_000, randomKey), generated(20_001, randomKey)}, o)
			if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual); err != nil {
				t.Fatal(err)
			}
			if !errors.Is(err, syscall.EFBIG) || !strings.Contains(err.Error(), `"temp_dir"`) || openFilesIn(t, o.TempDir) > 0 {
				t.Errorf("got %v with %d files open", err, openFilesIn(t, o.TempDir))
			}
		})
	}
}
