package pipeline_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/fulldelta/fulldelta/internal/dev/storetest"
	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/internal/store"
	"github.com/fulldelta/fulldelta/pipeline"
)

// nights are the loads of successive runs, and the changes that each makes.
var nights = []struct{ rows, changes string }{
	{"1,a 2,a 3,a", "1:>a 2:>a 3:>a"},
	{"1,b 2,a 4,b", "1:a>b 3:a> 4:>b"},
	{"1,c 4,b 5,c", "1:b>c 2:a> 5:>c"},
	{"1,d 2,d 5,c", "1:c>d 2:>d 4:b>"},
	{"1,e 2,d 6,e", "1:d>e 5:c> 6:>e"},
}

// faultSite has both sinks, and has run for some nights. Its broker is its own,
// as these tests would fill a shared one with hundreds of topics.
func faultSite(t *testing.T, done int) *site {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	must(t, err)
	t.Cleanup(cluster.Close)
	s := &site{t: t, dir: t.TempDir(), name: "erp", brokers: cluster.ListenAddrs(), kafka: "partitions: 2",
		table: "source: {file: t.csv}, key: [id]", top: "files: out\nkeep_runs: 2\nkeep_snapshots: 1"}
	for n := range done {
		must(t, s.night(n))
	}
	return s
}

func (s *site) night(n int) error {
	s.csv(nights[n].rows)
	_, err := s.try(pipeline.RunOptions{})
	return err
}

// sinksHold expects each sink to hold the changes of these nights once, in order for each key.
func (s *site) sinksHold(numbers ...int) {
	s.t.Helper()
	byKey := func(list []string) []string {
		slices.SortStableFunc(list, func(a, b string) int { return cmp.Compare(a[0], b[0]) })
		return list
	}
	var want, inTopic []string
	for _, n := range numbers {
		want = append(want, strings.Fields(nights[n].changes)...)
	}
	tombstonesDue := 0
	for _, e := range s.events(s.topic()) {
		if e.Tombstone {
			tombstonesDue--
			continue
		} else if e.Op == "d" {
			tombstonesDue++
		}
		inTopic = append(inTopic, changeText(e.Before, e.After))
	}
	equal(s.t, tombstonesDue, 0)
	equal(s.t, map[string][]string{"kafka": inTopic, "files": byKey(s.changesInFiles())}, map[string][]string{"kafka": byKey(want), "files": want})
}

func changeText(before, after testenv.Row) string {
	return fmt.Sprintf("%v:%v>%v", cmp.Or(after["id"], before["id"]), cmp.Or(before["v"], ""), cmp.Or(after["v"], ""))
}

func (s *site) changesInFiles() (changes []string) {
	unwrap := func(union any) (value any) {
		branches, _ := union.(map[string]any)
		for _, value = range branches {
			break
		}
		return value
	}
	image := func(union any) testenv.Row {
		fields, _ := unwrap(union).(map[string]any)
		return testenv.Row{"id": fields["id"], "v": unwrap(fields["v"])}
	}
	names, err := filepath.Glob(s.path("out", "t", "*.avro"))
	must(s.t, err)
	for _, name := range names {
		data, err := os.ReadFile(name)
		must(s.t, err)
		r, err := goavro.NewOCFReader(strings.NewReader(string(data)))
		must(s.t, err)
		for r.Scan() {
			record, err := r.Read()
			must(s.t, err)
			e := record.(map[string]any)
			changes = append(changes, changeText(image(e["before"]), image(e["after"])))
		}
		must(s.t, r.Err())
	}
	return changes
}

func firstNights(n int) []int { return []int{0, 1, 2, 3, 4}[:n] }

func TestEveryStoreOperationMayFail(t *testing.T) {
	t.Parallel()
	for _, done := range []int{0, 3} {
		for _, how := range []string{"before", "after", "crash before", "crash after"} {
			t.Run(fmt.Sprintf("run %d %s", done+1, how), func(t *testing.T) {
				t.Parallel()
				n, failures := int64(0), 0
				for reached := true; reached; {
					n++
					failing := &storetest.Failing{N: n, After: strings.HasSuffix(how, "after"), Crash: strings.HasPrefix(how, "crash")}
					t.Run(fmt.Sprint(n), func(t *testing.T) {
						if faultSite(t, done).survives(failing, done) != nil {
							failures++
						}
					})
					reached = failing.Ops() >= n
				}
				if failures < 5 {
					t.Errorf("only %d of %d runs failed", failures, n)
				}
			})
		}
	}
}

// survives does a night's run on a failing store, whose error it returns, and then two sound runs.
func (s *site) survives(failing *storetest.Failing, night int) error {
	s.csv(nights[night].rows)
	p := s.open()
	p.WrapStore(func(real store.Store) store.Store {
		failing.Store = real
		return failing
	})
	_, err := p.Run(s.t.Context(), pipeline.RunOptions{})
	if err == nil {
		s.sinksHold(firstNights(night + 1)...)
	} else {
		fails(s.t, err, pipeline.ExitFailed, storetest.ErrInjected.Error())
	}
	must(s.t, s.night(night))
	s.sinksHold(firstNights(night + 1)...)
	must(s.t, s.night(night+1))
	s.sinksHold(firstNights(night + 2)...)

	_, verifyErr := s.open().Verify(s.t.Context(), pipeline.VerifyOptions{})
	must(s.t, verifyErr)
	parts := 0
	for _, name := range s.stateFiles() {
		if strings.HasSuffix(name, ".part") {
			parts++
		}
	}
	if parts > 3 {
		s.t.Errorf("two logs and a snapshot are retained, but the state holds %q", s.stateFiles())
	}
	return err
}

