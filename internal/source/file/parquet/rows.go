package parquet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync/atomic"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/nearest"
	"github.com/fulldelta/fulldelta/internal/source/file"
	"github.com/fulldelta/fulldelta/schemas"
)

// reading is what a file's streams share. Each takes the next row group when it has finished one.
type reading struct {
	*contents
	view  context.Context // ends with Open's context, or on Close
	file  *file.File
	taken atomic.Int64
}

// explain returns the outcome of a read that ended with err, which may be nil.
func (r *reading) explain(err error) error {
	if ended := r.view.Err(); ended != nil {
		return ended
	}
	return r.file.Explain(err)
}

// column holds one of the file's columns for the current row.
type column struct {
	value
	*node
	leaf   *leaf   // for a scalar
	nested *nested // for the other shapes
	skip   []string
	buffer []byte
}

func (c *column) read() error {
	if c.nested != nil {
		return c.nested.read(c.node, &c.value)
	}
	if err := c.leaf.ready(); err != nil {
		return err
	}
	return c.leaf.take(&c.value)
}

// text is empty for NULL, and valid until the next call or row.
func (c *column) text() []byte {
	switch {
	case c.Null:
		return nil
	case c.scalar.Kind == schemas.String:
		return c.Bytes
	}
	c.buffer = c.appendText(c.buffer[:0], c.scalar.Type)
	return c.buffer
}

// rows moves some of a file's columns from row to row.
type rows struct {
	*reading
	shared  *workspace
	byIndex map[int]*column
	chosen  []*column
	skips   []*column
	readers []*leaf

	row, end int64 // the current row's number, from 1, and that of its group's last
}

func newRows(r *reading) *rows {
	return &rows{reading: r, shared: &workspace{file: r.file}, byIndex: map[int]*column{}}
}

// column has one of the file's columns read.
func (r *rows) column(index int) *column {
	if c := r.byIndex[index]; c != nil {
		return c
	}
	n := r.columns[index]
	var leaves []*leaf
	for _, l := range r.leaves[n.first:n.end] {
		leaves = append(leaves, &leaf{node: l, shared: r.shared})
	}
	c := &column{node: n, value: value{Value: new(schemas.Value)}}
	if n.shape == scalarShape {
		c.leaf = leaves[0]
	} else {
		c.nested = &nested{leaves: leaves, first: n.first, item: value{Value: new(schemas.Value)}}
	}
	r.byIndex[index], r.chosen, r.readers = c, append(r.chosen, c), append(r.readers, leaves...)
	r.shared.share = leafBytes / len(r.readers)
	r.shared.readAhead = min(max(windowBytes/len(r.readers), 4<<10), 1<<20)
	return c
}

// readable is column, but refuses a type that cannot be carried.
func (r *rows) readable(index int) (*column, error) {
	if n := r.columns[index]; n.unreadable != "" {
		return nil, fault.Config(`column %q has the Parquet type %s, which cannot be read; list it under "exclude", or export it as text`, n.name, n.unreadable)
	}
	return r.column(index), nil
}

// skip has next pass over the rows that are not data.
func (r *rows) skip(texts file.SkipRows) error {
	var names []string
	for _, n := range r.columns {
		names = append(names, n.name)
	}
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		index := slices.Index(names, name)
		if index < 0 {
			return fault.Config(`"skip_rows" names %q, which is not a column%s`, name, nearest.Hint(name, names))
		}
		c, err := r.readable(index)
		if err != nil {
			return err
		}
		c.skip, r.skips = texts[name], append(r.skips, c)
	}
	return nil
}

func (r *rows) skipped() bool {
	for _, c := range r.skips {
		whole := c.text()
		bare := file.Trim(whole)
		for _, text := range c.skip {
			if text == string(bare) || text == string(whole) {
				return true
			}
		}
	}
	return false
}

// next reads a row into the columns, or reports that there is none.
func (r *rows) next(ctx context.Context) (ok bool, err error) {
	defer refusePanic(&err)
	for {
		if r.row%256 == 0 || r.row == r.end {
			if err := cmp.Or(ctx.Err(), r.view.Err()); err != nil {
				return false, err
			}
		}
		if r.row == r.end {
			if ok, err := r.nextGroup(); !ok {
				return false, err
			}
		}
		r.row++
		for _, c := range r.chosen {
			if err := c.read(); err != nil {
				return false, r.cellError(c, err)
			}
		}
		if !r.skipped() {
			return true, nil
		}
	}
}

func (r *rows) cellError(c *column, err error) error {
	return fmt.Errorf("row %d, column %q: %w", r.row, c.name, err)
}

func (r *rows) nextGroup() (bool, error) {
	for _, l := range r.readers {
		if l.more() {
			return false, damaged("column %q has more values than rows", l.name)
		}
	}
	index := r.taken.Add(1) - 1
	if index >= int64(len(r.groups)) {
		return false, nil
	}
	g := r.groups[index]
	r.row, r.end = g.before, g.before+g.rows
	from, to, wanted := int64(math.MaxInt64), int64(0), int64(0)
	for _, l := range r.readers {
		c := g.chunks[l.first]
		l.start(c)
		from, to, wanted = min(from, c.start()), max(to, c.start()+c.Stored), wanted+c.Stored
	}
	if size := to - from; size > 0 && size <= min(windowBytes, wanted+wanted/4+4<<10) {
		if err := r.shared.window.load(r.file, from, int(size), nil); err != nil {
			return false, err
		}
	}
	return true, nil
}

// footprint estimates the most memory that a stream of these columns needs.
func (r *rows) footprint() int64 {
	const pageRows = 122_880 // DuckDB's row group, which it writes as one page; others write less
	most := float64(len(r.readers)+1) * (256 << 10)
	for _, g := range r.groups {
		var stored, inflated float64
		for _, l := range r.readers {
			stored += float64(g.chunks[l.first].Stored)
			inflated += float64(g.chunks[l.first].Inflated)
		}
		most = max(most, min(stored, windowBytes)+inflated*min(1, pageRows/float64(g.rows)))
	}
	return int64(min(most, maxHeldBytes))
}
