package testenv

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/linkedin/goavro/v2"
)

type avroSchema struct {
	root        *avroType
	fingerprint uint64
	codec       *goavro.Codec // of the canonical form, so logical types arrive as their primitives
}

// avroType covers what events are made of: primitives, unions and records.
type avroType struct {
	name     string // of a primitive, or a record's full name; "" for a union
	logical  string
	scale    int
	branches []*avroType
	fields   []avroField // not nil in a record
}

type avroField struct {
	name string
	*avroType
}

func parseSchema(text string) (*avroSchema, error) {
	if _, err := goavro.NewCodec(text); err != nil {
		return nil, err
	}
	root, err := parseType([]byte(text), "", map[string]*avroType{})
	if err != nil {
		return nil, err
	}
	if root.fields == nil {
		return nil, fmt.Errorf("the schema is not a record: %s", text)
	}
	canonical := root.canonical(map[string]bool{})
	codec, err := goavro.NewCodec(canonical)
	return &avroSchema{root, crc64Avro(canonical), codec}, err
}

func parseType(text json.RawMessage, namespace string, named map[string]*avroType) (*avroType, error) {
	var (
		name   string
		union  []json.RawMessage
		object struct {
			Type, Name, LogicalType string
			Namespace               *string
			Scale                   int
			Fields                  []struct {
				Name string
				Type json.RawMessage
			}
		}
	)
	switch {
	case json.Unmarshal(text, &name) == nil:
		object.Type = name
	case json.Unmarshal(text, &union) == nil:
		t := &avroType{}
		for _, text := range union {
			branch, err := parseType(text, namespace, named)
			if err != nil {
				return nil, err
			}
			t.branches = append(t.branches, branch)
		}
		return t, nil
	default:
		if err := json.Unmarshal(text, &object); err != nil {
			return nil, err
		}
	}
	switch object.Type {
	case "null", "boolean", "int", "long", "float", "double", "bytes", "string":
		return &avroType{name: object.Type, logical: object.LogicalType, scale: object.Scale}, nil
	case "record":
		if object.Namespace != nil {
			namespace = *object.Namespace
		}
		t := &avroType{name: fullName(namespace, object.Name), fields: []avroField{}}
		named[t.name] = t
		for _, f := range object.Fields {
			fieldType, err := parseType(f.Type, t.name[:max(0, strings.LastIndex(t.name, "."))], named)
			if err != nil {
				return nil, err
			}
			t.fields = append(t.fields, avroField{f.Name, fieldType})
		}
		return t, nil
	}
	if t := named[fullName(namespace, object.Type)]; t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("no event should have the type %q", object.Type)
}

func fullName(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

// canonical writes the Parsing Canonical Form. goavro's own departs from the specification.
func (t *avroType) canonical(defined map[string]bool) string {
	var parts []string
	switch {
	case t.name == "":
		for _, branch := range t.branches {
			parts = append(parts, branch.canonical(defined))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case t.fields == nil || defined[t.name]:
		return `"` + t.name + `"`
	}
	defined[t.name] = true
	for _, f := range t.fields {
		parts = append(parts, `{"name":"`+f.name+`","type":`+f.canonical(defined)+`}`)
	}
	return `{"name":"` + t.name + `","type":"record","fields":[` + strings.Join(parts, ",") + `]}`
}

// crc64Avro is the specification's Rabin fingerprint, a bit at a time.
func crc64Avro(text string) uint64 {
	const polynomial = 0xc15d213aa4d7a795
	sum := uint64(polynomial)
	for _, b := range []byte(text) {
		sum ^= uint64(b)
		for range 8 {
			carry := sum&1 == 1
			if sum >>= 1; carry {
				sum ^= polynomial
			}
		}
	}
	return sum
}
