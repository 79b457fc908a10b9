package state

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/fulldelta/fulldelta/internal/store"
)

// folder is one table's files. It remembers nothing of them, and takes names without the prefix.
type folder struct {
	store  store.Store
	prefix string // ends in a slash
}

// walk visits the runs from the i'th on, and checks that each follows the one
// before. The first one visited has a nil parent.
func (f folder) walk(ctx context.Context, v listing, i int, visit func(parent, m *Manifest) (more bool, err error)) error {
	var parent *Manifest
	return f.eachManifest(ctx, v, i, func(int) bool { return true }, func(m *Manifest) (bool, error) {
		if parent != nil && m.Parent != parent.ID {
			return false, f.unrelated(parent, m)
		}
		before := parent
		parent = m
		return visit(before, m)
	})
}

func (f folder) unrelated(parent, m *Manifest) error {
	return f.damaged(m.location.manifest(), "does not follow run %d: they come from different histories", parent.Number)
}

// requestsAtOnce hides an object store's latency.
const requestsAtOnce = 16

// eachManifest visits the wanted runs from the i'th on, in order.
func (f folder) eachManifest(ctx context.Context, v listing, i int, wanted func(i int) bool, visit func(*Manifest) (more bool, err error)) error {
	for i < len(v.seats) {
		var runs [requestsAtOnce]*Manifest
		var errs [requestsAtOnce]error
		var reading sync.WaitGroup
		n := 0
		for ; i < len(v.seats) && n < requestsAtOnce; i++ {
			if from, to := i, n; wanted(i) {
				reading.Go(func() { runs[to], errs[to] = f.manifest(ctx, v, from) })
				n++
			}
		}
		reading.Wait()
		for k, m := range runs[:n] {
			if errs[k] != nil {
				return errs[k]
			}
			more, err := visit(m)
			if err != nil || !more {
				return err
			}
		}
	}
	return nil
}

// manifest returns the i'th run.
func (f folder) manifest(ctx context.Context, v listing, i int) (*Manifest, error) {
	if i == len(v.seats)-1 {
		return v.latest, nil
	}
	m, err := f.readManifest(ctx, v.seats[i])
	if err == nil && (m.Number != v.number(i) || m.location.Ordinal != v.older.runs+i+1) {
		return nil, f.damaged(v.seats[i].manifest(), "does not fit between the manifests beside it")
	}
	return m, err
}

func (f folder) readManifest(ctx context.Context, at seat) (*Manifest, error) {
	name := at.manifest()
	data, err := f.readFile(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, f.damaged(name, "is missing")
	}
	if err != nil {
		return nil, fmt.Errorf("reading state: %w", err)
	}
	m, err := decodeManifest(f.prefix+name, data)
	if err == nil && m.location.seat != at {
		return nil, f.damaged(name, "holds the manifest of run %d, which belongs elsewhere", m.Number)
	}
	return m, err
}

func (f folder) readFile(ctx context.Context, name string) ([]byte, error) {
	file, err := f.store.Get(ctx, f.prefix+name)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	return data, errors.Join(err, file.Close())
}

func (f folder) put(ctx context.Context, name string, data []byte) error {
	return f.store.Put(ctx, f.prefix+name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

func (f folder) delete(ctx context.Context, name string) error {
	return f.store.Delete(ctx, f.prefix+name)
}

func (f folder) damaged(name, how string, args ...any) error {
	return damaged(f.prefix+name, how, args...)
}

// mark stores an empty file, whose name says all.
func (f folder) mark(ctx context.Context, name string) error {
	if err := f.put(ctx, name, nil); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// markIfRoom is for a head, which no commit rests on.
func (f folder) markIfRoom(ctx context.Context, name string) error {
	if err := f.mark(ctx, name); !store.IsFull(err) {
		return err
	}
	return nil
}
