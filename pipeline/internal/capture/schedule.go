package capture

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source/file"
	"github.com/fulldelta/fulldelta/pipeline/internal/archive"
	"github.com/fulldelta/fulldelta/state"
)

// ErrNotReady marks the error of a source that cannot be looked at, because its "ready" file is not there.
var ErrNotReady = errors.New("the source is not ready")

// Schedule knows which runs a table's source calls for.
type Schedule struct {
	Files   file.Pattern // the source's, if it has any
	Unset   error        // as in config.Source
	Archive *archive.Archive
	Log     *slog.Logger
}

// Jobs returns the runs to do: one, or one for each dated file that has not been seen. What is not ready has none.
func (s Schedule) Jobs(ctx context.Context, j Job) ([]Job, error) {
	j.files, j.dated = s.Files, file.IsSeries(s.Files.Path)
	last := s.Archive.Latest()
	switch {
	case !j.dated && j.Reverts > 0:
		return []Job{j}, nil
	case !j.dated:
		awaited, err := s.awaited(ctx)
		if awaited != "" {
			s.Log.Warn(waiting, "file", s.Files.Path, "ready", awaited)
			return nil, nil
		}
		return []Job{j}, err
	case !j.ChangeTime.IsZero():
		return nil, fault.Config("a dated file gives its run's change time; leave out --change-time")
	case j.Reverts > 0 && last != nil:
		j.dated = false                                // it reads none of them
		j.ChangeTime = last.Time.Add(time.Millisecond) // the present would make the next files too old
		return []Job{j}, nil
	}
	return s.datedJobs(ctx, j, last)
}

const waiting = `waiting for the file that "ready" names`

// awaited returns the path of an undated source's "ready" file, if that is not there.
func (s Schedule) awaited(ctx context.Context) (string, error) {
	if s.Files.Ready == "" || s.Unset != nil {
		return "", s.Unset
	}
	listing, err := s.Files.List(ctx)
	if err != nil {
		return "", err
	}
	return listing.Awaited, nil
}

func (s Schedule) datedJobs(ctx context.Context, j Job, last *state.Manifest) (jobs []Job, err error) {
	files, back := j.shared, j.lookback
	if files == nil {
		back, err = s.lookback(ctx, j)
		if err != nil {
			return nil, err
		}
		files, err = s.series(ctx, back.since, last == nil)
		if err != nil {
			return nil, err
		}
	}
	if j.Baseline && len(files) > 0 {
		newest := files[len(files)-1]
		j = j.reading(newest)
		if last != nil && !newest.Date.After(last.Time) && !putsBack(newest.Date, last) {
			j.ChangeTime = last.Time.Add(time.Millisecond)
		}
		return []Job{j}, nil
	}
	fresh, err := s.unseen(ctx, files, back)
	if err != nil {
		return nil, err
	}
	for _, f := range fresh {
		jobs = append(jobs, j.reading(f))
	}
	if len(fresh) > 0 {
		s.warnOfOvertaken(files, fresh[0], last)
		return jobs, nil
	}
	if len(files) > 0 {
		newest := files[len(files)-1]
		if j.Reread {
			return reread(j, newest, last)
		} else if changedSince(newest, last) {
			s.Log.Warn("a file has changed since it was read; --reread makes a new run of it", "file", newest.String())
		}
	}
	s.Log.Warn("there is no new file", "file", s.Files.Path)
	return nil, nil
}

// warnOfOvertaken tells of a correction to the last run's file that the next file makes unreadable.
func (s Schedule) warnOfOvertaken(files []file.Dated, next file.Dated, last *state.Manifest) {
	for _, f := range files {
		if last != nil && f.Date.Before(next.Date) && changedSince(f, last) {
			s.Log.Warn("passing over a file that has changed since it was read, as a later one is there", "file", f.String())
		}
	}
}

func (j Job) reading(f file.Dated) Job {
	j.files, j.version, j.ChangeTime = f.Pattern, f.Version, f.Date
	return j
}

// reread returns a job for a date that has had its run.
func reread(j Job, newest file.Dated, last *state.Manifest) ([]Job, error) {
	if !isCurrent(newest, last) {
		return nil, fault.Refused("%s is the newest that is there and ready, but is older than run %d of %s, so it would take consumers back; put that run's file back, or leave out --reread",
			newest, last.Number, last.Time.Format(time.DateOnly))
	}
	j = j.reading(newest)
	j.ChangeTime, j.again = last.Time.Add(time.Millisecond), true
	return []Job{j}, nil
}

// isCurrent reports whether no later date has been read. A run that reads none takes the next millisecond.
func isCurrent(f file.Dated, last *state.Manifest) bool {
	return f.SameDate(witnessOf(last).files) || last.Time.Sub(f.Date).Abs() < time.Second
}

// changedSince reports whether a file is that of the last run's date, but not as it was read.
func changedSince(f file.Dated, last *state.Manifest) bool {
	if read := witnessOf(last).files; f.SameDate(read) {
		return read != f.Version
	}
	return isCurrent(f, last) && arrivedSince(f, last)
}

