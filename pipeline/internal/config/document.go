package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/fulldelta/fulldelta/internal/nearest"
)

// check lists the tables, and applies the rules that span several parts of the file.
func (doc *document) check(s *section) {
	named := s.usable["name"] && checkName(s.problems, s.find("name").line, `"name"`, doc.Name)
	if doc.Entries == nil || s.full() {
		return
	}
	var legal []entry
	folders := map[string]string{}
	for _, e := range s.find("tables").value.entries {
		t := doc.Entries[e.name]
		if t == nil {
			continue
		}
		t.Name = e.name
		for _, target := range t.Targets {
			target.Table = strings.ReplaceAll(target.Table, tablePlaceholder, t.Name)
		}
		doc.Tables = append(doc.Tables, &t.Table)
		ok := checkName(s.problems, e.line, "the table name "+quote(e.name)+` (which need not be that in "source")`, e.name)
		switch other, taken := folders[strings.ToLower(e.name)]; {
		case !ok:
		case taken:
			s.add(e.line, "tables %q and %q differ only in case, so on some systems they would share a folder; rename one", other, e.name)
		default:
			folders[strings.ToLower(e.name)] = e.name
			legal = append(legal, e)
		}
	}
	doc.checkS3(s)
	doc.shareSecret(s)
	doc.checkConnections(s, legal)
	doc.checkTargets(s, legal)
	doc.formGroups(s, folders)
	if named {
		doc.nameTopics(s, legal)
	}
}

// checkS3 refuses settings for buckets where there is none: the state would lie on the disk unnoticed.
func (doc *document) checkS3(s *section) {
	s3 := s.find("s3")
	if !s.known || s3.value == nil || s.find("state").value != nil || doc.Files != nil && IsBucket(doc.Files.Dir) {
		return
	}
	for _, t := range doc.Tables {
		if IsBucket(t.Source.File) || strings.Contains(t.Source.File, "${") { // a variable that is not set may name one
			return
		}
	}
	s.add(s3.line, `"s3" has no effect without "state: s3://bucket/prefix", or a bucket in "files" or a source's "file"; add that, or remove it`)
}

func (doc *document) checkConnections(s *section, tables []entry) {
	// A wrong or misspelt "connections" has been reported already.
	if doc.Connections == nil && (s.find("connections").value != nil || !s.known) {
		return
	}
	known := slices.DeleteFunc(slices.Sorted(maps.Keys(doc.Connections)), credential.MatchString)
	reported := map[*node]bool{}
	check := func(name string, user *node) {
		if _, ok := doc.Connections[name]; ok || name == "" || s.full() {
			return
		}
		// A name that is still as typed lacks a variable, which is reported elsewhere.
		at := user.find("connection")
		if !reported[at.value] && (name != at.value.text || !strings.Contains(name, "${")) {
			reported[at.value] = true
			s.add(at.line, `connection %s is not one of the names under "connections"%s`, quote(at.value.text), nearest.Hint(name, known))
		}
	}
	for _, e := range tables {
		t := doc.Entries[e.name]
		check(t.Source.Connection, e.value.find("source").value)
		if t.CompareTo != nil {
			check(t.CompareTo.Connection, e.value.find("compare_to").value)
		}
		for i, target := range t.Targets {
			check(target.Connection, targetNode(e, i))
		}
	}
}
