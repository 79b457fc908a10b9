// Package store keeps named, immutable files with the four operations that a
// disk and an object store have in common, and reads the objects that others
// keep in a bucket. It knows nothing of what they hold.
package store

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"strings"
	"time"
)

// TempMark joins a name and a random suffix in the name of an unfinished Put.
// List may return such names, and Delete takes them.
const TempMark = ".tmp-"

// Store is a set of files with slash-separated names. It is safe for concurrent
// use, also by several processes.
type Store interface {
	// Get opens a file. The error for an absent one wraps fs.ErrNotExist.
	Get(ctx context.Context, name string) (io.ReadCloser, error)

	// Put calls write at most once and stores what it wrote, whole and durably,
	// or not at all if write fails. If the name is taken, the error wraps
	// fs.ErrExist. After any other error the file may or may not exist.
	Put(ctx context.Context, name string, write func(io.Writer) error) error

	// List returns the names that start with prefix, in byte order.
	List(ctx context.Context, prefix string) ([]string, error)

	// Delete removes a file. An absent one is not an error.
	Delete(ctx context.Context, name string) error
}

// Renamer is a Store that can give a new name to what it holds, even when it is full.
type Renamer interface {
	// Rename moves a file or a folder, durably and in one step. It replaces a file that has the name.
	Rename(ctx context.Context, from, to string) error
}

// Skip is asked at the end of each page of a listing, with the greatest name so far. It returns
// a later name after which the listing may go on, or "" to leave nothing out.
type Skip func(last string) (after string)

// Skimmer is a Store that lists a page at a time, and can start anywhere.
type Skimmer interface {
	// Skim visits each name that starts with prefix once, but for some or all of those that skip passes over.
	Skim(ctx context.Context, prefix string, skip Skip, visit func(name string)) error
}

// Skim is Skimmer.Skim if the store has it, and otherwise visits every name.
func Skim(ctx context.Context, s Store, prefix string, skip Skip, visit func(name string)) error {
	if paged, ok := s.(Skimmer); ok {
		return paged.Skim(ctx, prefix, skip, visit)
	}
	names, err := s.List(ctx, prefix)
	for _, name := range names {
		visit(name)
	}
	return err
}

// FullError says that a store has no room: no blocks, no inodes or no quota.
type FullError struct{ Cause error }

func (e *FullError) Error() string {
	return e.Cause.Error() + `; free some space, or lower "keep_runs" or "keep_snapshots" and run "producer prune"`
}

func (e *FullError) Unwrap() error { return e.Cause }

// IsFull reports whether err is a FullError.
func IsFull(err error) bool { return errors.As(err, new(*FullError)) }

// Place is a Store that can be named as "state": a folder or a bucket.
type Place interface {
	Store

	// Lock keeps other processes out of a folder until unlock, if the place has locks. alone says whether it does.
	Lock(folder string) (unlock func(), alone bool, err error)

	// Probe checks that Put can work in a folder, and leaves nothing behind.
	Probe(ctx context.Context, folder string) error

	// SetAside moves a folder's files into a new one beside it, and says where that is.
	SetAside(ctx context.Context, folder string) (string, error)
}

func asideName(folder string) string {
	return folder + time.Now().UTC().Format(".replaced-20060102-") + strings.ToLower(rand.Text()[:8])
}