// series returns the dates that are ready, and warns of the new ones that are not.
func (s Schedule) series(ctx context.Context, since file.Since, needOne bool) ([]file.Dated, error) {
	if s.Unset != nil {
		return nil, s.Unset
	}
	all, err := s.Files.SeriesSince(ctx, since, s.Log)
	if err != nil {
		return nil, err
	} else if len(all) == 0 && needOne && s.Files.Ready == "" {
		return nil, s.Files.NoMatch()
	}
	var ready []file.Dated
	last, message := s.Archive.Latest(), waiting
	for _, f := range slices.Backward(all) {
		if f.Awaited == "" {
			ready, message = append(ready, f), "passing over a file that is not ready, as a later one is"
		} else if last == nil || f.Date.After(last.Time) {
			s.Log.Warn(message, "file", f.String(), "ready", f.Awaited)
		}
	}
	slices.Reverse(ready)
	return ready, nil
}

// unseen returns the files that are later than the last run. It refuses an
// earlier one that no run has read, unless a baseline, a recovery, a repair of the time or a group's run has come since,
// or it may have been waiting for its "ready" file.
func (s Schedule) unseen(ctx context.Context, files []file.Dated, back lookback) (fresh []file.Dated, err error) {
	runs := back.runs
	if !back.explains(files) {
		runs, err = s.Archive.After(ctx, 0)
	}
	if err != nil {
		return nil, err
	} else if len(runs) == 0 {
		return files, nil
	}
	var settled time.Time
	seen := map[int64]int{} // the last run with each time
	for i, m := range runs {
		seen[m.Time.UnixMilli()] = i
		putBack := i > 0 && m.Time.Before(runs[i-1].Time)
		if m.Base == state.Baseline || m.Base == state.Recovered || putBack || m.Group != nil {
			settled = m.Time
		}
	}
	last := runs[len(runs)-1]
	for _, f := range files {
		i, read := seen[f.Date.UnixMilli()]
		switch {
		case read && f.Date.Before(last.Time) && !isCurrent(f, last) && arrivedSince(f, last):
			s.Log.Warn("passing over a file that has changed since it was read, as a later one has been read too", "file", f.String())
		case read && (!f.Date.After(last.Time) || !replaced(f, runs[i])):
		case f.Date.After(last.Time):
			fresh = append(fresh, f)
		case putsBack(f.Date, last) && (f.Date.After(settled) || archive.Ahead(settled)):
			return nil, fmt.Errorf("%s cannot be read: %w", f, errAhead(last))
		case f.Date.After(settled) && s.Files.Ready != "":
			if arrivedSince(f, last) {
				s.Log.Warn("passing over a file that became ready after a later one was read", "file", f.String())
			}
		case f.Date.After(settled):
			return nil, fault.Refused("%s has not been read, but is older than run %d of %s, so it would take consumers back; move it away",
				f, last.Number, last.Time.Format(time.DateOnly))
		case f.SameDate(witnessOf(last).files): // by a run with a later time, such as a baseline
		case arrivedSince(f, last) && last.Group != nil:
			s.Log.Warn("passing over a new file, as its group has had a later date", "file", f.String())
		case arrivedSince(f, last):
			s.Log.Warn("passing over a new file whose date is before a baseline, a recovery or a repair of the time; correct its name, or move it away", "file", f.String())
		}
	}
	return fresh, nil
}

// replaced reports whether a date that a run has read too early has come, and brought a file of its own.
func replaced(f file.Dated, early *state.Manifest) bool {
	return !archive.Ahead(f.Date) && arrivedSince(f, early)
}

func arrivedSince(f file.Dated, run *state.Manifest) bool { return f.Modified.After(run.Stored) }

// sample returns the files that the next run would read or, with no new ones, the newest.
func (s Schedule) sample(ctx context.Context) (file.Pattern, error) {
	if !file.IsSeries(s.Files.Path) {
		awaited, err := s.awaited(ctx)
		if awaited != "" {
			err = fault.Config("%w: %s is not there", ErrNotReady, awaited)
		}
		return s.Files, err
	}
	files, err := s.series(ctx, file.Since{}, true)
	if err != nil {
		return s.Files, err
	} else if len(files) == 0 {
		return s.Files, fault.Config("%w: no date of %s has its %s", ErrNotReady, s.Files, s.Files.Ready)
	}
	fresh, err := s.unseen(ctx, files, lookback{})
	if len(fresh) == 0 {
		return files[len(files)-1].Pattern, err
	}
	return fresh[0].Pattern, nil
}

// Done looks for a job's batch among the last runs. Dated files need no
// batch to be read once, and one batch may hold many of them.
func (s Schedule) Done(ctx context.Context, j Job, among int) (*state.Manifest, error) {
	if j.Batch == "" || j.dated && !j.again {
		return nil, nil
	}
	possible, err := mayHaveBatch(ctx, s.Archive, j.Batch, among)
	if err != nil || !possible {
		return nil, err
	}
	recent, err := s.Archive.Recent(ctx, among)
	for _, m := range recent {
		if m.Batch == j.Batch {
			return m, nil
		}
	}
	return nil, err
}
