package store_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fulldelta/fulldelta/internal/dev/storetest"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/store"
)

func nothing(io.Writer) error { return nil }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func needUnix(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix permissions and links")
	}
}

func TestDisk(t *testing.T) {
	storetest.Conformance(t, func(t *testing.T) store.Store { return store.NewDisk(filepath.Join(t.TempDir(), "state")) })
}

func TestMemory(t *testing.T) {
	storetest.Conformance(t, func(*testing.T) store.Store { return new(storetest.Memory) })
}

func TestOnlyPutCreatesAndKeepsItPrivate(t *testing.T) {
	needUnix(t)
	dir := filepath.Join(t.TempDir(), "state")
	s := store.NewDisk(dir)
	storetest.Names(t, s, "a/")
	must(t, s.Delete(t.Context(), "a/f"))
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("before any Put, Stat = %v", err)
	}
	must(t, s.Put(t.Context(), "a/f", nothing))
	for name, want := range map[string]fs.FileMode{".": 0o700, "a": 0o700, "a/f": 0o600} {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has mode %v, want %v", name, got, want)
		}
	}
}

func TestUnfinishedPutIsListed(t *testing.T) {
	s := store.NewDisk(t.TempDir())
	must(t, s.Put(t.Context(), "a/f", func(io.Writer) error {
		if names := storetest.Names(t, s, "a/"); len(names) != 1 || !strings.HasPrefix(names[0], "a/f"+store.TempMark) {
			t.Errorf("List = %q", names)
		}
		return nil
	}))
}

func TestNamesStayInsideTheFolder(t *testing.T) {
	root := t.TempDir()
	s := store.NewDisk(filepath.Join(root, "state"))
	for _, name := range []string{"../f", "a/../../f", filepath.ToSlash(root) + "/f", "a//f", "", "a\x00"} {
		if err := s.Put(t.Context(), name, nothing); !errors.Is(err, fault.ErrConfig) {
			t.Errorf("Put(%q) = %v", name, err)
		}
	}
}

func TestUnusableFolderIsNotEmpty(t *testing.T) {
	needUnix(t)
	root := t.TempDir()
	state, volume := filepath.Join(root, "state"), filepath.Join(root, "volume")
	must(t, os.Symlink(volume, state))
	if _, err := store.NewDisk(state).List(t.Context(), "erp/orders/"); !errors.Is(err, fault.ErrDamaged) {
		t.Errorf("behind a broken link, List = %v", err)
	}
	storetest.Write(t, store.NewDisk(volume), "f", "x")
	if names := storetest.Names(t, store.NewDisk(root), "state"); len(names) != 1 || names[0] != "state/f" {
		t.Errorf("behind a link, List = %q", names)
	}
	if _, err := store.NewDisk(filepath.Join(volume, "f")).List(t.Context(), "erp/"); !errors.Is(err, fault.ErrConfig) {
		t.Errorf("in a file, List = %v", err)
	}
}

func TestReadOnlyFolder(t *testing.T) {
	needUnix(t)
	if os.Getuid() == 0 {
		t.Skip("root may write anywhere")
	}
	dir := t.TempDir()
	must(t, os.Chmod(dir, 0o500))
	err := store.NewDisk(dir).Put(t.Context(), "a/f", nothing)
	if !errors.Is(err, fs.ErrPermission) || !strings.Contains(err.Error(), "let this user") {
		t.Errorf("Put = %v", err)
	}
}

func TestLock(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "erp", "orders")
	for range 2 {
		unlock, err := store.Lock(dir)
		must(t, err)
		if _, err := store.Lock(dir); !errors.Is(err, fault.ErrBusy) {
			t.Errorf("second Lock = %v", err)
		}
		unlock()
	}
}
