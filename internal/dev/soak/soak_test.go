//go:build unix

package soak

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fulldelta/fulldelta/internal/dev/soak/victim"
	"github.com/fulldelta/fulldelta/internal/dev/testenv"
)

// A repair reads its whole topic, so a seed's kills get slower as it goes on.
const killsPerSeed = 1000

// requireFullSoak leaves a test to `make soak`, for the reason given.
func requireFullSoak(t *testing.T, reason string) {
	t.Helper()
	if os.Getenv("FULLDELTA_SOAK") != "1" {
		t.Skip(reason + ": run `make soak`")
	}
	testenv.RequireServers(t)
}

func TestFullSoak(t *testing.T) {
	requireFullSoak(t, "takes minutes")
	least := leastFor(setting(t, "KILLS", killsPerSeed))
	first, seeds := setting(t, "SEED", 1), setting(t, "SEEDS", (least[kills]+killsPerSeed-1)/killsPerSeed)
	if seeds == 0 || least[kills] < seeds*len(readings)*killsPerReading {
		t.Fatalf("SEEDS must be 1 or more, and each needs %d of the KILLS to reach every config", len(readings)*killsPerReading)
	}
	binary := victim.Build(t)
	cluster := startCluster(t)
	var total score
	start, held := time.Now(), 0
	for i := range seeds {
		p := plan{binary: binary, brokers: cluster.Brokers, cluster: cluster, seed: uint64(first + i), least: least.share(seeds, i)}
		p.limit = 5*time.Minute + time.Duration(p.least[kills])*1200*time.Millisecond
		t.Run(fmt.Sprint("seed ", p.seed), func(t *testing.T) {
			s := newSoak(t, p)
			s.mustHold()
			total.add(s.score())
			s.deleteTopics()
			if !t.Failed() {
				held++
			}
		})
	}
	t.Logf("%d of the seeds %d to %d have held, in %s:%s", held, first, first+seeds-1, time.Since(start).Round(time.Second), total.beside(least))
}

// setting returns a variable of "make soak".
func setting(t *testing.T, name string, otherwise int) int {
	text := os.Getenv("FULLDELTA_SOAK_" + name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		t.Fatalf("%s is %q; give a whole number", name, text)
	}
	return n
}

func TestShortSoak(t *testing.T) {
	testenv.RequireServers(t)
	least := leastFor(len(readings) * killsPerReading)
	least[restarts] = 0
	s := newSoak(t, plan{binary: victim.Build(t), brokers: testenv.Kafka(t), seed: uint64(setting(t, "SEED", 1)), least: least, limit: 5 * time.Minute})
	if first, second := s.mustHold(); !t.Failed() {
		testForgeries(t, first, second)
	}
}

func (s *soak) mustHold() (first, second *history) {
	t := s.t
	first, second = s.run()
	found := check(first, second)
	if t.Log(found); len(found) > 0 {
		t.Error("what was published is wrong")
	}
	if len(s.failures) > 0 {
		t.Errorf("%d commands failed, first %s", len(s.failures), s.failures[0])
	}
	kinds := map[string]bool{}
	for _, d := range first.deliveries {
		kinds[d.begin.Kind] = true
	}
	if !kinds["replay"] || !kinds["snapshot"] {
		t.Errorf("the only kinds of delivery were %v", kinds)
	}
	if reads := first.reads(); reads["window"]+reads["group window"] == 0 || reads["changed"]+reads["group changed"] == 0 {
		t.Errorf("the only kinds of read were %v", reads)
	}
	pruned := victim.Start(t, s.dir, s.binary, "show", "t", "--run", "1")
	if code, output := pruned.Result(); code != 4 {
		t.Errorf("run 1 should have been pruned, but showing it ends with %d: %s", code, output)
	}
	return first, second
}

// Without a producer id, the broker takes any batch twice, and a writer cannot tell which
// records are its delivery's. So each kill that lands part way leaves duplicates.
func TestCheckerCatchesAWriterWithoutIdempotence(t *testing.T) {
	testenv.RequireServers(t)
	const stamp = "head[magic] = 2"
	binary := buildPatched(t, "../../../publish/internal/broker/batch.go", stamp, "p, sequence = Anonymous, -1\n"+stamp)
	s := newSoak(t, plan{binary: binary, brokers: testenv.Kafka(t), seed: 1, least: score{kills: 10, partWay: 3, pauses: 1}, limit: 5 * time.Minute})
	found := check(s.run())
	if t.Log(found); len(found[duplicate]) == 0 {
		t.Error("the checker found no duplicate")
	}
}

// buildPatched builds the producer with one replacement in one file, which stays as it is on disk.
func buildPatched(t *testing.T, file, old, replacement string) string {
	file, err := filepath.Abs(file)
	must(t, err)
	text, err := os.ReadFile(file)
	must(t, err)
	if n := strings.Count(string(text), old); n != 1 {
		t.Fatalf("the patch no longer applies: %s has %q %d times", file, old, n)
	}
	dir := t.TempDir()
	patched, overlay := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json")
	must(t, os.WriteFile(patched, []byte(strings.Replace(string(text), old, replacement, 1)), 0o600))
	text, err = json.Marshal(map[string]map[string]string{"Replace": {file: patched}})
	must(t, err)
	must(t, os.WriteFile(overlay, text, 0o600))
	return victim.Build(t, "-overlay", overlay)
}
