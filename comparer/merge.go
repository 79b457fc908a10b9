package comparer

import (
	"bytes"
	"context"
	"io/fs"

	"github.com/fulldelta/fulldelta/schemas"
)

// cursor reads sorted rows from memory or from a spill.
type cursor interface {
	next(into *schemas.Row) (bool, error)
	close()
}

// head is a cursor and the row it stands at.
type head struct {
	cursor
	row    schemas.Row
	window uint64 // of the row's key, which settles most comparisons
	rank   int    // among equal keys, the lower comes first
}

func (h *head) advance() (bool, error) {
	ok, err := h.next(&h.row)
	h.window = window(h.row.Key)
	return ok, err
}

func (h *head) before(other *head) bool {
	if h.window != other.window {
		return h.window < other.window
	}
	order := bytes.Compare(h.row.Key, other.row.Key)
	return order < 0 || order == 0 && h.rank < other.rank
}

// merge yields the rows of several cursors in order. While one cursor stays in
// front, a row costs two comparisons however many cursors there are.
type merge struct {
	cursors []cursor
	heap    []*head
	started bool
	err     error
	poller
}

func (m *merge) Next(ctx context.Context) (schemas.Row, bool, error) {
	switch {
	case m.err != nil:
	case m.started:
		m.err = m.advance()
	default:
		m.err = m.start()
	}
	if m.err != nil || len(m.heap) == 0 {
		return schemas.Row{}, false, m.err
	}
	row := &m.heap[0].row
	m.err = m.poll(ctx, row)
	if m.err != nil {
		return schemas.Row{}, false, m.err
	}
	return schemas.Row{Key: row.Key, Value: row.Value}, true, nil
}

func (m *merge) start() error {
	m.started = true
	for rank, c := range m.cursors {
		h := &head{cursor: c, rank: rank}
		ok, err := h.advance()
		if err != nil {
			return err
		}
		if ok {
			m.heap = append(m.heap, h)
		}
	}
	for i := len(m.heap)/2 - 1; i >= 0; i-- {
		m.sink(i)
	}
	return nil
}

func (m *merge) advance() error {
	if len(m.heap) == 0 {
		return nil
	}
	top := m.heap[0]
	ok, err := top.advance()
	if !ok {
		top.close()
		last := len(m.heap) - 1
		m.heap[0], m.heap = m.heap[last], m.heap[:last]
	}
	m.sink(0)
	return err
}

func (m *merge) sink(i int) {
	heap := m.heap
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && heap[child+1].before(heap[child]) {
			child++
		}
		if !heap[child].before(heap[i]) {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}

func (m *merge) Close() error {
	for _, c := range m.cursors {
		c.close()
	}
	*m = merge{err: fs.ErrClosed}
	return nil
}
