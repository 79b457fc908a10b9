package file

import (
	"context"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// Pattern stands for the files of a full load or, with a placeholder, of a series of them.
type Pattern struct {
	Path    string  // a file, a folder or a pattern, on the disk or in a bucket
	Ready   string  // the file that must be there, from the full load's folder; empty for none
	Buckets Buckets // nil if Path is on the disk

	stamp string // in one of a series, what the placeholder stands for
}

// String returns the path, with its date if it has one.
func (p Pattern) String() string { return p.fill(p.Path) }

func (p Pattern) fill(text string) string {
	if p.stamp == "" {
		return text
	}
	return strings.ReplaceAll(text, placeholderIn(p.Path).name, p.stamp)
}

// Check refuses what can be seen to be wrong without a look at any file.
func (p Pattern) Check() error {
	for _, h := range placeholders {
		if strings.Contains(p.Path+p.Ready, h.name) && placeholderIn(p.Path).name != h.name {
			return fault.Config(`"file" takes either %s or %s, and "ready" only the one that "file" has`, Date, Timestamp)
		}
	}
	if strings.Contains(p.Ready, "*") || strings.Contains(p.Ready, "://") || strings.HasPrefix(p.Ready, "/") || filepath.IsAbs(p.Ready) {
		return fault.Config(`"ready" must name one file as seen from the folder of "file", such as _SUCCESS`)
	}
	return nil
}

// NoMatch returns the error for a pattern that stands for no file.
func (p Pattern) NoMatch() error {
	if IsSeries(p.Path) && p.stamp == "" {
		return fault.Config(`no file matches %s, with a %s; check "file"`, p, placeholderIn(p.Path).example)
	}
	return fault.Config(`there is no such file, and no file matches %s; check "file"`, p)
}

// search is a pattern on its way through a volume.
type search struct {
	volume
	folder string   // the deepest that the pattern names outright
	names  []string // what follows it; none if the pattern names the folder itself
}

// start takes each name that is there, even with a * in it, for what it says.
func (p Pattern) start(ctx context.Context) (search, error) {
	s, path := search{volume: disk{}}, filepath.ToSlash(p.Path)
	if rest, ok := strings.CutPrefix(path, bucketScheme); ok {
		name, key, _ := strings.Cut(rest, "/")
		objects, err := p.Buckets(bucketScheme + name)
		if err != nil {
			return s, err
		}
		s.folder, path = bucketScheme+name+"/", key
		s.volume = bucket{root: s.folder, objects: objects}
	}
	s.names = strings.Split(strings.TrimRight(path, "/"), "/")
	if path == "" {
		s.names = nil
	}
	for len(s.names) > 1 && (p.stamp != "" || !IsSeries(s.names[0])) {
		next := s.folder + p.fill(s.names[0])
		if strings.Contains(s.names[0], "*") {
			if found, err := s.find(ctx, next); found == nil {
				return s, err
			}
		}
		s.folder, s.names = next+"/", s.names[1:]
	}
	return s, nil
}

// match visits what the names lead to from a folder.
func (s search) match(ctx context.Context, folder string, names []matcher, visit func(entry) error) error {
	entries, err := s.list(ctx, folder, names[0].prefix)
	if err != nil {
		return err
	}
	for _, e := range entries {
		switch {
		case !names[0].matches(e.Path[len(folder):], e.isFolder):
		case len(names) == 1:
			err = visit(e)
		case e.isFolder:
			err = s.match(ctx, e.Path+"/", names[1:], visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// matcher is one name of a pattern. In it, a placeholder stands for any text.
type matcher struct {
	prefix string // of all that it matches
	whole  *regexp.Regexp
}

var wildcard = regexp.MustCompile(`\*|\{date\}|\{timestamp\}`)

func newMatcher(name string) matcher {
	texts := wildcard.Split(name, -1)
	prefix := texts[0]
	for i, text := range texts {
		texts[i] = regexp.QuoteMeta(strings.ToValidUTF8(text, "\uFFFD"))
	}
	return matcher{prefix, regexp.MustCompile(`(?s)^` + strings.Join(texts, ".*") + `$`)}
}

func (m matcher) matches(name string, isFolder bool) bool {
	return m.whole.MatchString(name) && (m.prefix != "" || !hidden(name, isFolder))
}

func (p Pattern) matchers(names []string) (all []matcher) {
	for _, name := range names {
		all = append(all, newMatcher(p.fill(name)))
	}
	return all
}

// Covers reports whether a source's "file" may stand for a file's path.
func Covers(pattern, path string) bool {
	wanted, names := strings.Split(strings.TrimRight(filepath.ToSlash(pattern), "/"), "/"), strings.Split(filepath.ToSlash(path), "/")
	if pattern == "" || len(names) < len(wanted) {
		return false
	}
	for i, name := range wanted {
		if !newMatcher(name).matches(names[i], i < len(names)-1) {
			return false
		}
	}
	below := names[len(wanted):]
	return len(below) == 0 || !hides(strings.Join(below, "/"))
}
