package file

import (
	"strings"
	"time"

	"github.com/fulldelta/fulldelta/internal/store"
)

// Since narrows a series to its recent dates. The zero value leaves none out.
type Since struct {
	Date    time.Time // the first that is wanted
	Written time.Time // an earlier one is wanted too if a listing happens to show that it was written after this
}

func (s Since) has(date, modified time.Time) bool {
	return !date.Before(s.Date) || modified.After(s.Written)
}

// spellings are those of a date, in byte order within a year. Each has the text that all of that year's dates start with, or follow.
var spellings = []struct{ layout, start string }{{"2006-01-02", ""}, {"2006.01.02", "."}, {"20060102", "0"}, {"2006_01_02", "_"}}

// skip passes over the earlier dates in a bucket's folder. It is nil unless name, which is a pattern's, sorts by date.
func (s Since) skip(folder, name string) store.Skip {
	before, _, _ := strings.Cut(name, placeholderIn(name).name)
	if s.Date.IsZero() || !IsSeries(name) || strings.Contains(before, "*") {
		return nil
	}
	prefix := folder + before
	date := s.Date.UTC().AddDate(0, 0, -1) // a listing goes on after a name, and a file's may end with its date
	return func(last string) string {
		for _, spelling := range spellings {
			start := prefix
			if spelling.start != "" {
				start += date.Format("2006") + spelling.start
			}
			after := prefix + date.Format(spelling.layout)
			if start <= last && last < after {
				return after
			}
		}
		return ""
	}
}
