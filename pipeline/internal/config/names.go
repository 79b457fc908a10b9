package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const (
	tablePlaceholder = "{table}" // a table's name under "tables"

	defaultTopic = "{name}.{table}"
	runsSuffix   = ".runs"
	maxTopic     = 249 - len(runsSuffix) // Kafka's limit must hold for the markers' topic too
)

var (
	legalName  = regexp.MustCompile(`^\w([\w.-]{0,98}[\w-])?$`)
	deviceName = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)
	legalTopic = regexp.MustCompile(`^[\w.-]*[\w-][\w.-]*$`)
)

// checkName reports whether a name can be a folder on any system, and part of a topic.
func checkName(p *problems, line int, what, name string) bool {
	switch {
	case !legalName.MatchString(name):
		p.add(line, `%s names a folder and a topic, so it takes up to 100 of A-Z, a-z, 0-9, "_", "-" and ".", with no "." at either end and no "-" first`, what)
	case deviceName.MatchString(name):
		p.add(line, "%s names a folder, and Windows reserves this name; choose another", what)
	default:
		return true
	}
	return false
}

// CheckTopic checks a topic's name that is not from the file.
func CheckTopic(name string) error {
	if len(name) > maxTopic || !legalTopic.MatchString(name) || strings.HasSuffix(name, runsSuffix) {
		return fmt.Errorf(`a topic's name takes up to %d of A-Z, a-z, 0-9, "_", "-" and ".", and does not end in %q`, maxTopic, runsSuffix)
	}
	return nil
}

func (doc *document) nameTopics(s *section, tables []entry) {
	shared, sharedLine := defaultTopic, 0
	if doc.Kafka != nil && doc.Kafka.Topic != "" {
		shared, sharedLine = doc.Kafka.Topic, s.find("kafka").value.find("topic").line
	}
	owners := map[string]string{}
	for _, e := range tables {
		t := doc.Entries[e.name]
		template, line, own := shared, sharedLine, false
		at := e.value.find("topic")
		if t.Topic != "" {
			template, line, own = t.Topic, at.line, !at.inherited
		}
		if strings.Contains(template, "${") && t.Topic != "" {
			continue // the variable has been reported
		}
		if strings.Contains(template, "${") && doc.Kafka.Unset != nil {
			// A run stores the topic's name as its namespace, so none can be captured without it.
			t.Source.Unset = errors.Join(t.Source.Unset, doc.Kafka.Unset)
			continue
		}
		t.Topic = strings.NewReplacer("{name}", doc.Name, tablePlaceholder, e.name).Replace(template)
		if len(template) > maxTopic || !legalTopic.MatchString(t.Topic) {
			s.add(line, `"topic" takes up to %d of A-Z, a-z, 0-9, "_", "-" and ".", and the placeholders {name} and {table}`, maxTopic)
			continue
		}
		if doc.Kafka == nil {
			continue
		}
		if len(t.Topic) > maxTopic {
			s.add(e.line, `the topic of table %q is longer than %d characters; shorten the name or "topic"`, e.name, maxTopic)
		}
		// Kafka refuses a topic that differs from another only in "." and "_".
		data, runs := strings.ReplaceAll(t.Topic, ".", "_"), strings.ReplaceAll(t.Topic+runsSuffix, ".", "_")
		switch other := cmp.Or(owners[data], owners[runs]); {
		case other == "":
			owners[data], owners[runs] = e.name, e.name
		case !own && !strings.Contains(template, tablePlaceholder):
			s.add(line, `"topic" gives all tables the same topic; put {table} in it`)
		default:
			s.add(e.line, `the topics of tables %q and %q collide: each table also has its topic + %q, and Kafka takes "." and "_" for the same; rename one`,
				other, e.name, runsSuffix)
		}
	}
}
