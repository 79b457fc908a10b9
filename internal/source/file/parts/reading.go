package parts

import (
	"cmp"
	"context"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/file"
	"github.com/fulldelta/fulldelta/internal/stream"
	"github.com/fulldelta/fulldelta/schemas"
)

type rowStream = schemas.Stream[schemas.Row]

// reading is what a scan's streams share.
type reading struct {
	*set
	view   context.Context // ends with Open's context, or on close
	cancel func()
	plan   source.Planner

	// These are settled by the first part.
	first   *columns
	layout  *source.Layout
	changes *changeCheck // nil if there is no sign of them

	taken   atomic.Int64 // of the parts
	unended atomic.Int64 // of the streams

	mu     sync.Mutex
	opened map[*source.Scan]bool // nil once closed
}

func newReading(ctx context.Context, all *set, plan source.Planner) *reading {
	view, cancel := context.WithCancel(ctx)
	return &reading{set: all, view: view, cancel: cancel, plan: plan, opened: map[*source.Scan]bool{}}
}

func (r *reading) start(probeAll bool) (*source.Scan, error) {
	first := r.parts[0]
	if len(r.parts) == 1 {
		scan, err := r.open(first, r.settings.Parallel)
		if err != nil {
			return nil, err
		}
		return r.whole(scan, r.streamsOf(scan, first)), nil
	}
	scan, err := r.open(first, 1)
	if err != nil {
		return nil, err
	}
	if probeAll {
		if err := r.probeOthers(); err != nil {
			return nil, err
		}
	}
	r.taken.Store(1)
	streams := []rowStream{&worker{reading: r, scan: scan, rows: r.rowsOf(scan, first)}}
	for len(streams) < min(r.settings.Parallel, len(r.parts)) {
		streams = append(streams, &worker{reading: r})
	}
	return r.whole(scan, streams), nil
}

func (r *reading) probeOthers() error {
	for _, part := range r.parts[1:] {
		scan, err := r.open(part, 1)
		if err != nil {
			return err
		}
		r.release(scan)
	}
	return nil
}

// whole returns the scan of all parts, given the first one's.
func (r *reading) whole(first *source.Scan, streams []rowStream) *source.Scan {
	scan := &source.Scan{Origin: first.Origin, Estimate: first.Estimate, Close: r.close}
	if !r.listing.Single {
		var size int64
		for _, part := range r.parts {
			size += part.Size
		}
		scan.Origin.Table = path.Base(r.listing.Folder)
		scan.Estimate = int64(float64(first.Estimate) * float64(size) / float64(max(r.parts[0].Size, 1)))
	}
	r.unended.Store(int64(len(streams)))
	for _, s := range streams {
		scan.Streams = append(scan.Streams, &verified{rowStream: s, reading: r})
	}
	return scan
}

// open must have returned for the first part before it is called for another.
func (r *reading) open(part file.Ref, parallel int) (*source.Scan, error) {
	from, err := r.source(part, parallel)
	if err != nil {
		return nil, err
	}
	scan, err := from.Open(r.view, func(found source.Found) (*source.Layout, error) { return r.layoutOf(part, found) })
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.opened == nil {
		scan.Close()
		return nil, r.view.Err()
	}
	r.opened[scan] = true
	return scan, nil
}

// source returns a part's. Its header is found by those of the key's columns that no folder gives or, with none, by the shape of the rows.
func (r *reading) source(part file.Ref, parallel int) (source.Source, error) {
	s, cells := r.settings, r.folderCells(part)
	s.Parallel = parallel
	s.Key = slices.DeleteFunc(slices.Clone(s.Key), func(name string) bool {
		return slices.ContainsFunc(cells, func(c folderCell) bool { return c.column == name })
	})
	if len(s.Key) == 0 {
		survey, err := r.format.Source(part, s).Survey(r.view)
		if err != nil {
			return nil, err
		}
		for _, c := range survey.Columns {
			s.Key = append(s.Key, c.Name)
		}
	}
	return r.format.Source(part, s), nil
}

func (r *reading) layoutOf(part file.Ref, found source.Found) (*source.Layout, error) {
	has, err := r.columnsOf(part, found.Columns)
	if err != nil {
		return nil, err
	}
	for _, c := range has.all[has.own:] {
		if r.settings.SkipRows[c.Name] != nil {
			return nil, fault.Config(`"skip_rows" names %q, which is a folder's column; narrow "file" instead`, c.Name)
		}
	}
	if r.first == nil {
		layout, err := r.plan(source.Found{Columns: has.all, ReplacesInvalid: found.ReplacesInvalid, Guessed: found.Guessed, FromFolders: len(has.folder)})
		if err != nil {
			return nil, err
		}
		r.first = has
		r.layout, r.changes = watchChanges(has, layout)
	}
	return has.layout(r.first, r.layout, r.settings.DecimalSeparator)
}

func (r *reading) streamsOf(scan *source.Scan, part file.Ref) []rowStream {
	if r.changes == nil {
		return scan.Streams
	}
	var streams []rowStream
	for _, s := range scan.Streams {
		streams = append(streams, r.changes.watch(s, part))
	}
	return streams
}

// rowsOf returns all of a part's rows on one stream.
func (r *reading) rowsOf(scan *source.Scan, part file.Ref) rowStream {
	streams := r.streamsOf(scan, part)
	if len(streams) == 1 {
		return streams[0]
	}
	var opens []stream.Opener[schemas.Row]
	for _, s := range streams {
		opens = append(opens, func(context.Context) (rowStream, error) { return s, nil })
	}
	return stream.Chain(opens...)
}

func (r *reading) release(scan *source.Scan) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.opened[scan] {
		delete(r.opened, scan)
		scan.Close()
	}
}

func (r *reading) close() {
	r.cancel()
	r.mu.Lock()
	defer r.mu.Unlock()
	for scan := range r.opened {
		scan.Close()
	}
	r.opened = nil
}

// worker reads one part after another, until none is left.
type worker struct {
	reading *reading
	scan    *source.Scan // nil between parts
	rows    rowStream
}

func (w *worker) Next(ctx context.Context) (row schemas.Row, ok bool, err error) {
	for r := w.reading; ; {
		if w.scan != nil {
			row, ok, err = w.rows.Next(ctx)
			if ok || err != nil {
				return row, ok, err
			}
		}
		if err := cmp.Or(w.Close(), ctx.Err(), r.view.Err()); err != nil {
			return row, false, err
		}
		next := int(r.taken.Add(1)) - 1
		if next >= len(r.parts) {
			return row, false, nil
		}
		scan, err := r.open(r.parts[next], 1)
		if err != nil {
			return row, false, err
		}
		w.scan, w.rows = scan, r.rowsOf(scan, r.parts[next])
	}
}

func (w *worker) Close() error {
	if w.scan == nil {
		return nil
	}
	err := w.rows.Close()
	w.reading.release(w.scan)
	w.scan = nil
	return err
}

// verified is one of a scan's streams. The last to end makes sure that the files are still those that were listed.
type verified struct {
	rowStream
	reading *reading
	ended   bool
	err     error
}

func (v *verified) Next(ctx context.Context) (schemas.Row, bool, error) {
	if v.ended {
		return schemas.Row{}, false, v.err
	}
	row, ok, err := v.rowStream.Next(ctx)
	if ok {
		return row, true, err
	}
	if err != nil {
		err = v.reading.explain(ctx, err)
	} else if v.reading.unended.Add(-1) == 0 {
		err = v.reading.listing.Verify(ctx)
	}
	v.ended, v.err = true, err
	return row, false, err
}
