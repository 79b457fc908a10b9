package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/scratch"
)

// ErrReplaced says that an object is no longer the one that was listed, or is gone.
var ErrReplaced = errors.New("the object has been replaced or deleted")

// Objects reads a bucket that others write to, so that its objects may change at any time.
type Objects struct{ bucket *bucket }

// Object is one version of an object or, if its name ends in a slash, a folder.
type Object struct {
	Name     string
	Size     int64
	Modified time.Time
	Tag      string
}

// NewObjects connects when it is first used.
func NewObjects(o BucketOptions) (*Objects, error) {
	b, err := newBucket(o, "list and get")
	if err != nil {
		return nil, err
	}
	return &Objects{b}, nil
}

// List calls visit once for each thing that starts with prefix, but for those that skip passes over, which may
// be nil. Unless deep is set, a folder stands for all that is in it.
func (o *Objects) List(ctx context.Context, prefix string, deep bool, skip Skip, visit func(Object) error) error {
	return o.bucket.list(ctx, prefix, deep, skip, visit)
}

// Range returns an object's bytes from start up to end. All are of that version, or a read fails with ErrReplaced.
func (o *Objects) Range(ctx context.Context, object Object, start, end int64) io.ReadCloser {
	return tagged{&download{ctx: ctx, bucket: o.bucket, name: object.Name, tag: object.Tag, at: start, size: end}}
}

// Scratch returns a temporary file, for what has been downloaded.
func (o *Objects) Scratch() (*scratch.Encrypted, error) {
	return scratch.CreateEncrypted(o.bucket.tempDir)
}

type tagged struct{ *download }

func (t tagged) Read(p []byte) (int, error) {
	if t.tag == "" && t.at < t.size {
		return 0, fault.Config("the store lists no ETag, so a change during the read would go unseen; copy the file to a disk")
	}
	n, err := t.download.Read(p)
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		return n, ErrReplaced
	}
	return n, err
}
