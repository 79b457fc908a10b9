package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
)

var exampleStep = regexp.MustCompile("(?s)```sh\n(.*?)```\n\n```csv\n(.*?)```")

// TestExamples follows each example's README: commands, and then what the last of them prints.
func TestExamples(t *testing.T) {
	setups, _ := filepath.Glob("../../examples/*/setup.sql")
	if len(setups) == 0 {
		t.Fatal("there are no examples")
	}
	for _, setup := range setups {
		t.Run(filepath.Base(filepath.Dir(setup)), func(t *testing.T) {
			t.Parallel()
			database, brokers := testenv.Postgres(t), strings.Join(testenv.Kafka(t), ",")
			dir, files := copyExample(t, filepath.Dir(setup))
			steps := exampleStep.FindAllStringSubmatch(files["README.md"], -1)
			if len(steps) == 0 {
				t.Fatal("the README shows no result")
			}
			for _, step := range steps {
				var printed string
				for line := range strings.Lines(step[1]) {
					if file, ok := strings.CutPrefix(strings.TrimSpace(line), `psql "$DB_URL" -q --csv -f `); ok {
						printed = asPsql(t, database, files[file])
						continue
					}
					words := strings.Fields(line)
					command := exec.CommandContext(t.Context(), words[0], words[1:]...)
					command.Dir, command.Env = dir, append(os.Environ(), "DB_URL="+database, "BROKERS="+brokers)
					if output, err := command.CombinedOutput(); err != nil {
						t.Fatalf("%s%v: %s", line, err, output)
					}
				}
				if printed != step[2] {
					t.Fatalf("got\n%swant\n%s", printed, step[2])
				}
			}
		})
	}
}

// copyExample puts the configs in a new folder, under a name of their own since tests share the brokers.
func copyExample(t *testing.T, from string) (dir string, files map[string]string) {
	dir, files = t.TempDir(), map[string]string{}
	name := "name: " + testenv.Name(t)
	paths, _ := filepath.Glob(filepath.Join(from, "[^.]*.*"))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err == nil && filepath.Ext(path) == ".yaml" {
			err = os.WriteFile(filepath.Join(dir, filepath.Base(path)), regexp.MustCompile(`^name: \w+`).ReplaceAll(text, []byte(name)), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
		files[filepath.Base(path)] = strings.ReplaceAll(string(text), "\r\n", "\n")
	}
	return dir, files
}

// asPsql runs SQL, and returns what psql would print of cells that need no quotes.
func asPsql(t *testing.T, url, sql string) string {
	conn, err := pgconn.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	results, err := conn.Exec(t.Context(), sql).ReadAll()
	if err != nil || len(results) == 0 {
		t.Fatalf("%q gives no result: %v", sql, err)
	}
	last := results[len(results)-1]
	var names []string
	for _, field := range last.FieldDescriptions {
		names = append(names, field.Name)
	}
	lines := []string{strings.Join(names, ",")}
	for _, row := range last.Rows {
		lines = append(lines, string(bytes.Join(row, []byte(","))))
	}
	return strings.Join(lines, "\n") + "\n"
}
