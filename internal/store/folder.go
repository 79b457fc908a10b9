package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Lock goes without one if there is no room for its file, or nothing could be pruned.
func (d disk) Lock(folder string) (unlock func(), alone bool, err error) {
	unlock, err = Lock(filepath.Join(d.dir, folder))
	if IsFull(err) {
		return func() {}, false, nil
	}
	return unlock, true, err
}

func (d disk) Probe(_ context.Context, folder string) error {
	return Creatable(filepath.Join(d.dir, folder), "state")
}

// SetAside leaves the lock where it is.
func (d disk) SetAside(_ context.Context, folder string) (string, error) {
	dir, aside := filepath.Join(d.dir, folder), filepath.Join(d.dir, asideName(folder))
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	if err := makeDir(aside); err != nil {
		return "", withRemedy(err)
	}
	for _, e := range entries {
		if e.Name() == lockName {
			continue
		}
		if err := os.Rename(filepath.Join(dir, e.Name()), filepath.Join(aside, e.Name())); err != nil {
			return "", withRemedy(err)
		}
	}
	return aside, SyncDir(dir)
}

// Creatable is Writable for dir or, if a run would have to create that, the folder it would do so in.
func Creatable(dir, setting string) error {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return Writable(dir, setting)
}

// Writable makes a file and removes it, since permission bits tell nothing of mounts and ACLs.
func Writable(dir, setting string) error {
	f, err := os.CreateTemp(dir, ".check-")
	if err == nil {
		return errors.Join(f.Close(), os.Remove(f.Name()))
	}
	return fmt.Errorf("cannot write in %s: %w; make it a folder that this user may write, or name another in %q", dir, cmp.Or(errors.Unwrap(err), err), setting)
}
