package store

import (
	"cmp"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/retry"
	"github.com/fulldelta/fulldelta/internal/scratch"
)

type bucket struct {
	client       minio.Core
	name, prefix string // a prefix that is not empty ends in a slash
	setting      string
	rights       string // that its user needs, for messages
	tempDir      string
	retry        retry.Policy

	probing sync.Mutex
	probed  bool
}

// NewBucket returns the Place under a prefix of an S3 bucket. It connects when it is first used.
func NewBucket(o BucketOptions) (Place, error) {
	b, err := newBucket(o, "list, get, put and delete")
	if err != nil {
		return nil, err
	}
	return b, nil
}

func newBucket(o BucketOptions, rights string) (*bucket, error) {
	client, err := o.client()
	setting := cmp.Or(o.Setting, "state")
	name, prefix, _ := strings.Cut(strings.TrimPrefix(o.URL, "s3://"), "/")
	if invalid := s3utils.CheckValidBucketName(name); invalid != nil {
		return nil, fault.Config(`%w; correct %q`, invalid, setting)
	}
	return &bucket{client: minio.Core{Client: client}, name: name, prefix: strings.TrimLeft(path.Clean("/"+prefix)+"/", "/"),
		setting: setting, rights: rights, tempDir: o.TempDir, retry: o.Retry.Shared()}, err
}

func (b *bucket) url(name string) string { return "s3://" + b.name + "/" + b.prefix + name }

// do repeats a request for as long as its failure may pass.
func (b *bucket) do(ctx context.Context, verb, name string, request func() error) error {
	return b.retry.Do(ctx, func() error { return b.explain(ctx, verb, name, request()) })
}

func (b *bucket) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	d := &download{ctx: ctx, bucket: b, name: name}
	if err := b.do(ctx, "reading", name, d.resume); err != nil {
		return nil, err
	}
	return d, nil
}

// download goes on where a connection broke off, which is sound if the object never changes or has a tag.
type download struct {
	ctx      context.Context
	bucket   *bucket
	name     string
	body     io.ReadCloser // nil after a break
	at, size int64
	tag      string // if not empty, the ETag of every reply; size is then where to stop
}

func (d *download) resume() error {
	if d.tag != "" {
		return d.resumeTagged()
	}
	var o minio.GetObjectOptions
	if d.at > 0 {
		o.Set("Range", fmt.Sprintf("bytes=%d-", d.at))
	}
	body, info, _, err := d.bucket.client.GetObject(d.ctx, d.bucket.name, d.bucket.prefix+d.name, o)
	if err == nil {
		d.body, d.size = body, d.at+info.Size
	}
	return err
}

// resumeTagged checks the reply too, since some stores ignore conditions.
func (d *download) resumeTagged() error {
	var o minio.GetObjectOptions
	o.Set("If-Match", `"`+d.tag+`"`)
	o.Set("Range", fmt.Sprintf("bytes=%d-%d", d.at, d.size-1))
	body, info, _, err := d.bucket.client.GetObject(d.ctx, d.bucket.name, d.bucket.prefix+d.name, o)
	switch {
	case err != nil:
		return err
	case info.ETag != d.tag:
		body.Close()
		return minio.ErrorResponse{StatusCode: http.StatusPreconditionFailed}
	case info.Size != d.size-d.at:
		body.Close()
		return fmt.Errorf("the store sent %d bytes for a range of %d", info.Size, d.size-d.at)
	}
	d.body = body
	return nil
}

func (d *download) Read(p []byte) (n int, err error) {
	if d.at == d.size {
		return 0, io.EOF
	}
	err = d.bucket.do(d.ctx, "reading", d.name, func() (err error) {
		if d.body == nil {
			if err := d.resume(); err != nil {
				return err
			}
		}
		n, err = d.body.Read(p)
		if err != nil {
			d.Close()
		}
		d.at += int64(n)
		if n > 0 {
			return nil
		}
		return err
	})
	return n, err
}

func (d *download) Close() error {
	if d.body != nil {
		d.body.Close()
		d.body = nil
	}
	return nil
}

func (b *bucket) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	if err := b.Probe(ctx, ""); err != nil {
		return err
	}
	return b.put(ctx, name, write)
}

// put collects the object in a temporary file, so that it needs no memory and can be sent again.
func (b *bucket) put(ctx context.Context, name string, write func(io.Writer) error) error {
	file, err := scratch.Create(b.tempDir)
	if err != nil {
		return err
	}
	defer file.Close()
	sum := md5.New()
	if err := write(io.MultiWriter(file, sum)); err != nil {
		return err
	}
	o := minio.PutObjectOptions{DisableContentSha256: true}
	o.SetMatchETagExcept("*")
	tries := 0
	err = b.do(ctx, "writing", name, func() error {
		tries++
		_, err := b.client.PutObject(ctx, b.name, b.prefix+name, io.NewSectionReader(file, 0, file.Size()), file.Size(),
			base64.StdEncoding.EncodeToString(sum.Sum(nil)), "", o)
		return err
	})
	if tries == 1 || !errors.Is(err, fs.ErrExist) {
		return err
	}
	// The name may have been taken by an earlier try, whose reply was lost.
	stored := md5.New()
	if readErr := copyFrom(ctx, b, name, stored); readErr != nil || slices.Equal(stored.Sum(nil), sum.Sum(nil)) {
		return readErr
	}
	return err
}

func copyFrom(ctx context.Context, s Store, name string, to io.Writer) error {
	file, err := s.Get(ctx, name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}

func (b *bucket) Delete(ctx context.Context, name string) error {
	err := b.do(ctx, "deleting", name, func() error {
		return b.client.RemoveObject(ctx, b.name, b.prefix+name, minio.RemoveObjectOptions{})
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (b *bucket) Lock(string) (unlock func(), alone bool, err error) { return func() {}, false, nil }

// Probe writes one name twice, since many stores take the condition on a put and ignore it.
func (b *bucket) Probe(ctx context.Context, _ string) error {
	b.probing.Lock()
	defer b.probing.Unlock()
	if b.probed {
		return nil
	}
	name := ".probe-" + rand.Text()
	put := func() error {
		return b.put(ctx, name, func(w io.Writer) error {
			_, err := io.WriteString(w, rand.Text())
			return err
		})
	}
	// Some stores would create a missing bucket for a put.
	if _, err := b.List(ctx, name); err != nil {
		return err
	}
	if err := put(); err != nil {
		return err
	}
	second := put()
	deleted := b.Delete(ctx, name)
	switch {
	case second == nil:
		return fault.Config("%s ignores the condition on a put, so two runs could overwrite each other; %s", b.url(""), b.needsCondition())
	case !errors.Is(second, fs.ErrExist):
		return second
	default:
		b.probed = deleted == nil
		return deleted
	}
}

// SetAside deletes nothing until all is copied.
func (b *bucket) SetAside(ctx context.Context, folder string) (string, error) {
	names, err := b.List(ctx, folder+"/")
	if err != nil {
		return "", err
	}
	aside := asideName(folder)
	for _, name := range names {
		if err := b.Put(ctx, aside+name[len(folder):], func(w io.Writer) error { return copyFrom(ctx, b, name, w) }); err != nil {
			return "", err
		}
	}
	for _, name := range names {
		if err := b.Delete(ctx, name); err != nil {
			return "", err
		}
	}
	return b.url(aside), nil
}
