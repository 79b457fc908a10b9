package storetest

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing/iotest"

	"github.com/fulldelta/fulldelta/internal/store"
)

// ErrInjected is the error of an operation that Failing broke.
var ErrInjected = errors.New("injected store failure")

// Failing is a Store whose Nth operation fails.
type Failing struct {
	Store store.Store
	N     int64 // from 1; with 0 it only counts
	After bool  // the operation takes effect first; a Get breaks off after its first bytes
	Crash bool  // all later operations fail too, as if the process had died

	ops atomic.Int64
}

// Ops returns how many operations were tried.
func (f *Failing) Ops() int64 { return f.ops.Load() }

func (f *Failing) do(op func() error) error {
	n := f.ops.Add(1)
	if n == f.N && f.After {
		if err := op(); err != nil {
			return err
		}
	}
	if n == f.N || f.Crash && f.N > 0 && n > f.N {
		return ErrInjected
	}
	return op()
}

// Get implements store.Store.
func (f *Failing) Get(ctx context.Context, name string) (file io.ReadCloser, err error) {
	err = f.do(func() (err error) {
		file, err = f.Store.Get(ctx, name)
		return err
	})
	if err == nil || file == nil {
		return file, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(io.LimitReader(file, 100), iotest.ErrReader(err)), file}, nil
}

// Put implements store.Store.
func (f *Failing) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	return f.do(func() error { return f.Store.Put(ctx, name, write) })
}

// List implements store.Store.
func (f *Failing) List(ctx context.Context, prefix string) (names []string, err error) {
	err = f.do(func() (err error) {
		names, err = f.Store.List(ctx, prefix)
		return err
	})
	if err != nil {
		return nil, err
	}
	return names, nil
}

// Delete implements store.Store.
func (f *Failing) Delete(ctx context.Context, name string) error {
	return f.do(func() error { return f.Store.Delete(ctx, name) })
}
