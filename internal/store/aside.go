package store

import (
	"os"
	"path/filepath"
	"time"
)

// SetAside moves all that a locked folder holds, but for its lock, into a new
// folder beside it, whose path it returns.
func SetAside(dir string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	aside, err := os.MkdirTemp(filepath.Dir(dir), filepath.Base(dir)+time.Now().UTC().Format(".replaced-20060102-"))
	if err != nil {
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
