package state

import (
	"context"
	"io"
)

// upload is a store's Put that runs in the background while its content is written from outside.
type upload struct {
	content chan io.Writer // yields one, unless the Put fails first
	written chan error
	done    chan struct{}
	err     error // set before done is closed
}

func (f folder) startUpload(ctx context.Context, name string) *upload {
	u := &upload{content: make(chan io.Writer, 1), written: make(chan error, 1), done: make(chan struct{})}
	go func() {
		defer close(u.done)
		defer close(u.content)
		u.err = f.store.Put(ctx, f.prefix+name, func(w io.Writer) error {
			u.content <- w
			return <-u.written
		})
	}()
	return u
}

// writer returns where the content goes. Unless it fails, end must follow.
func (u *upload) writer() (io.Writer, error) {
	if w, ok := <-u.content; ok {
		return w, nil
	}
	return nil, u.wait()
}

// end has the content stored or, with an error, dropped.
func (u *upload) end(err error) { u.written <- err }

func (u *upload) wait() error {
	<-u.done
	return u.err
}
