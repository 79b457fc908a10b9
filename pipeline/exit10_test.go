package pipeline_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fulldelta/fulldelta/pipeline"
)

// troubles has, for each phrase in the manual's table for exit 10, what causes it
// in a site with two runs. Each returns the error, and the way out that the table gives.
var troubles = map[string]func(s topicSite) (wayOut func(), err error){
	`; run "producer repair`: func(s topicSite) (func(), error) {
		s.drop(s.runsTopic())
		return func() { s.repairs("c 3") }, s.runError()
	},
	`the state is lost, stale or not this sink's`: func(s topicSite) (func(), error) {
		s.loseState()
		return func() {
			s.runWith(pipeline.RunOptions{Baseline: true})
			s.repairs("c 3")
		}, s.runError()
	},
	`state file`: func(s topicSite) (func(), error) {
		s.write(filepath.Join("state", s.name, "t", "runs", "0000000002.json"), "{}")
		return func() { s.recover() }, s.runError()
	},
	`empty it, or set its "start"`: func(s topicSite) (func(), error) {
		must(s.t, os.MkdirAll(s.path("used", "t"), 0o700))
		s.write("used/t/other.avro", "")
		s.top += "\nfiles: used"
		return func() { s.top = "files: {dir: used, start: snapshot}" }, s.runError()
	},
	`--skip-foreign`: func(s topicSite) (func(), error) {
		s.intrude(s.topic())
		verify := func(skip bool) error {
			_, err := s.open().Verify(s.t.Context(), pipeline.VerifyOptions{Topic: true, SkipForeign: skip})
			return err
		}
		return func() { must(s.t, verify(true)) }, verify(false)
	},
	`restore the registry`: func(s topicSite) (func(), error) {
		s.kafka += `, topic: "{name}.registered"`
		registry := s.withRegistry()
		s.succeeds()
		key, _ := registry.GetSchema(s.name+".registered-key", 1)
		registry.Reset()
		return func() { registry.SeedSchema(key.Subject, key.Version, key.ID, key.Schema) }, s.runError()
	},
	`restore it or delete it`: func(s topicSite) (func(), error) {
		s.top += "\nfiles: out"
		s.succeeds()
		s.write("out/t/_position.json", "{")
		return func() {
			must(s.t, os.Remove(s.path("out", "t", "_position.json")))
			s.repairs()
		}, s.runError()
	},
	`mount or restore`: func(s topicSite) (func(), error) {
		must(s.t, errors.Join(os.Rename(s.path("state"), s.path("away")), os.Symlink(s.path("volume"), s.path("state"))))
		return func() { must(s.t, os.Rename(s.path("away"), s.path("volume"))) }, s.runError()
	},
}

func (s *site) runError() error {
	_, err := s.try(pipeline.RunOptions{})
	return err
}

func TestEachWayOutOfExit10(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/operations.md")
	must(t, err)
	_, table, _ := strings.Cut(string(page), "\n## Exit 10\n")
	table, _, _ = strings.Cut(table, "\n#")
	var phrases []string
	for _, row := range regexp.MustCompile(`(?m)^\| ([^|]*) \|`).FindAllStringSubmatch(table, -1) {
		for _, quoted := range regexp.MustCompile("`([^`]*)`").FindAllStringSubmatch(row[1], -1) {
			phrases = append(phrases, quoted[1])
		}
	}
	equal(t, slices.Sorted(slices.Values(phrases)), slices.Sorted(maps.Keys(troubles)))
	for i, phrase := range phrases {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			s := newTopicSite(t).twoRuns()
			wayOut, err := troubles[phrase](s)
			fails(t, err, pipeline.ExitDamaged, phrase)
			wayOut()
			equal(t, s.succeeds().Rows, 3)
		})
	}
}
