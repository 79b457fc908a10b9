package store

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"
)

// PageSize is how many names one request to a bucket lists. Only tests change it.
var PageSize = 1000

func (b *bucket) List(ctx context.Context, prefix string) (names []string, err error) {
	if err := b.Skim(ctx, prefix, nil, func(name string) { names = append(names, name) }); err != nil {
		return nil, err
	}
	slices.Sort(names)
	return names, nil
}

func (b *bucket) Skim(ctx context.Context, prefix string, skip Skip, visit func(name string)) error {
	return b.list(ctx, prefix, true, skip, func(o Object) error {
		if !strings.HasSuffix(o.Name, "/") { // as some tools write for a folder
			visit(o.Name)
		}
		return nil
	})
}

// list visits each object once, even if the listing has to be started again. skip may be nil.
func (b *bucket) list(ctx context.Context, prefix string, deep bool, skip Skip, visit func(Object) error) error {
	l := &pages{bucket: b, prefix: prefix, deep: deep, skip: skip, visit: visit, visited: map[string]bool{}}
	for {
		start := l.after
		err := b.do(ctx, "listing", prefix, func() error { return l.read(ctx) })
		if err != nil || l.after == start {
			return errors.Join(err, l.stopped)
		}
	}
}

// pages is a listing under way.
type pages struct {
	bucket *bucket
	prefix string
	deep   bool
	skip   Skip
	visit  func(Object) error

	after   string // where the last skip has led
	visited map[string]bool
	stopped error // of visit
}

// read goes on to the listing's end, or until a skip moves l.after.
func (l *pages) read(ctx context.Context) error {
	b := l.bucket
	o := minio.ListObjectsOptions{Prefix: b.prefix + l.prefix, Recursive: l.deep, MaxKeys: PageSize}
	if l.after != "" {
		o.StartAfter = b.prefix + l.after
	}
	count, last := 0, l.after
	for found := range b.client.ListObjectsIter(ctx, b.name, o) {
		if found.Err != nil {
			return found.Err
		}
		name := strings.TrimPrefix(found.Key, b.prefix)
		if !l.visited[name] {
			l.visited[name] = true
			l.stopped = l.visit(Object{name, found.Size, found.LastModified, found.ETag})
		}
		if l.stopped != nil {
			return nil
		}
		count, last = count+1, max(last, name) // a page has its folders after its objects
		if l.skip == nil || count%PageSize != 0 {
			continue
		}
		if after := l.skip(last); after > last {
			l.after = after
			return nil
		}
	}
	return ctx.Err() // which minio-go takes for the end of the listing
}
