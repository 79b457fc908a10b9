package deploy

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
)

// site is a folder outside the checkout, with servers named in its environment.
type site struct {
	t                   *testing.T
	dir, name, database string
	brokers, env        []string
}

func newSite(t *testing.T) *site {
	bucket := testenv.S3(t)
	s := &site{t: t, dir: t.TempDir(), name: testenv.Name(t), database: testenv.Postgres(t), brokers: testenv.Kafka(t)}
	s.env = []string{"SHOP_URL=" + s.database, "BROKERS=" + strings.Join(s.brokers, ","), "STATE=" + bucket.URL(), "AWS_REGION=us-east-1",
		"AWS_ENDPOINT_URL_S3=" + bucket.Endpoint, "AWS_ACCESS_KEY_ID=" + bucket.AccessKey, "AWS_SECRET_ACCESS_KEY=" + bucket.SecretKey, "AWS_SESSION_TOKEN="}
	for _, table := range tables {
		testenv.Exec(t, s.database, "CREATE TABLE "+table+" (id int PRIMARY KEY, v text); INSERT INTO "+table+" VALUES (1, 'a'), (2, 'a')")
	}
	return s
}

// tables are those of the Airflow example.
var tables = []string{"customers", "orders", "products"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name string, text []byte) {
	must(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	must(s.t, os.WriteFile(s.path(name), text, 0o700))
}

// copyExample gives a config a name of its own, since tests share the brokers.
func (s *site) copyExample(from, to string) {
	text, err := os.ReadFile("../../../examples/" + from)
	must(s.t, err)
	s.write(to, regexp.MustCompile(`^name: \w+`).ReplaceAll(text, []byte("name: "+s.name)))
}

func (s *site) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), s.env...)
	return cmd
}

// run expects success, and returns the standard output.
func (s *site) run(program string, args ...string) string {
	s.t.Helper()
	var problems bytes.Buffer
	cmd := s.command(program, args...)
	cmd.Stderr = &problems
	output, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s%s", cmd, err, output, &problems)
	}
	return string(output)
}

func (s *site) change() {
	for _, table := range tables {
		testenv.Exec(s.t, s.database, "UPDATE "+table+" SET v = 'b' WHERE id = 1")
	}
}

// hasTwoRuns expects each topic to have the first load and the change, once.
func (s *site) hasTwoRuns() {
	s.t.Helper()
	for _, table := range tables {
		events := testenv.Consume(s.t, s.brokers, "", s.name+"."+table)
		if rows := testenv.Fold(events); len(events) != 3 || rows["1"]["v"] != "b" || rows["2"]["v"] != "a" {
			s.t.Errorf("%s has the events %+v", table, events)
		}
	}
}
