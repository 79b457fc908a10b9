//go:build !windows

package scratch

import (
	"errors"
	"os"
)

// createTemp returns a file that has no name, so not even a killed process leaves it behind.
func createTemp(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "fulldelta-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
