package capture

import (
	"context"
	"slices"

	"github.com/fulldelta/fulldelta/internal/source/file"
	"github.com/fulldelta/fulldelta/pipeline/internal/archive"
	"github.com/fulldelta/fulldelta/state"
)

// lookbackRuns is a stated limit, which docs/files.md repeats.
const lookbackRuns = 10

// lookback is the last runs of a dated feed, and the dates that they can answer for. The zero value has no
// runs and leaves out no date, so that all files are held against all runs.
type lookback struct {
	runs  []*state.Manifest
	since file.Since
}

// lookback keeps the cost of a night apart from the number of those before it.
func (s Schedule) lookback(ctx context.Context, j Job) (lookback, error) {
	last := s.Archive.Latest()
	if last == nil || j.Baseline || j.Reread || archive.Ahead(last.Time) { // these need the newest file, however old
		return lookback{}, nil
	}
	runs, err := s.Archive.Recent(ctx, lookbackRuns)
	if err != nil {
		return lookback{}, err
	}
	since := file.Since{Written: runs[0].Stored}
	if runs[0].Parent != "" {
		since.Date = slices.MinFunc(runs, func(a, b *state.Manifest) int { return a.Time.Compare(b.Time) }).Time
	}
	return lookback{runs, since}, nil
}

// explains reports whether no earlier run can have read one of the files.
func (l lookback) explains(files []file.Dated) bool {
	if len(l.runs) == 0 {
		return false
	} else if l.runs[0].Parent == "" {
		return true
	}
	return !slices.ContainsFunc(files, func(f file.Dated) bool {
		read := slices.ContainsFunc(l.runs, func(m *state.Manifest) bool { return m.Time.Equal(f.Date) })
		// One that was there before may have been read ahead of its date.
		isNew := arrivedSince(f, l.runs[0]) && !f.Date.Before(l.since.Date) && !archive.Ahead(f.Date)
		return !read && !isNew
	})
}

// sharedLookback returns each table's, all with the same first date: a group makes no run before any table's last.
func (g Group) sharedLookback(ctx context.Context, j Job) ([]lookback, error) {
	all := make([]lookback, len(g.Readers))
	err := g.Each(ctx, func(ctx context.Context, i int) (err error) {
		all[i], err = g.Readers[i].Schedule().lookback(ctx, j)
		return err
	})
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(all, func(l lookback) bool { return len(l.runs) == 0 }) {
		return make([]lookback, len(all)), nil
	}
	latest := slices.MaxFunc(all, func(a, b lookback) int { return a.since.Date.Compare(b.since.Date) }).since.Date
	for i := range all {
		all[i].since.Date = latest
	}
	return all, nil
}
