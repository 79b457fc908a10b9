package config

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/fulldelta/fulldelta/internal/db"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/file"
	"github.com/fulldelta/fulldelta/internal/source/file/formats"
	"github.com/fulldelta/fulldelta/schemas"
)

var sourceKinds = []string{"table", "query", "file", "program"}

func (c *Connection) check(s *section) {
	c.URL = strings.TrimSpace(c.URL) // a secret read from a file ends in a newline
	if s.usable["url"] && !db.Knows(c.URL) {
		s.refuse("url", "a connection's URL must start with %s", either(db.Schemes()))
	}
}

func (b *S3) check(s *section) {
	b.Endpoint, b.AccessKey, b.SecretKey = strings.TrimSpace(b.Endpoint), strings.TrimSpace(b.AccessKey), strings.TrimSpace(b.SecretKey)
	s.together("access_key_id", "secret_access_key")
}

// together refuses either of two settings without the other.
func (s *section) together(a, b string) {
	s.onlyBeside(a, b)
	s.onlyBeside(b, a)
}

// onlyBeside refuses settings that would have no effect without another.
func (s *section) onlyBeside(needed string, names ...string) {
	for _, name := range names {
		if s.known && s.find(name).value != nil && s.find(needed).value == nil {
			s.refuse(name, "%q needs %q beside it", name, needed)
		}
	}
}

func (src *Source) check(s *section) {
	switch {
	case !s.known:
	case !slices.ContainsFunc(sourceKinds, s.stands):
		s.add(s.line, `"source" needs %s`, either(sourceKinds))
	case !s.stands("file") && !s.stands("program") && s.find("connection").value == nil:
		s.add(s.line, `"source" needs "connection", one of the names under "connections"`)
	}
	if src.Delimiter == `\t` || strings.EqualFold(src.Delimiter, "tab") {
		src.Delimiter = "\t"
	}
	if s.usable["delimiter"] && (utf8.RuneCountInString(src.Delimiter) != 1 || strings.ContainsAny(src.Delimiter, "\"\r\n\x00")) {
		s.refuse("delimiter", `"delimiter" must be "tab" or one character, other than a quote or line break`)
	}
	if s.usable["file"] {
		src.checkFile(s)
	}
}

func (src *Source) checkFile(s *section) {
	for _, name := range formats.SettingNames() {
		if s.usable[name] && s.find(name).inherited {
			src.Inherited = append(src.Inherited, name)
		}
	}
	if strings.Contains(src.File, "${") { // its variable is not set
		return
	}
	if err := (file.Pattern{Path: src.File, Ready: src.Ready}).Check(); err != nil {
		s.refuse("file", "%s", err)
	}
}

func (t *typeEntry) check(s *section) {
	if len(s.entries) == 0 {
		s.add(s.line, `a column under "types" needs a type, such as "date"`)
	}
	temporal := []schemas.Kind{schemas.Date, schemas.Time, schemas.Timestamp, schemas.TimestampTZ}
	if s.usable["type"] && !slices.Contains(temporal, t.Type.Kind) {
		for _, name := range []string{"format", "clamp"} {
			if s.usable[name] {
				s.refuse(name, "%q is for dates and times, not for %s", name, t.Type)
			}
		}
	}
}

// checkLoadOnly admits a table without a source if "load" has work to do for it.
func (t *tableEntry) checkLoadOnly(s *section) {
	direct := slices.ContainsFunc(t.Targets, func(target *Target) bool { return target.Via == "" })
	switch {
	case !s.known || s.find("targets").value != nil && !s.usable["targets"]:
	case len(t.Targets) == 0:
		s.add(s.line, `a table needs "source", or "targets" with "via: kafka" for "producer load"`)
	case direct:
		s.refuse("targets", `a table without "source" is only for "producer load", so each of its targets needs "via: kafka"`)
	}
	none := problems{file: s.file}
	none.add(s.line, `the table has no "source", so this config serves only "producer load" for it`)
	t.Source.Unset = none.err()
}

func (t *tableEntry) check(s *section) {
	if s.find("source").value == nil {
		t.checkLoadOnly(s)
	}
	t.settleKey(s)
	if s.known && t.Source.File != "" && !s.find("key").given() && !t.Keyless {
		s.add(s.line, `a file has no primary key; name the columns that identify a row in "key" or, if none do, set "keyless: true"`)
	}
	t.checkReading(s)
	t.Shape = source.Shape{Key: t.Key, Columns: t.Columns, Exclude: t.Exclude, Compare: t.Compare, Ignore: t.Ignore, Rename: t.Rename}
	if len(t.Types) > 0 {
		t.Shape.Types = map[string]source.Override{}
	}
	for name, e := range t.Types {
		t.Shape.Types[name] = source.Override{Type: e.Type, Spelling: source.Spelling{Format: e.Format, NullIf: e.NullIf, Clamp: e.Clamp, ReplaceInvalid: e.ReplaceInvalid}}
	}
	optional := &t.Shape.Optional
	optional.Rename, optional.Types = inheritedNames(s.find("rename")), inheritedNames(s.find("types"))
	if s.find("exclude").inherited {
		optional.Exclude = t.Exclude
	}
	if s.find("ignore").inherited {
		optional.Ignore = t.Ignore
	}
	t.shapeMasks(s)
}
