package config

import (
	"path/filepath"
	"reflect"

	"go.yaml.in/yaml/v3"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// Read reads and checks a config. Its error is fault.ErrConfig, with one
// problem on each line.
func Read(path string) (*Config, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, fault.Config("cannot read the config: %w", err)
	}
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	p := &problems{file: path}
	parsed := parse(text, p)
	if parsed == nil {
		return nil, p.err()
	}
	b := builder{problems: p, anchored: map[*yaml.Node]*node{}}
	root := b.build(parsed)
	if b.broken {
		return nil, p.err()
	}
	if root = withDefaults(root, p); root == nil {
		return nil, p.err()
	}
	doc := document{Config: Config{Path: absolute}}
	d := decoder{problems: p, unset: p, dir: filepath.Dir(absolute)}
	d.value(entry{line: root.line, value: root}, reflect.ValueOf(&doc).Elem(), setting{})
	if err := p.err(); err != nil {
		return nil, err
	}
	return &doc.Config, nil
}
