package file

import (
	"context"
	"strings"

	"github.com/fulldelta/fulldelta/internal/store"
)

const bucketScheme = "s3://"

type bucket struct {
	root    string // s3://name/
	objects *store.Objects
	skip    store.Skip // for list; nil to leave nothing out
}

func (b bucket) entry(o store.Object) entry {
	name, isFolder := strings.CutSuffix(o.Name, "/")
	return entry{Ref{Path: b.root + name, Size: o.Size, modified: o.Modified, object: o, bucket: b.objects}, isFolder}
}

// find lists, since an object and a folder are not asked for in the same way. If there are both, an empty object marks the folder.
func (b bucket) find(ctx context.Context, path string) (found *entry, err error) {
	if path+"/" == b.root {
		return &entry{Ref{Path: path}, true}, nil
	}
	folder, name := split(path)
	entries, err := b.list(ctx, folder, name)
	for i, e := range entries {
		if e.Path == path && (found == nil || e.Size > 0 || e.isFolder && found.Size == 0) {
			found = &entries[i]
		}
	}
	return found, err
}

func (b bucket) list(ctx context.Context, folder, prefix string) (entries []entry, err error) {
	err = b.objects.List(ctx, strings.TrimPrefix(folder, b.root)+prefix, false, b.skip, func(o store.Object) error {
		if b.root+o.Name != folder { // as some tools write for a folder
			entries = append(entries, b.entry(o))
		}
		return nil
	})
	return entries, err
}

func (b bucket) walk(ctx context.Context, folder string, visit func(Ref) error) error {
	return b.objects.List(ctx, strings.TrimPrefix(folder, b.root), true, nil, func(o store.Object) error {
		e := b.entry(o)
		if e.isFolder || hides(e.Path[len(folder):]) {
			return nil
		}
		return visit(e.Ref)
	})
}
