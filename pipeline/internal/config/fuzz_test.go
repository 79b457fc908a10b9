package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// FuzzRead checks that any text gives a whole config or a config error that names the file, and that Check agrees.
func FuzzRead(f *testing.F) {
	f.Setenv("TEST_URL", "postgres://localhost/db")
	for _, text := range []string{full, head + oneTable, "", "a: &a [*a]", "name: [\n", "\xff\xfen\x00",
		tablesNamed(", topic: '${TEST_UNSET}'", "a", "b"), table("targets: [{connection: db, table: w, mode: history}]"),
		head + "defaults: &d {key: k, types: {a: decimal(10,2)}}\ntables: {t: {<<: *d, source: {file: t.csv}}}"} {
		f.Add(text)
	}
	path := filepath.Join(f.TempDir(), "producer.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		c, err := Read(path)
		if checked := Check(text, "unwritten"); (checked == nil) != (err == nil) {
			t.Fatalf("Read gives %v, and Check %v", err, checked)
		}
		if err != nil {
			if c != nil || !errors.Is(err, fault.ErrConfig) || !strings.HasPrefix(err.Error(), path) {
				t.Fatalf("got %v and %v", c, err)
			}
			return
		}
		if !legalName.MatchString(c.Name) || len(c.Tables) == 0 {
			t.Fatalf("got %+v", c)
		}
		for _, table := range c.Tables {
			if s := table.Source; s.Unset == nil && (table.Topic == "" || s.Table+s.Query+s.File+s.Program == "") {
				t.Fatalf("got %+v", table)
			}
		}
	})
}
