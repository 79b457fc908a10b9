package config

import (
	"encoding"
	"encoding/json"
	"reflect"
	"strconv"
	"time"
)

// jsonSchema is the part of JSON Schema, draft 7, that settings need.
type jsonSchema struct {
	Dialect     string                 `json:"$schema,omitempty"`
	Title       string                 `json:"title,omitempty"`
	Ref         string                 `json:"$ref,omitempty"`
	Type        []string               `json:"type,omitempty"`
	Enum        []string               `json:"enum,omitempty"`
	Pattern     string                 `json:"pattern,omitempty"`
	Minimum     json.Number            `json:"minimum,omitempty"`
	Maximum     json.Number            `json:"maximum,omitempty"`
	Default     json.RawMessage        `json:"default,omitempty"`
	AnyOf       []*jsonSchema          `json:"anyOf,omitempty"`
	Items       *jsonSchema            `json:"items,omitempty"`
	Required    []string               `json:"required,omitempty"`
	Properties  map[string]*jsonSchema `json:"properties,omitempty"`
	Others      any                    `json:"additionalProperties,omitempty"` // false, or a schema
	Definitions map[string]*jsonSchema `json:"definitions,omitempty"`
}

// JSONSchema describes the file to editors. It knows each setting's name, form and
// range; the rules that span several settings are Read's alone.
func JSONSchema() ([]byte, error) {
	root := sectionSchema(reflect.TypeFor[document](), setting{})
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "Fulldelta configuration"
	root.Definitions = map[string]*jsonSchema{
		"table":    sectionSchema(reflect.TypeFor[tableEntry](), setting{}),
		"text":     {Type: []string{"string", "number", "boolean"}}, // a name such as 2024 is read as text
		"variable": {Type: []string{"string"}, Pattern: `\$\{[A-Za-z_]\w*\}`},
	}
	text, err := json.MarshalIndent(root, "", "  ")
	return append(text, '\n'), err
}

func ref(name string) *jsonSchema { return &jsonSchema{Ref: "#/definitions/" + name} }

func anyOf(choices ...*jsonSchema) *jsonSchema { return &jsonSchema{AnyOf: choices} }

func matching(pattern string) *jsonSchema {
	return &jsonSchema{Type: []string{"string"}, Pattern: pattern}
}

// valueSchema follows decoder.value.
func valueSchema(t reflect.Type, s setting) *jsonSchema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch isText := reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()); {
	case isText:
		return &jsonSchema{Type: []string{"string"}}
	case t == reflect.TypeFor[tableEntry]():
		return ref("table")
	case t.Kind() == reflect.Struct:
		return sectionSchema(t, s)
	case t.Kind() == reflect.Map:
		return &jsonSchema{Type: mappingTypes(s.is(required)), Others: valueSchema(t.Elem(), setting{})}
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.String:
		return anyOf(&jsonSchema{Type: []string{"array"}, Items: ref("text")}, ref("text"))
	case t.Kind() == reflect.Slice:
		return &jsonSchema{Type: []string{"array"}, Items: valueSchema(t.Elem(), setting{})}
	}
	return scalarSchema(t, s)
}

// mappingTypes lets a mapping that needs no entry have nothing after its colon.
func mappingTypes(needsEntry bool) []string {
	if needsEntry {
		return []string{"object"}
	}
	return []string{"object", "null"}
}

func sectionSchema(t reflect.Type, of setting) *jsonSchema {
	section := &jsonSchema{Properties: map[string]*jsonSchema{}, Others: false}
	whole := section
	for _, s := range settingsOf(t) {
		one := valueSchema(s.Type, s)
		if s.is(short) {
			whole = anyOf(section, valueSchema(s.Type, s))
		}
		if s.is(nullable) {
			one = anyOf(one, &jsonSchema{Type: []string{"null"}})
		}
		if text, ok := s.Tag.Lookup("default"); ok {
			one.Default = json.RawMessage(text)
			if !json.Valid(one.Default) {
				one.Default = json.RawMessage(strconv.Quote(text))
			}
		}
		section.Properties[s.name] = one
		if s.is(required) && !of.is(merged) { // "defaults" may supply it
			section.Required = append(section.Required, s.name)
		}
	}
	section.Type = mappingTypes(len(section.Required) > 0)
	return whole
}

func scalarSchema(t reflect.Type, s setting) *jsonSchema {
	number := &jsonSchema{Type: []string{"integer"}, Minimum: json.Number(s.Tag.Get("min")), Maximum: json.Number(s.Tag.Get("max"))}
	switch {
	case len(s.list("oneof")) > 0:
		return anyOf(&jsonSchema{Enum: s.list("oneof")}, ref("variable"))
	case t.Kind() == reflect.String:
		return anyOf(ref("text")) // beside a bare $ref, a default would be ignored
	case t.Kind() == reflect.Bool:
		return anyOf(&jsonSchema{Type: []string{"boolean"}}, &jsonSchema{Enum: []string{"yes", "no", "on", "off"}}, ref("variable"))
	case t == reflect.TypeFor[time.Duration]():
		return anyOf(matching(`^([0-9.]+ *(d|h|m|s|ms|us|ns) *)+$`), &jsonSchema{Type: []string{"integer"}, Minimum: "0", Maximum: "0"}, ref("variable"))
	case s.is(size):
		return anyOf(matching(`^[0-9.]+ *[A-Za-z]*$`), &jsonSchema{Type: []string{"integer"}}, ref("variable"))
	case t.Kind() == reflect.Float64:
		number.Type = []string{"number"}
	}
	return anyOf(number, ref("variable"))
}
