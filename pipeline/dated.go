package pipeline

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/state"
)

const datePlaceholder = "{date}"

var fileDateLayouts = []string{time.DateOnly, "20060102", "2006_01_02", "2006.01.02"}

// dated reports whether the source is a series of files, each named after its date.
func (t *table) dated() bool { return strings.Contains(t.Source.File, datePlaceholder) }

type datedFile struct {
	path string
	date time.Time
}

// jobs returns the runs to do: one, or one for each dated file that has not been seen.
func (t *table) jobs(ctx context.Context, j job) ([]job, error) {
	if j.file = t.Source.File; !t.dated() {
		return []job{j}, nil
	} else if !j.ChangeTime.IsZero() {
		return nil, fault.Config("a dated file gives its run's change time; leave out --change-time")
	} else if last := t.history.Latest(); j.reverts > 0 && last != nil {
		j.ChangeTime = last.Time.Add(time.Millisecond) // the present would make the next files too old
		return []job{j}, nil
	}
	files, err := t.datedFiles()
	if err != nil {
		return nil, err
	}
	if j.Baseline && len(files) > 0 {
		newest := files[len(files)-1]
		if last := t.history.Latest(); last != nil && !newest.date.After(last.Time) {
			newest.date = last.Time.Add(time.Millisecond)
		}
		files = []datedFile{newest}
	} else if files, err = t.unseen(ctx, files); err != nil {
		return nil, err
	}
	var jobs []job
	for _, f := range files {
		j.file, j.ChangeTime = f.path, f.date
		jobs = append(jobs, j)
	}
	if len(jobs) == 0 {
		t.log.Warn("there is no new file", "file", t.Source.File)
	}
	return jobs, nil
}

// datedFiles lists the files in date order. There may be none only after a first run.
func (t *table) datedFiles() (files []datedFile, err error) {
	dir, pattern := filepath.Split(t.Source.File)
	prefix, suffix, found := strings.Cut(pattern, datePlaceholder)
	if !found || strings.Contains(dir+suffix, datePlaceholder) {
		return nil, fault.Config(`"file" takes %s once, in the file's own name`, datePlaceholder)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fault.Config(`%w; check "file"`, err)
	}
	for _, e := range entries {
		rest, starts := strings.CutPrefix(e.Name(), prefix)
		text, ends := strings.CutSuffix(rest, suffix)
		if !starts || !ends {
			continue
		}
		if date, ok := parseFileDate(text); ok {
			files = append(files, datedFile{filepath.Join(dir, e.Name()), date})
		} else {
			t.log.Warn("passing over a file whose name has no date such as 2026-03-01 or 20260301", "file", e.Name())
		}
	}
	slices.SortStableFunc(files, func(a, b datedFile) int { return a.date.Compare(b.date) })
	for i := 1; i < len(files); i++ {
		if files[i].date.Equal(files[i-1].date) {
			return nil, fault.Refused("%s and %s have the same date; remove one", files[i-1].path, files[i].path)
		}
	}
	if len(files) == 0 && t.history.Latest() == nil {
		return nil, t.noDatedFile()
	}
	return files, nil
}

func (t *table) noDatedFile() error {
	return fault.Config(`no file matches %s, with a date such as 2026-03-01 or 20260301; check "file"`, t.Source.File)
}

func parseFileDate(text string) (time.Time, bool) {
	for _, layout := range fileDateLayouts {
		if date, err := time.Parse(layout, text); err == nil && date.Year() > 1 {
			return date, true
		}
	}
	return time.Time{}, false
}

// unseen returns the files that are later than the last run. It refuses an
// earlier one that no run has read, unless a baseline or a recovery has come since.
func (t *table) unseen(ctx context.Context, files []datedFile) ([]datedFile, error) {
	runs, err := t.history.After(ctx, 0)
	if err != nil || len(runs) == 0 {
		return files, err
	}
	var settled time.Time
	seen := map[int64]bool{}
	for _, m := range runs {
		if seen[m.Time.UnixMilli()] = true; m.Base == state.Baseline || m.Base == state.Recovered {
			settled = m.Time
		}
	}
	last := runs[len(runs)-1]
	for i, f := range files {
		if f.date.After(last.Time) {
			return files[i:], nil
		} else if !seen[f.date.UnixMilli()] && f.date.After(settled) {
			return nil, fault.Refused("%s has not been read, but is older than run %d of %s, so it would take consumers back; move it away",
				f.path, last.Number, last.Time.Format(time.DateOnly))
		}
	}
	return nil, nil
}

// sampleFile returns the dated file that the next run would read or, with no new one, the newest.
func (t *table) sampleFile(ctx context.Context) (string, error) {
	files, err := t.datedFiles()
	if err != nil {
		return "", err
	} else if len(files) == 0 {
		return "", t.noDatedFile()
	}
	fresh, err := t.unseen(ctx, files)
	return append(slices.Clip(fresh), files[len(files)-1])[0].path, err
}
