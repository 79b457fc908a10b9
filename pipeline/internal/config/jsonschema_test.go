package config

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

var updateSchema = flag.Bool("update", false, "rewrite docs/producer.schema.json")

const schemaFile = "../../../docs/producer.schema.json"

func TestJSONSchemaIsCurrent(t *testing.T) {
	want, err := JSONSchema()
	if err == nil && *updateSchema {
		err = os.WriteFile(schemaFile, want, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(schemaFile); !bytes.Equal(bytes.ReplaceAll(got, []byte("\r"), nil), want) {
		t.Fatalf(`the file is out of date (%v); run "go test ./pipeline/internal/config -run JSONSchema -update"`, err)
	}
}

func schemaVerdict(t *testing.T) func(config string) error {
	schema, err := validator.NewCompiler().Compile(schemaFile)
	if err != nil {
		t.Fatal(err)
	}
	return func(config string) error {
		var value any
		if err := yaml.Unmarshal([]byte(config), &value); err != nil {
			t.Fatalf("%v\n%s", err, config)
		}
		return schema.Validate(value)
	}
}

func TestJSONSchemaAcceptsTheExamples(t *testing.T) {
	verdict := schemaVerdict(t)
	whole := regexp.MustCompile("(?s)```yaml\r?\n(name: [^`]*\ntables:[^`]*)```")
	for _, pattern := range []string{"examples/*/producer.yaml", "examples/*/warehouse.yaml", "docs/*.md", "README.md"} {
		paths, _ := filepath.Glob("../../../" + pattern)
		if len(paths) == 0 {
			t.Errorf("there is no %s", pattern)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			configs := whole.FindAllSubmatch(text, -1)
			if filepath.Ext(path) == ".yaml" {
				configs = [][][]byte{{nil, text}}
			}
			for _, config := range configs {
				if err := verdict(string(config[1])); err != nil {
					t.Errorf("%s: %v", path, err)
				}
			}
		}
	}
}

func TestJSONSchemaAgreesWithRead(t *testing.T) {
	t.Setenv("COUNT", "2")
	verdict, path := schemaVerdict(t), filepath.Join(t.TempDir(), "producer.yaml")
	const start = "name: n\nconnections: {db: 'postgres://h/d'}\ntables:\n  t:\n    source: {connection: db, table: 2024}\n"
	for more, valid := range map[string]bool{
		"files: out":                     true,
		"parallel: ${COUNT}":             true,
		"timeout: 1d12h\nmemory: 1.5GiB": true,
		"kafka: {brokers: 'a:1,b:1', tls: true, schema_registry: 'http://r'}":      true,
		"    key: id\n    deletes: no":                                             true,
		"    types: {a: date, b: {type: time, clamp: true}}":                       true,
		"    compare_to: {table: x}\ndefaults: {compare_to: {connection: db}}":     true,
		"    targets: [{connection: db, table: x, mode: history, open_end: null}]": true,

		"parallel: 0":                               false,
		"parallel: many":                            false,
		"timeout: 90":                               false,
		"workers: 2":                                false,
		"kafka: {partitions: 3}":                    false,
		"files: {dir: a, start: soon}":              false,
		"    kye: id":                               false,
		"    key: {a: b}":                           false,
		"    deletes: maybe":                        false,
		"    max_delete_percent: 101":               false,
		"    targets: [{connection: db, table: x}]": false,
		"    targets: [{connection: db, table: x, mode: copy}]": false,
	} {
		config := start + more + "\n"
		if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		_, readErr := Read(path)
		if err := verdict(config); (err == nil) != valid || (readErr == nil) != valid {
			t.Errorf("%q: want valid=%t; the schema says %v, and Read %v", more, valid, err, readErr)
		}
	}
}
