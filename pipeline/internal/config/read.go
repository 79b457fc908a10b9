package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// Read reads and checks a config. Its error joins a fault.ErrConfig for each problem.
func Read(path string) (*Config, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, fault.Config("cannot read the config: %w", err)
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Config(`%s does not exist; name your config with -c FILE, or write one with "producer init"`, path)
	} else if err != nil {
		return nil, fault.Config("cannot read the config: %w", err)
	}
	defer f.Close()
	text, err := readText(f, path)
	if err != nil {
		return nil, err
	}
	p := &problems{file: path}
	c := decode(text, absolute, p)
	var errs []error
	for _, message := range p.messages() {
		errs = append(errs, fault.Config("%s", message))
	}
	return c, errors.Join(errs...)
}

// Check applies Read's rules to text that is in no file yet. Each problem starts with prefix.
func Check(text, prefix string) error {
	text, err := readText(strings.NewReader(text), prefix+": the text")
	if err != nil {
		return err
	}
	p := &problems{file: prefix, unwritten: true}
	decode(text, "", p)
	return p.err()
}

// decode returns the config, or nil after adding its problems.
func decode(text, path string, p *problems) *Config {
	parsed := parse(text, p)
	if parsed == nil {
		return nil
	}
	b := builder{problems: p, anchored: map[*yaml.Node]*node{}}
	root := b.withDefaults(b.build(parsed))
	if b.broken {
		return nil
	}
	doc := document{Config: Config{Path: path}}
	d := decoder{problems: p, unset: p, dir: filepath.Dir(path)}
	d.value(entry{line: root.line, value: root}, reflect.ValueOf(&doc).Elem(), setting{})
	if len(p.list) > 0 {
		return nil
	}
	return &doc.Config
}
