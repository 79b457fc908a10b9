package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/store"
)

// positionsDir has an object for the position, named after its run. For a moment it has the one before too.
const positionsDir = "_position/"

// bucket is a place without locks. Nothing in it is ever replaced: a run always gives
// the same rows, so of two writers the second finds its work done.
type bucket struct {
	objects store.Place
	url     string
	prefix  string
}

func (b bucket) String() string { return b.url }

func (b bucket) names(ctx context.Context) ([]string, error) { return b.list(ctx, "") }

// someNames passes over the runs' files after a page of them. Those show that there is data and in
// which format, and the position does not depend on the newest.
func (b bucket) someNames(ctx context.Context) (names []string, err error) {
	skip := func(last string) string {
		if _, ours := parseRunFile(strings.TrimPrefix(last, b.prefix)); ours {
			return b.prefix + positionsDir[:1]
		}
		return ""
	}
	err = store.Skim(ctx, b.objects, b.prefix, skip, func(name string) { names = append(names, strings.TrimPrefix(name, b.prefix)) })
	return names, err
}

func (b bucket) list(ctx context.Context, dir string) ([]string, error) {
	names, err := b.objects.List(ctx, b.prefix+dir)
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, b.prefix)
	}
	return names, err
}

func (b bucket) position(ctx context.Context, _ runFile) (at sink.Mark, found bool, err error) {
	for {
		names, err := b.list(ctx, positionsDir)
		if err != nil || len(names) == 0 {
			return at, false, err
		}
		newest := names[len(names)-1]
		text, err := b.read(ctx, newest)
		if errors.Is(err, fs.ErrNotExist) { // another writer has moved it on
			continue
		} else if err != nil {
			return at, false, err
		}
		at, err = readPosition(b.url+"/"+newest, text)
		return at, true, err
	}
}

func (b bucket) read(ctx context.Context, name string) ([]byte, error) {
	object, err := b.objects.Get(ctx, b.prefix+name)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return io.ReadAll(io.LimitReader(object, 64<<10))
}

func (b bucket) create(ctx context.Context) error { return b.objects.Probe(ctx, "") }

func (bucket) hold() (release func(), err error) { return func() {}, nil }

func (b bucket) put(ctx context.Context, name string, write func(io.Writer) error) error {
	if err := b.objects.Put(ctx, b.prefix+name, write); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (b bucket) move(ctx context.Context, to sink.Mark) error {
	name := fmt.Sprintf("%s%018d.json", positionsDir, to.Run)
	if err := b.put(ctx, name, writePosition(to)); err != nil {
		return err
	}
	names, err := b.list(ctx, positionsDir)
	for _, older := range names {
		if older < name && err == nil {
			err = b.objects.Delete(ctx, b.prefix+older)
		}
	}
	return err
}
