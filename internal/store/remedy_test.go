package store

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"
	"testing"
)

type brokenFile struct{ err error }

func (f brokenFile) Write([]byte) (int, error) {
	return 0, &fs.PathError{Op: "write", Path: "state/f", Err: f.err}
}

func TestWriteErrorsNameARemedy(t *testing.T) {
	for cause, remedy := range map[error]string{syscall.ENOSPC: "free some space", syscall.EDQUOT: "free some space", syscall.EROFS: "let this user"} {
		_, err := advisedWriter{brokenFile{cause}}.Write([]byte("x"))
		if !errors.Is(err, cause) || !strings.Contains(err.Error(), remedy) {
			t.Errorf("%v gave %v", cause, err)
		}
	}
}
