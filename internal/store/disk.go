package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/fulldelta/fulldelta/internal/fault"
)

type disk struct{ dir string }

// NewDisk returns the Place in a folder, which the first Put creates.
func NewDisk(dir string) Place { return disk{dir} }

func (d disk) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	file, err := d.locate(ctx, name)
	if err != nil {
		return nil, err
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, withRemedy(err)
	}
	return f, nil
}

func (d disk) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	file, err := d.locate(ctx, name)
	if err != nil {
		return err
	}
	dir := filepath.Dir(file)
	if err := makeDir(dir); err != nil {
		return withRemedy(err)
	}
	temp, err := os.CreateTemp(dir, filepath.Base(file)+TempMark)
	if err != nil {
		return withRemedy(err)
	}
	err = fill(temp, write)
	if err == nil {
		err = ctx.Err()
	}
	filled := err == nil
	if filled {
		err = link(temp.Name(), file)
	}
	empty := IsFull(err) && filled && isEmpty(temp.Name())
	_ = os.Remove(temp.Name()) // List shows one that stays
	if empty {                 // on some file systems a link takes an inode of its own
		err = touch(file)
	}
	if err != nil {
		return err
	}
	return withRemedy(SyncDir(dir))
}

func isEmpty(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.Size() == 0
}

// touch creates an empty file, which is whole from the start.
func touch(file string) error {
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return withRemedy(err)
	}
	return fill(f, func(io.Writer) error { return nil })
}

func (d disk) Rename(ctx context.Context, from, to string) error {
	old, err := d.locate(ctx, from)
	if err != nil {
		return err
	}
	file, err := d.locate(ctx, to)
	if err != nil {
		return err
	}
	if err := makeDir(filepath.Dir(file)); err != nil {
		return withRemedy(err)
	}
	if err := os.Rename(old, file); err != nil {
		return withRemedy(err)
	}
	return withRemedy(errors.Join(SyncDir(filepath.Dir(file)), SyncDir(filepath.Dir(old))))
}

func (d disk) List(ctx context.Context, prefix string) ([]string, error) {
	var names []string
	if err := d.walk(ctx, path.Dir(prefix+"x"), prefix, &names); err != nil {
		return nil, err
	}
	slices.Sort(names)
	return names, nil
}

// walk follows links to folders, since a table that seemed empty behind one
// would be published again.
func (d disk) walk(ctx context.Context, folder, prefix string, names *[]string) error {
	dir, err := d.locate(ctx, folder)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return brokenLink(dir)
	}
	if err != nil {
		return withRemedy(err)
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		if !strings.HasPrefix(name, prefix) {
			continue
		}
		isDir := entry.IsDir()
		if entry.Type() == fs.ModeSymlink {
			info, err := os.Stat(filepath.Join(dir, entry.Name()))
			isDir = err != nil || info.IsDir()
		}
		if !isDir {
			*names = append(*names, name)
			continue
		}
		if err := d.walk(ctx, name, prefix, names); err != nil {
			return err
		}
	}
	return nil
}

func (d disk) Delete(ctx context.Context, name string) error {
	file, err := d.locate(ctx, name)
	if err != nil {
		return err
	}
	if err := os.Remove(file); !errors.Is(err, fs.ErrNotExist) {
		return withRemedy(err)
	}
	return nil
}

func (d disk) locate(ctx context.Context, name string) (string, error) {
	local, err := filepath.Localize(name)
	if err != nil {
		return "", fault.Config("%q cannot be a file name inside %s; choose a plainer name", name, d.dir)
	}
	return filepath.Join(d.dir, local), ctx.Err()
}

// brokenLink tells a folder that was never made from one whose volume is gone.
func brokenLink(dir string) error {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); err != nil {
			continue
		}
		if _, err := os.Stat(dir); err != nil {
			return fault.Damaged("%s is a link to nothing; mount or restore what it points to", dir)
		}
		break
	}
	return nil
}

func fill(f *os.File, write func(io.Writer) error) error {
	err := write(advisedWriter{f})
	if err == nil {
		err = withRemedy(f.Sync())
	}
	if closeErr := f.Close(); err == nil {
		err = withRemedy(closeErr)
	}
	return err
}

// link gives a file its name. Unlike a rename, it fails if the name is taken.
func link(temp, file string) error {
	err := os.Link(temp, file)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EPERM) {
		return fmt.Errorf(`%w; point "state" at a file system that has hard links`, err)
	}
	return withRemedy(err)
}

// makeDir is os.MkdirAll that also makes each new folder durable.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := makeDir(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return SyncDir(parent)
}

// SyncDir makes the names in a folder durable.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

type advisedWriter struct{ w io.Writer }

func (a advisedWriter) Write(b []byte) (int, error) {
	n, err := a.w.Write(b)
	return n, withRemedy(err)
}

func withRemedy(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return &FullError{err}
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return fmt.Errorf("%w; let this user read and write the folder, or name another in the configuration", err)
	case errors.Is(err, syscall.ENOTDIR):
		return fault.Config(`%w; point "state" at a folder`, err)
	}
	return err
}
