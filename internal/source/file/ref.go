package file

import (
	"context"
	"time"

	"github.com/fulldelta/fulldelta/internal/store"
)

// Ref is one file, wherever it lies. A format's source is given one, and opens it.
type Ref struct {
	Path string // for messages, and for the format that its end stands for
	Size int64  // when it was listed; 0 if it was not

	modified time.Time
	object   store.Object   // in a bucket, the version that was listed
	bucket   *store.Objects // nil on the disk
}

// At returns the file with a path on the disk.
func At(path string) Ref { return Ref{Path: path} }

// Open may be called several times. The file must be closed.
func (r Ref) Open(ctx context.Context) (*File, error) {
	if r.bucket != nil {
		return newFile(r.Path, r.Size, openObject(ctx, r.bucket, r.object)), nil
	}
	return openOnDisk(r.Path)
}
