// Package wait lets work that is held up say what for, to whoever watches its
// context. It knows neither the work nor the watcher.
package wait

import "context"

// Watcher is told that a wait begins, and over that it has ended. Any goroutine may call either.
type Watcher func(what string) (over func())

type key struct{}

// Watch returns a context whose waits are told to w.
func Watch(ctx context.Context, w Watcher) context.Context { return context.WithValue(ctx, key{}, w) }

// For begins a wait. what completes "waiting for", as in "a lock held by process 4711".
func For(ctx context.Context, what string) (over func()) {
	if w, ok := ctx.Value(key{}).(Watcher); ok {
		return w(what)
	}
	return func() {}
}
