package publish

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/stream"
	"github.com/fulldelta/fulldelta/publish/internal/ledger"
	"github.com/fulldelta/fulldelta/schemas"
)

type rowStream = schemas.Stream[schemas.Row]

// Fold returns the rows that a consumer holds after reading the spans, which
// start with the first: in key order, and in the schema of the newest run.
// Replayed records count, since compaction may have left no others. last
// sorts rows, and keeps the last one of each key unless its value is empty.
func (t *Topic) Fold(ctx context.Context, spans []Span, skipForeign bool, last func(context.Context, rowStream) (rowStream, error)) (rowStream, error) {
	versions := versionsOf(spans)
	spans = slices.Clone(spans)
	if len(spans) > 0 {
		// A consumer also reads whatever something else has written since the last END.
		newest := &spans[len(spans)-1]
		newest.Ends = slices.Clone(newest.Ends)
		for p := range newest.Ends {
			newest.Ends[p] = max(newest.Ends[p], newest.until[p])
		}
	}
	// Rows are converted only once they have won, so each carries its version through the sort.
	var tagged []byte
	rows := stream.Map(t.records(spans, skipForeign), func(r *Record) (schemas.Row, error) {
		_, c, err := r.change()
		if err != nil || len(c.After) == 0 {
			return schemas.Row{Key: c.Key}, err
		}
		i, exact := slices.BinarySearchFunc(versions, r.Run, func(e ledger.Encoding, run int64) int { return cmp.Compare(e.From, run) })
		if !exact {
			i = max(i-1, 0)
		}
		tagged = append(binary.AppendUvarint(tagged[:0], uint64(i)), c.After...)
		return schemas.Row{Key: c.Key, Value: tagged}, nil
	})
	sorted, err := last(ctx, rows)
	if err != nil {
		return nil, err
	}
	// One step at a time, as the snapshot was: a column that was dropped and added again is NULL.
	var steps []func([]byte) (schemas.Row, error)
	for i := 1; i < len(versions); i++ {
		steps = append(steps, versions[i-1].Table.Converter(versions[i].Table))
	}
	return stream.Map(sorted, func(r schemas.Row) (_ schemas.Row, err error) {
		version, n := binary.Uvarint(r.Value)
		r.Value = r.Value[n:]
		for _, step := range steps[version:] {
			r, err = step(r.Value)
			if err != nil {
				break
			}
		}
		return r, err
	}), nil
}

// versionsOf lists the table's schemas in the spans, each with its first run.
func versionsOf(spans []Span) (versions []ledger.Encoding) {
	for _, s := range spans {
		versions = append(versions, s.begin.Encodings...)
	}
	slices.SortStableFunc(versions, func(a, b ledger.Encoding) int { return cmp.Compare(a.From, b.From) })
	return slices.CompactFunc(versions, func(a, b ledger.Encoding) bool { return a.Table.Equal(b.Table) })
}

// change takes the record apart. A tombstone has a Key and nothing else.
func (r *Record) change() (op schemas.Op, c schemas.Change, err error) {
	if len(r.Value) > 0 && !r.opaque {
		op, c, err = r.Codec.ReadChange(r.Value)
	} else {
		c, err = r.keyOnly()
	}
	if err != nil {
		return op, c, fault.Damaged("the record at offset %d of partition %d: %w", r.Offset, r.Partition, err)
	}
	return op, c, nil
}

// keyOnly gives an opaque record a row of NULLs, so that a repair can replace or delete it.
func (r *Record) keyOnly() (schemas.Change, error) {
	cells, err := r.Codec.ReadKey(r.Key)
	if err != nil {
		return schemas.Change{}, err
	} else if !r.opaque {
		return schemas.Change{Key: r.keys.Key(cells)}, nil
	}
	for i := range cells {
		cells[i].Null = !r.Table.IsKey(i)
	}
	row, err := r.keys.Encode(cells)
	return schemas.Change{Key: row.Key, After: row.Value}, err
}
