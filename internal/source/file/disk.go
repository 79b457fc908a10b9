package file

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/fulldelta/fulldelta/internal/fault"
)

type disk struct{}

func absent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) }

func (disk) find(_ context.Context, path string) (*entry, error) {
	info, err := os.Stat(path)
	if absent(err) || err != nil && strings.Contains(path, "*") { // which Windows allows in no name
		return nil, nil
	} else if err != nil {
		return nil, fault.Config(`%w; check "file"`, err)
	}
	return &entry{Ref{Path: path, Size: info.Size(), modified: info.ModTime()}, info.IsDir()}, nil
}

func (d disk) list(ctx context.Context, folder, prefix string) (entries []entry, err error) {
	all, err := os.ReadDir(cmp.Or(folder, "."))
	if err != nil && !absent(err) {
		return nil, fault.Config(`%w; check "file"`, err)
	}
	for _, e := range all {
		if !strings.HasPrefix(e.Name(), prefix) {
			continue
		}
		// What cannot be looked at, such as a broken link, fails if it is opened.
		found, _ := d.find(ctx, folder+e.Name())
		entries = append(entries, *cmp.Or(found, &entry{Ref: At(folder + e.Name())}))
	}
	return entries, ctx.Err()
}

func (d disk) walk(ctx context.Context, folder string, visit func(Ref) error) error {
	entries, err := d.list(ctx, folder, "")
	if err != nil {
		return err
	}
	for _, e := range entries {
		switch {
		case hidden(e.Path[len(folder):], e.isFolder):
		case e.isFolder:
			err = d.walk(ctx, e.Path+"/", visit)
		default:
			err = visit(e.Ref)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// openOnDisk opens a regular file.
func openOnDisk(path string) (*File, error) {
	// Opening a pipe would block, and nothing tells whether its writer finished.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fault.Config(`%s is not a regular file; name one in "file"`, path)
	}
	handle, err := os.Open(path)
	if err != nil {
		return nil, fault.Config(`%w; check "file"`, err)
	}
	opened, err := handle.Stat()
	if err != nil {
		_ = handle.Close()
		return nil, err
	}
	return newFile(path, opened.Size(), diskFile{handle, opened}), nil
}

type diskFile struct {
	*os.File
	opened fs.FileInfo
}

func (f diskFile) failure() error {
	now, err := f.Stat()
	if err == nil && (now.Size() != f.opened.Size() || !now.ModTime().Equal(f.opened.ModTime())) {
		return fault.Refused("the file changed while it was read; run again once it is complete, and have exports written under another name and then renamed")
	}
	return err
}
