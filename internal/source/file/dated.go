package file

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
)

const datePlaceholder = "{date}"

var dateFormats = []string{time.DateOnly, "20060102", "2006_01_02", "2006.01.02"}

// Dated is one of a series of files, each named after its date.
type Dated struct {
	Path string
	Date time.Time
}

// IsSeries reports whether a path stands for a series of dated files.
func IsSeries(pattern string) bool { return strings.Contains(pattern, datePlaceholder) }

// Series lists a pattern's files in date order.
func Series(pattern string, log *slog.Logger) ([]Dated, error) {
	dir, name := filepath.Split(pattern)
	prefix, suffix, found := strings.Cut(name, datePlaceholder)
	if !found || strings.Contains(dir+suffix, datePlaceholder) {
		return nil, fault.Config(`"file" takes %s once, in the file's own name`, datePlaceholder)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fault.Config(`%w; check "file"`, err)
	}
	var files []Dated
	for _, e := range entries {
		rest, starts := strings.CutPrefix(e.Name(), prefix)
		text, ends := strings.CutSuffix(rest, suffix)
		if !starts || !ends {
			continue
		}
		if date, ok := parseDate(text); ok {
			files = append(files, Dated{filepath.Join(dir, e.Name()), date})
		} else {
			log.Warn("passing over a file whose name has no date such as 2026-03-01 or 20260301", "file", e.Name())
		}
	}
	slices.SortStableFunc(files, func(a, b Dated) int { return a.Date.Compare(b.Date) })
	for i := 1; i < len(files); i++ {
		if files[i].Date.Equal(files[i-1].Date) {
			return nil, fault.Refused("%s and %s have the same date; remove one", files[i-1].Path, files[i].Path)
		}
	}
	return files, nil
}

func parseDate(text string) (time.Time, bool) {
	for _, format := range dateFormats {
		if date, err := time.Parse(format, text); err == nil && date.Year() > 1 {
			return date, true
		}
	}
	return time.Time{}, false
}
