package dbkit

import "context"

// Room bounds the connections that are open to one server.
type Room struct{ taken chan struct{} }

// NewRoom returns room for so many connections, and for one at least.
func NewRoom(conns int) Room { return Room{make(chan struct{}, max(conns, 1))} }

// Size returns the number of places.
func (r Room) Size() int { return cap(r.taken) }

// Take waits for a place.
func (r Room) Take(ctx context.Context) error {
	select {
	case r.taken <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TryTake takes a place if one is free now.
func (r Room) TryTake() bool {
	select {
	case r.taken <- struct{}{}:
		return true
	default:
		return false
	}
}

// Free gives a place back.
func (r Room) Free() { <-r.taken }

// Drain waits until every place has been given back.
func (r Room) Drain() {
	for range cap(r.taken) {
		r.taken <- struct{}{}
	}
	for range cap(r.taken) {
		<-r.taken
	}
}
