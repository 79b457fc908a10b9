package config

import (
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
)

// withDefaults returns root with the entries of "defaults" added to each table.
func (b *builder) withDefaults(root *node) *node {
	defaults, tables := root.find("defaults"), root.find("tables")
	if b.broken || !defaults.given() || !tables.given() {
		return root
	}
	if defaults.value.weight > maxWeight/max(len(tables.value.entries), 1) {
		b.refuse(defaults.line, `"defaults", repeated for each table, is past the limit of a million values; split the tables among several configs`)
		return root
	}
	settings := settingsOf(reflect.TypeFor[tableEntry]())
	filled := *tables.value
	filled.entries = slices.Clone(filled.entries)
	for i, table := range filled.entries {
		filled.entries[i].value = inherit(table.value, defaults.value, settings)
	}
	whole := *root
	whole.entries = slices.Clone(root.entries)
	whole.entries[slices.Index(whole.entries, tables)].value = &filled
	return &whole
}

// inherit returns own with the entries of defaults that it lacks.
func inherit(own, defaults *node, settings []setting) *node {
	if own.kind != yaml.MappingNode && !own.nothing() {
		return own
	}
	n := &node{kind: yaml.MappingNode, line: own.line, entries: slices.Clone(own.entries)}
	index := make(map[string]int, len(own.entries))
	for i, e := range own.entries {
		index[e.name] = i
	}
	for _, e := range defaults.entries {
		i, overridden := index[e.name]
		joins := e.value.kind == yaml.MappingNode &&
			slices.ContainsFunc(settings, func(s setting) bool { return s.name == e.name && s.is(merged) })
		switch {
		case overridden && joins:
			n.entries[i].value = inherit(n.entries[i].value, e.value, nil)
		case !overridden:
			if joins {
				e.value = inherit(&node{kind: yaml.MappingNode, line: own.line}, e.value, nil)
			}
			e.inherited = true
			n.entries = append(n.entries, e)
		}
	}
	return n
}

// inheritedNames returns the names under a table's setting that came from "defaults".
func inheritedNames(e entry) (names []string) {
	if e.value != nil {
		for _, column := range e.value.entries {
			if column.inherited {
				names = append(names, column.name)
			}
		}
	}
	return names
}