var harms = map[string]func(path string, data []byte) error{
	"flip": func(path string, data []byte) error {
		data[len(data)/2] ^= 1
		return os.WriteFile(path, data, 0o600)
	},
	"cut":    func(path string, data []byte) error { return os.Truncate(path, int64(len(data)-2)) },
	"remove": func(path string, _ []byte) error { return os.Remove(path) },
}

// waysOut are what the messages offer. Each starts with the fourth night's load
// in the source, and returns the nights that the sinks must then hold.
var waysOut = map[string]func(s *site, sent []int) []int{
	"recover": func(s *site, _ []int) []int {
		_, err := s.open().Recover(s.t.Context(), pipeline.RecoverOptions{Table: "t"})
		must(s.t, err)
		must(s.t, s.night(3))
		return firstNights(4)
	},
	"baseline": func(s *site, sent []int) []int {
		_, err := s.try(pipeline.RunOptions{Baseline: true})
		must(s.t, err)
		return sent
	},
}

func (s *site) goesOn(sent []int) {
	s.t.Helper()
	s.sinksHold(sent...)
	must(s.t, s.night(4))
	s.sinksHold(append(slices.Clone(sent), 4)...)
	_, err := s.open().Verify(s.t.Context(), pipeline.VerifyOptions{Topic: true})
	if !slices.Contains(sent, 3) { // a baseline has skipped that night
		fails(s.t, err, pipeline.ExitDamaged, "producer repair t")
		_, err = s.tryRepair(pipeline.RepairOptions{})
		must(s.t, err)
		_, err = s.open().Verify(s.t.Context(), pipeline.VerifyOptions{Topic: true})
	}
	must(s.t, err)
}

// filesWithContent returns the manifests and parts, in an order that is the same for every site.
func (s *site) filesWithContent() []string {
	return slices.DeleteFunc(s.stateFiles(), func(name string) bool {
		return !strings.HasSuffix(name, ".json") && !strings.HasSuffix(name, ".part")
	})
}

func TestEveryStateFileMayBeDamaged(t *testing.T) {
	t.Parallel()
	const files = 6 // three manifests, two logs and a snapshot
	for harm, do := range harms {
		for way, out := range waysOut {
			for i := range files {
				t.Run(fmt.Sprint(harm, " ", i, " ", way), func(t *testing.T) {
					t.Parallel()
					s := faultSite(t, 3)
					equal(t, len(s.filesWithContent()), files)
					path := s.filesWithContent()[i]
					data, err := os.ReadFile(path)
					must(t, errors.Join(err, do(path, data)))

					message := []string{"from a backup", "producer recover", "--baseline"}
					_, err = s.open().Verify(t.Context(), pipeline.VerifyOptions{})
					fails(t, err, pipeline.ExitDamaged, message...)

					// A run needs the newest manifest and snapshot; with those sound, it may get through.
					err = s.night(3)
					sent := firstNights(3)
					if _, absent := os.Stat(s.path("out", "t", "0000000004.avro")); err == nil || absent == nil {
						sent = firstNights(4)
					}
					if err != nil {
						fails(t, err, pipeline.ExitDamaged, message...)
					}
					s.sinksHold(sent...)
					if way == "baseline" {
						must(t, os.Rename(s.path("state", "erp", "t"), s.path("damaged")))
					}
					s.goesOn(out(s, sent))
				})
			}
		}
	}
}

func TestEmptyStateFilesMayBeLost(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{"head", "pruned"} {
		t.Run(dir, func(t *testing.T) {
			s := faultSite(t, 3)
			must(t, os.RemoveAll(s.path("state", "erp", "t", dir)))
			must(t, s.night(3))
			s.goesOn(firstNights(4))
		})
	}
}

func TestStateFromAnOldBackup(t *testing.T) {
	t.Parallel()
	for way, out := range waysOut {
		t.Run(way, func(t *testing.T) {
			s := faultSite(t, 1)
			must(t, os.CopyFS(s.path("backup"), os.DirFS(s.path("state"))))
			must(t, errors.Join(s.night(1), s.night(2)))
			must(t, errors.Join(os.RemoveAll(s.path("state")), os.Rename(s.path("backup"), s.path("state"))))
			s.csv(nights[3].rows)
			s.refuses(pipeline.ExitDamaged, "it has run 3, but the newest stored run is 1", "producer recover t", "producer run --baseline t")
			s.sinksHold(firstNights(3)...)
			s.goesOn(out(s, firstNights(3)))
		})
	}
}

func TestLostManifestsAreNoFirstRun(t *testing.T) {
	t.Parallel()
	s := faultSite(t, 1)
	must(t, os.RemoveAll(s.path("state", "erp", "t", "runs")))
	s.brokers, s.top = nil, "" // so that no sink gives it away
	fails(t, s.night(1), pipeline.ExitDamaged, "is missing")
}
