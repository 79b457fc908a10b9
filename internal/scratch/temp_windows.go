package scratch

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// createTemp returns a file that Windows deletes with its handle, so not even a
// killed process leaves it behind.
func createTemp(dir string) (*os.File, error) {
	const flags = os.O_RDWR | os.O_CREATE | os.O_EXCL | windows.O_FILE_FLAG_DELETE_ON_CLOSE
	return os.OpenFile(filepath.Join(dir, "fulldelta-"+rand.Text()), flags, 0o600)
}
