// Package scratch makes temporary files that not even a killed process leaves
// behind. It knows nothing of what they hold.
package scratch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// File is written from start to end, and can be read anywhere.
type File struct {
	file *os.File
	dir  string
	size int64
}

// Create makes a File in dir or, if that is empty, in the system's temporary folder.
func Create(dir string) (*File, error) {
	dir = cmp.Or(dir, os.TempDir())
	file, err := createTemp(dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		err = fault.Config("%w", err)
	}
	if err != nil {
		return nil, fmt.Errorf(`creating a temporary file: %w; set "temp_dir" to a writable directory with free space`, err)
	}
	return &File{file: file, dir: dir}, nil
}

func (f *File) Write(b []byte) (int, error) {
	n, err := f.file.Write(b)
	f.size += int64(n)
	if err != nil {
		err = fmt.Errorf(`writing a temporary file: %w; free space in %q or set "temp_dir" to a larger disk`, err, f.dir)
	}
	return n, err
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(b []byte, at int64) (int, error) { return f.file.ReadAt(b, at) }

// Size returns how many bytes were written.
func (f *File) Size() int64 { return f.size }

// Close removes the file.
func (f *File) Close() error { return f.file.Close() }
