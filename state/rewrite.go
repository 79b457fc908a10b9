package state

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/fulldelta/fulldelta/schemas"
)

// maxRewriters bounds a table's buffers: each has three blocks open.
const maxRewriters = 4

var errMismatch = errors.New("a change does not match the row it was compared with")

// edits follows the log to learn which parts of the base it touches. A key
// belongs to the first part that does not end before it, or else to the last.
type edits struct {
	base    []part
	touched []bool
	sizes   []int64 // raw, with the changes applied
	at      int
}

func newEdits(base []part) edits {
	e := edits{base: base, touched: make([]bool, len(base)), sizes: make([]int64, len(base))}
	for i, p := range base {
		e.sizes[i] = p.Raw
	}
	return e
}

func (e *edits) note(c *schemas.Change) {
	for e.at < len(e.base)-1 && bytes.Compare(c.Key, e.base[e.at].Last) > 0 {
		e.at++
	}
	e.touched[e.at] = true
	if len(c.Before) > 0 {
		e.sizes[e.at] -= int64(len(c.Key) + len(c.Before))
	}
	if len(c.After) > 0 {
		e.sizes[e.at] += int64(len(c.Key) + len(c.After))
	}
}

// touchedSize returns the raw size of the parts that a rewrite would read.
func (e *edits) touchedSize() (size int64) {
	for i, p := range e.base {
		if e.touched[i] {
			size += p.Raw
		}
	}
	return size
}

// stretch is the parts base[from:to], which are rewritten as one.
type stretch struct {
	from, to int
	size     int64
}

// stretches covers the touched parts. One that has become small takes in the
// parts after it, so that deletes do not leave ever more small files.
func (e *edits) stretches(partSize int64) (list []stretch) {
	for i := 0; i < len(e.base); i++ {
		if !e.touched[i] {
			continue
		}
		s := stretch{i, i + 1, e.sizes[i]}
		for s.size > 0 && s.size < partSize/2 && s.to < len(e.base) {
			s.size += e.sizes[s.to]
			s.to++
		}
		list, i = append(list, s), s.to-1
	}
	return list
}

// rewrite returns the base's parts with all changes to them applied, reusing the untouched ones.
// Each goroutine takes consecutive stretches, so that it reads the log once.
func (d *Draft) rewrite(ctx context.Context, log []part) ([]part, error) {
	result := make([][]part, len(d.base.Snapshot))
	for i := range d.base.Snapshot {
		result[i] = d.base.Snapshot[i : i+1]
	}
	stretches := d.edits.stretches(d.history.partSize)
	workers := min(runtime.GOMAXPROCS(0), maxRewriters)
	if slices.ContainsFunc(slices.Concat(d.base.Snapshot, log), func(p part) bool { return p.hasLargeRecords() }) {
		workers = 1
	}
	group, ctx := errgroup.WithContext(ctx)
	for share := range slices.Chunk(stretches, (len(stretches)+workers-1)/workers) {
		group.Go(func() error { return d.rewriteShare(ctx, share, log, result) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(result...), nil
}

func (d *Draft) rewriteShare(ctx context.Context, share []stretch, log []part, result [][]part) error {
	changes := d.files.cursor(log, d.overtaken)
	defer changes.close()
	if from := share[0].from; from > 0 {
		if err := changes.skipThrough(ctx, d.base.Snapshot[from-1].Last); err != nil {
			return err
		}
	}
	for _, s := range share {
		rows := d.files.cursor(d.base.Snapshot[s.from:s.to], d.overtaken)
		m := merge{rows: rows, changes: changes, last: d.base.Snapshot[s.to-1].Last, final: s.to == len(d.base.Snapshot)}
		// Equal shares, so that a part that grew a little sheds no sliver.
		count := max(1, (s.size+d.history.partSize/2)/d.history.partSize)
		parts, err := d.writeParts(ctx, m.next, s.size/count+1)
		rows.close()
		if err != nil {
			return err
		}
		clear(result[s.from:s.to])
		result[s.from] = parts
	}
	return nil
}

// merge applies to the rows of one stretch the changes that belong to it.
type merge struct {
	rows, changes *cursor
	last          []byte // the rows' last key
	final         bool   // the changes past it belong here too
	gaps          bool   // some of the parts are left out, so a change may find no row
	changed       schemas.Change
}

func (m *merge) next(ctx context.Context) (*schemas.Change, error) {
	rows, changes := m.rows, m.changes
	for {
		if err := rows.peek(ctx); err != nil {
			return nil, err
		}
		if err := changes.peek(ctx); err != nil {
			return nil, err
		}
		order := 1 // of the row's key against the change's
		switch {
		case rows.head != nil && changes.head != nil:
			order = bytes.Compare(rows.head.Key, changes.head.Key)
		case rows.head != nil:
			order = -1
		case changes.head == nil || !m.final && bytes.Compare(changes.head.Key, m.last) > 0:
			return nil, nil
		}
		if order < 0 {
			rows.peeked = false
			return rows.head, nil
		}
		var old []byte
		if order == 0 {
			old, rows.peeked = rows.head.After, false
		}
		c := changes.head
		if !bytes.Equal(old, c.Before) && (order == 0 || !m.gaps) {
			return nil, errMismatch
		}
		changes.peeked = false
		if len(c.After) > 0 {
			m.changed = schemas.Change{Key: c.Key, After: c.After}
			return &m.changed, nil
		}
	}
}
