package file

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// The placeholders of a series.
const (
	Date      = "{date}"
	Timestamp = "{timestamp}"
)

type placeholder struct {
	name    string
	shape   string // a regular expression
	example string
}

const (
	dateShape = `(?:\d{8}|\d{4}-\d\d-\d\d|\d{4}_\d\d_\d\d|\d{4}\.\d\d\.\d\d)`
	timeShape = `(?:\d{4}(?:\d\d)?|\d\d(?:-\d\d){1,2}|\d\d(?:_\d\d){1,2}|\d\d(?:\.\d\d){1,2}|\d\d(?::\d\d){1,2})`
)

var placeholders = []placeholder{
	{Date, dateShape, "date such as 2026-03-01 or 20260301"},
	{Timestamp, dateShape + `[-T_. ]?` + timeShape + `Z?`, "timestamp such as 2026-03-01T08-15-00 or 20260301_081500"},
}

// placeholderIn returns the zero placeholder if there is none.
func placeholderIn(pattern string) placeholder {
	for _, h := range placeholders {
		if strings.Contains(pattern, h.name) {
			return h
		}
	}
	return placeholder{}
}

// IsSeries reports whether a path stands for a series of dated files.
func IsSeries(pattern string) bool { return placeholderIn(pattern).name != "" }

// finder returns an expression whose first group is the stamp in a name. A * beside it takes none of its digits.
func (h placeholder) finder(name string) *regexp.Regexp {
	quoted := regexp.QuoteMeta(h.name)
	text := regexp.QuoteMeta(strings.ToValidUTF8(name, "\uFFFD"))
	text = strings.ReplaceAll(text, `\*`+quoted, `(?:.*\D)?`+quoted)
	text = strings.ReplaceAll(text, quoted+`\*`, quoted+`(?:\D.*)?`)
	return regexp.MustCompile(`(?s)^` + strings.NewReplacer(`\*`, `.*`, quoted, "("+h.shape+")").Replace(text) + `$`)
}

var notDigits = regexp.MustCompile(`\D`)

// parseStamp reads text of a placeholder's shape, in UTC.
func parseStamp(text string) (time.Time, bool) {
	digits := notDigits.ReplaceAllString(text, "")
	at, err := time.Parse("20060102150405"[:len(digits)], digits)
	return at, err == nil && at.Year() > 1
}

// Dated is one of a series of full loads, each named after its date.
type Dated struct {
	Pattern  // which stands for its files alone
	Date     time.Time
	Modified time.Time // the newest of its files, the "ready" one among them
	Awaited  string    // as in Listing
	Version  string    // short; it differs for another date, and once a file has changed, come or gone
}

// SameDate reports whether a Version is one of this date's.
func (d Dated) SameDate(version string) bool {
	return strings.HasPrefix(version, fmt.Sprint(d.Date.Unix(), "."))
}

// listsAtOnce is how many dates are looked into at a time.
const listsAtOnce = 8

// Series lists, in order, the dates that have a file. With "ready", that one is enough.
func (p Pattern) Series(ctx context.Context, log *slog.Logger) ([]Dated, error) {
	return p.SeriesSince(ctx, Since{}, log)
}

// SeriesSince is Series, but does not look into the dates that since leaves out.
func (p Pattern) SeriesSince(ctx context.Context, since Since, log *slog.Logger) ([]Dated, error) {
	all, err := p.dates(ctx, since, log)
	if err != nil {
		return nil, err
	}
	group, listing := errgroup.WithContext(ctx)
	group.SetLimit(listsAtOnce)
	for i := range all {
		if all[i].Version != "" {
			continue
		}
		group.Go(func() error {
			l, err := all[i].List(listing)
			if err == nil {
				all[i].describe(l)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(d Dated) bool { return d.Version == "" })
	slices.SortStableFunc(all, func(a, b Dated) int { return a.Date.Compare(b.Date) })
	for i := 1; i < len(all); i++ {
		if all[i].Date.Equal(all[i-1].Date) {
			return nil, fault.Refused("%s and %s have the same date; remove one", all[i-1], all[i])
		}
	}
	return all, nil
}

// describe leaves Version empty if there is no file.
func (d *Dated) describe(l *Listing) {
	if len(l.files()) == 0 {
		return
	}
	sum := sha256.New()
	for _, r := range l.Parts {
		fmt.Fprintf(sum, "%q %s\n", r.Path[len(l.Folder):], r.version())
	}
	d.Modified, d.Awaited, d.Version = l.modified(), l.Awaited, fmt.Sprintf("%d.%x", d.Date.Unix(), sum.Sum(nil)[:8])
}

// dates returns those in the first of the pattern's names that has the placeholder.
// Where that name is all there is to know of a date, it is described.
func (p Pattern) dates(ctx context.Context, since Since, log *slog.Logger) (all []Dated, err error) {
	s, err := p.start(ctx)
	if err != nil {
		return nil, err
	}
	if b, ok := s.volume.(bucket); ok {
		b.skip = since.skip(strings.TrimPrefix(s.folder, b.root), s.names[0])
		s.volume = b
	} else if s.folder != "" {
		if _, err := os.Stat(s.folder); err != nil { // as when a share is not mounted
			return nil, fault.Config(`%w; check "file"`, err)
		}
	}
	h, at := placeholderIn(p.Path), slices.IndexFunc(s.names, IsSeries)
	finder, seen := h.finder(s.names[at]), map[string]bool{}
	isLast := at == len(s.names)-1
	oneFile := len(s.names) == 1 && p.Ready == "" && !strings.Contains(s.names[0], "*")
	marker := newMatcher(p.Ready)
	err = s.match(ctx, s.folder, p.matchers(s.names[:at+1]), func(e entry) error {
		_, name := split(e.Path)
		if !e.isFolder && (!isLast || p.Ready != "" && marker.whole.MatchString(name) && !finder.MatchString(name)) {
			return nil
		}
		d, ok := p.dateIn(name, finder)
		if !ok {
			log.Warn("passing over a file whose name has no "+h.example, "file", name)
		} else if !seen[d.stamp] && since.has(d.Date, e.modified) {
			if oneFile && !e.isFolder && d.fill(s.names[0]) == name {
				d.describe(&Listing{Folder: s.folder, Parts: []Ref{e.Ref}})
			}
			seen[d.stamp], all = true, append(all, d)
		}
		return nil
	})
	return all, err
}

func (p Pattern) dateIn(name string, finder *regexp.Regexp) (Dated, bool) {
	found := finder.FindStringSubmatch(name)
	if found == nil {
		return Dated{}, false
	}
	p.stamp = found[1]
	date, ok := parseStamp(p.stamp)
	return Dated{Pattern: p, Date: date}, ok
}

// Newest returns the pattern of a series' last date, and any other as it is.
func (p Pattern) Newest(ctx context.Context) (Pattern, error) {
	if !IsSeries(p.Path) || p.stamp != "" {
		return p, nil
	}
	all, err := p.Series(ctx, slog.New(slog.DiscardHandler))
	if err != nil {
		return p, err
	} else if len(all) == 0 {
		return p, p.NoMatch()
	}
	return all[len(all)-1].Pattern, nil
}
