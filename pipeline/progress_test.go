package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/fulldelta/fulldelta/pipeline"
)

func TestAReadExpectsAsManyRowsAsLastTime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "producer.yaml")
	if err := os.WriteFile(path, []byte("name: erp\nfiles: out\ntables:\n  t: {source: {program: p}}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	var now func() pipeline.Progress
	var seen []string
	read := func(_ context.Context, add func(...any) error) (err error) {
		at := now()
		seen = append(seen, fmt.Sprintf("%s %s of %d", at.Table, at.Phase, at.Total))
		for i := range 600 {
			err = errors.Join(err, add(i))
		}
		return err
	}
	p, err := pipeline.Open(path, pipeline.Options{
		Sources: map[string]pipeline.Source{"p": {Columns: []pipeline.Column{{Name: "id", Type: "long"}}, Key: []string{"id"}, Read: read}},
		Progress: func(f func() pipeline.Progress) func() {
			now = f
			return func() { now = nil }
		}})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	for range 2 {
		if _, err := p.Run(t.Context(), pipeline.RunOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	if want := []string{"t read of 0", "t read of 600"}; !slices.Equal(seen, want) || now != nil {
		t.Errorf("saw %q, want %q, and then the end", seen, want)
	}
}
