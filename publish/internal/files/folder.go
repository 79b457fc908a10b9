package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/store"
)

const (
	positionName = "_position.json"
	lockName     = ".lock"
	pendingName  = ".writing" // one name, so a delivery overwrites what a killed one left

	// formerLockName is that of the first release, which readers of the whole folder took for data.
	formerLockName = "lock"
)

// folder is a place on a disk.
type folder struct{ dir string }

func (f folder) String() string { return f.dir }

func (f folder) names(context.Context) (names []string, err error) {
	entries, err := os.ReadDir(f.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names, err
}

func (f folder) someNames(ctx context.Context) ([]string, error) { return f.names(ctx) }

func (f folder) position(_ context.Context, newest runFile) (at sink.Mark, found bool, err error) {
	path := filepath.Join(f.dir, positionName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return at, false, nil
	} else if err != nil {
		return at, false, err
	}
	at, err = readPosition(path, text)
	// After a crash, the next run's file is simply written again. That must not happen to
	// one that a repair has filled, or to any later one: the position is then an old copy.
	if newest.run > at.Run && at.Run > 0 {
		about := f.metadata(newest)
		if id := about[runIDKey]; id != "" && (newest.run > at.Run+1 || about[repairKey] != "") {
			at = sink.Mark{Run: newest.run, ID: id}
		}
	}
	return at, true, err
}

func (f folder) metadata(of runFile) map[string]string {
	file, err := os.Open(filepath.Join(f.dir, of.name()))
	if err != nil {
		return nil
	}
	defer file.Close()
	return formats[of.format].metadata(file)
}

func (f folder) create(context.Context) error { return os.MkdirAll(f.dir, 0o700) }

func (f folder) hold() (release func(), err error) {
	release, err = store.LockFile(f.dir, lockName)
	if err != nil {
		return nil, err
	}
	if err := f.removeFormerLock(); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// removeFormerLock fails as busy while an older version is writing.
func (f folder) removeFormerLock() error {
	path := filepath.Join(f.dir, formerLockName)
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	release, err := store.LockFile(f.dir, formerLockName)
	if err != nil {
		return err
	}
	release()
	return os.Remove(path)
}

func (f folder) move(ctx context.Context, to sink.Mark) error {
	return f.put(ctx, positionName, writePosition(to))
}

// put makes a file appear whole and durably, or not at all.
func (f folder) put(_ context.Context, name string, write func(io.Writer) error) error {
	pending, err := os.OpenFile(filepath.Join(f.dir, pendingName), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := store.Replace(filepath.Join(f.dir, name), pending, write); err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	return nil
}
