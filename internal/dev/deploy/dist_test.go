package deploy

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
)

const module = "github.com/fulldelta/fulldelta"

// distSite fetches the module from this checkout, as it would from its forge.
func distSite(t *testing.T) (s *site, checkout, commit string) {
	if os.Getenv("FULLDELTA_DIST") == "" {
		t.Skip("run `make dist-check`")
	}
	s = newSite(t)
	checkout, err := filepath.Abs("../../..")
	must(t, err)
	s.env = append(s.env, "GOBIN="+s.dir, "GOPRIVATE="+module, "GOFLAGS=-trimpath", "CGO_ENABLED=0", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+checkout+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	return s, checkout, strings.TrimSpace(s.run("git", "-C", checkout, "rev-parse", "HEAD"))
}

func (s *site) works(producer, version string) {
	s.t.Helper()
	if got := s.run(producer, "version"); !strings.Contains(got, version) {
		s.t.Errorf("want the version %s, got %s", version, got)
	}
	if got := s.run(producer, "demo"); !strings.Contains(got, "Quantity: 6 -> 8") {
		s.t.Errorf("the demo printed:\n%s", got)
	}
	s.copyExample("airflow/producer.yaml", "producer.yaml")
	s.run(producer, "run")
	s.change()
	s.run(producer, "run")
	s.hasTwoRuns()
}

func TestDistArchives(t *testing.T) {
	s, checkout, _ := distSite(t)
	version := os.Getenv("FULLDELTA_DIST")
	sums, err := os.ReadFile(filepath.Join(checkout, "dist", "SHA256SUMS"))
	must(t, err)
	for line := range strings.Lines(string(sums)) {
		sum, name, _ := strings.Cut(strings.TrimSpace(line), "  ")
		archive := filepath.Join(checkout, "dist", name)
		content, err := os.ReadFile(archive)
		if must(t, err); fmt.Sprintf("%x", sha256.Sum256(content)) != sum {
			t.Errorf("%s has another checksum", name)
		}
		folder, zipped := strings.CutSuffix(strings.TrimSuffix(name, ".tar.gz"), ".zip")
		binary := s.path(folder + "/producer")
		if zipped {
			s.run("python3", "-m", "zipfile", "-e", archive, ".")
			binary += ".exe"
		} else {
			s.run("tar", "-xzf", archive)
		}
		info, err := buildinfo.ReadFile(binary)
		must(t, err)
		settings := map[string]string{}
		for _, setting := range info.Settings {
			settings[setting.Key] = setting.Value
		}
		if folder != fmt.Sprintf("fulldelta_%s_%s_%s", version, settings["GOOS"], settings["GOARCH"]) || settings["CGO_ENABLED"] != "0" {
			t.Errorf("%s was built with %v", name, settings)
		}
	}
	s.works(s.path(fmt.Sprintf("fulldelta_%s_%s_%s/producer", version, runtime.GOOS, runtime.GOARCH)), " "+version+" ")
}

func TestDistGoInstall(t *testing.T) {
	s, _, commit := distSite(t)
	s.run("go", "install", module+"/cmd/producer@"+commit)
	s.works(s.path("producer"), "fulldelta v")
}

func TestDistAnotherModuleEmbedsIt(t *testing.T) {
	s, _, commit := distSite(t)
	s.copyExample("embedding/main.go", "main.go")
	s.copyExample("embedding/producer.yaml", "producer.yaml")
	s.write("inbox/a.txt", []byte("abc"))
	s.run("go", "mod", "init", "example.com/inbox")
	s.run("go", "get", module+"/pipeline@"+commit)
	if got := s.run("go", "run", ".", "producer.yaml", "inbox"); !strings.Contains(got, `"after":{"name":"a.txt","size":3}`) {
		t.Errorf("it printed %s", got)
	}
	if events := testenv.Consume(t, s.brokers, "", s.name+".files"); len(events) != 1 || events[0].Source["connector"] != "program" {
		t.Errorf("the topic has %+v", events)
	}
}
