package state

import (
	"context"
	"errors"

	"github.com/fulldelta/fulldelta/internal/stream"
	"github.com/fulldelta/fulldelta/schemas"
)

// readLog streams a change log.
func (h *History) readLog(ctx context.Context, parts []part, overtaken func(now view) bool) *stream.Ahead {
	r := h.cursor(parts, overtaken)
	return stream.ReadAhead(ctx, r.next, r.close)
}

// readSnapshot streams a snapshot's rows as inserts.
func (h *History) readSnapshot(ctx context.Context, s snapshot, overtaken func(now view) bool) *stream.Ahead {
	if len(s.Overlay) == 0 {
		return h.readLog(ctx, s.Snapshot, overtaken)
	}
	m := merge{rows: h.cursor(s.Snapshot, overtaken), changes: h.cursor(s.Overlay, overtaken), final: true}
	return stream.ReadAhead(ctx, func(ctx context.Context) (*schemas.Change, error) {
		c, err := m.next(ctx)
		if err != nil && errors.Is(err, errMismatch) {
			err = damaged(h.prefix+s.Overlay[0].Name, "does not fit its snapshot")
		}
		return c, err
	}, func() { m.rows.close(); m.changes.close() })
}
