// Package storetest holds the tests that every store.Store has to pass, and stores
// for testing what is built on one. It knows no particular implementation.
package storetest

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/fulldelta/fulldelta/internal/store"
)

// Conformance checks the contract of store.Store. empty returns a new store.
func Conformance(t *testing.T, empty func(*testing.T) store.Store) {
	for name, test := range map[string]func(*testing.T, store.Store){
		"round trip":       roundTrip,
		"only if absent":   onlyIfAbsent,
		"one winner":       oneWinner,
		"all or nothing":   allOrNothing,
		"list by prefix":   listByPrefix,
		"delete":           deletes,
		"an ended context": endedContext,
	} {
		t.Run(name, func(t *testing.T) { test(t, empty(t)) })
	}
}

// Write replaces a file.
func Write(t testing.TB, s store.Store, name, content string) {
	t.Helper()
	if err := errors.Join(s.Delete(t.Context(), name), put(t.Context(), s, name, content)); err != nil {
		t.Fatal(err)
	}
}

// Read returns a file's content.
func Read(t testing.TB, s store.Store, name string) string {
	t.Helper()
	file, err := s.Get(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(file)
	if err := errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// Names returns the names that start with prefix.
func Names(t testing.TB, s store.Store, prefix string) []string {
	t.Helper()
	names, err := s.List(t.Context(), prefix)
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func put(ctx context.Context, s store.Store, name, content string) error {
	return s.Put(ctx, name, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	})
}

func wantAbsent(t *testing.T, s store.Store, name string) {
	t.Helper()
	if _, err := s.Get(t.Context(), name); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Get(%q) = %v, want fs.ErrNotExist", name, err)
	}
}

func roundTrip(t *testing.T, s store.Store) {
	for name, content := range map[string]string{"empty": "", "a/b/Größe 1": "\x00\r\n", "large": strings.Repeat("0123456789", 1<<18)} {
		wantAbsent(t, s, name)
		Write(t, s, name, content)
		if got := Read(t, s, name); got != content {
			t.Errorf("%s: read %d bytes that differ from the %d written", name, len(got), len(content))
		}
	}
}

func onlyIfAbsent(t *testing.T, s store.Store) {
	Write(t, s, "a/f", "first")
	if err := put(t.Context(), s, "a/f", "second"); !errors.Is(err, fs.ErrExist) {
		t.Errorf("second Put = %v, want fs.ErrExist", err)
	}
	if got, names := Read(t, s, "a/f"), Names(t, s, ""); got != "first" || len(names) != 1 {
		t.Errorf("the store has %q, and the file %q", names, got)
	}
}

func oneWinner(t *testing.T, s store.Store) {
	errs := make([]error, 8)
	var group sync.WaitGroup
	for i := range errs {
		group.Go(func() { errs[i] = put(t.Context(), s, "a/b/f", strconv.Itoa(i)) })
	}
	group.Wait()
	winner := Read(t, s, "a/b/f")
	for i, err := range errs {
		if won := strconv.Itoa(i) == winner; won && err != nil || !won && !errors.Is(err, fs.ErrExist) {
			t.Errorf("writer %d got %v, and the file is writer %s's", i, err, winner)
		}
	}
}

func allOrNothing(t *testing.T, s store.Store) {
	err := s.Put(t.Context(), "a/f", func(w io.Writer) error {
		_, err := w.Write(make([]byte, 1<<20))
		wantAbsent(t, s, "a/f")
		return errors.Join(err, ErrInjected)
	})
	if names := Names(t, s, ""); !errors.Is(err, ErrInjected) || len(names) > 0 {
		t.Errorf("Put = %v and left %q; want write's error and nothing", err, names)
	}
}

func listByPrefix(t *testing.T, s store.Store) {
	all := []string{"a-1", "a/b-c/1", "a/b/1", "a/b/c/2", "a/bb/1", "z"}
	for _, name := range slices.Backward(all) {
		Write(t, s, name, "x")
	}
	for prefix, want := range map[string][]string{"": all, "a/": all[1:5], "a/b": all[1:5], "a/b/": all[2:4], "a/b/1": all[2:3], "none/": nil} {
		if got := Names(t, s, prefix); !slices.Equal(got, want) {
			t.Errorf("List(%q) = %q, want %q", prefix, got, want)
		}
	}
}

func deletes(t *testing.T, s store.Store) {
	Write(t, s, "a/f", "x")
	for range 2 {
		if err := s.Delete(t.Context(), "a/f"); err != nil {
			t.Error(err)
		}
		wantAbsent(t, s, "a/f")
	}
}

func endedContext(t *testing.T, s store.Store) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := put(ctx, s, "f", "x"); !errors.Is(err, context.Canceled) {
		t.Errorf("Put = %v, want context.Canceled", err)
	}
	if _, err := s.List(ctx, ""); !errors.Is(err, context.Canceled) {
		t.Errorf("List = %v, want context.Canceled", err)
	}
	wantAbsent(t, s, "f")
}
