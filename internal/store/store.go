// Package store keeps named, immutable files with the four operations that a
// disk and an object store have in common. It knows nothing of what they hold.
package store

import (
	"context"
	"crypto/rand"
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

// Place is a Store that can be named as "state": a folder or a bucket.
type Place interface {
	Store

	// Lock keeps other processes out of a folder until unlock, if the place has locks. alone says whether it has.
	Lock(folder string) (unlock func(), alone bool, err error)

	// Probe checks that Put can work in a folder, and leaves nothing behind.
	Probe(ctx context.Context, folder string) error

	// SetAside moves a folder's files into a new one beside it, and says where that is.
	SetAside(ctx context.Context, folder string) (string, error)
}

func asideName(folder string) string {
	return folder + time.Now().UTC().Format(".replaced-20060102-") + strings.ToLower(rand.Text()[:8])
}
