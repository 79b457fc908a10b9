package stream

import (
	"bytes"
	"context"
	"testing"

	"github.com/fulldelta/fulldelta/internal/dev/seed"
	"github.com/fulldelta/fulldelta/schemas"
)

func TestAPipeKeepsOrderAndBytesAmongLargeChanges(t *testing.T) {
	random := seed.Rand(t, 1, 2)
	sizes := make([]int, 300)
	for i := range sizes {
		sizes[i] = 1 + random.IntN([]int{10, batchSize, 4 * batchSize}[random.IntN(3)])
	}
	value := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, sizes[i]) }
	out, in := NewPipe()
	go func() {
		defer out.Close()
		for i := range sizes {
			out.Send(t.Context(), &schemas.Change{After: value(i)})
		}
	}()
	for i := range sizes {
		if c, err := in.Receive(t.Context()); c == nil || !bytes.Equal(c.After, value(i)) {
			t.Fatalf("change %d is missing or wrong: %v", i, err)
		}
	}
	if c, err := in.Receive(t.Context()); c != nil || err != nil {
		t.Errorf("after the last change came another, or %v", err)
	}
}

func TestLargeChangesShareOneBuffer(t *testing.T) {
	out, in := NewPipe()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		large := &schemas.Change{After: make([]byte, 3*batchSize)}
		for out.Send(ctx, large) {
		}
	}()
	buffers := map[*byte]bool{}
	for range 2 * pipeBatches {
		c, err := in.Receive(ctx)
		if err != nil {
			t.Fatal(err)
		}
		buffers[&c.After[0]] = true
	}
	if len(buffers) != 1 {
		t.Errorf("they came in %d buffers", len(buffers))
	}
}
