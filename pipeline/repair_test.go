package pipeline_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/pipeline"
)

func (s *site) tryRepair(o pipeline.RepairOptions) (pipeline.Repaired, error) {
	o.Table = "t"
	results, err := s.open().Repair(s.t.Context(), o)
	return results[0], err
}

// repairs expects a repair to succeed and to add exactly these records to the topic, and a second one to add none.
func (s *site) repairs(want ...string) []testenv.Event {
	s.t.Helper()
	repair := func(dry bool) func() error {
		return func() error {
			_, err := s.tryRepair(pipeline.RepairOptions{DryRun: dry})
			return err
		}
	}
	before := s.stateFiles()
	s.sends(repair(true))
	equal(s.t, s.stateFiles(), before)
	events := s.sends(repair(false), want...)
	after := s.stateFiles()
	s.sends(repair(false))
	equal(s.t, s.stateFiles(), after)
	return events
}

// addsUp expects the topic to equal the newest run.
func (s *site) addsUp() {
	s.t.Helper()
	histories, err := s.open().Runs(s.t.Context(), pipeline.RunsOptions{Last: 1})
	must(s.t, err)
	equal(s.t, s.verify().TopicRun, histories[0].Runs[0].Run)
}

// isWhole expects the topic to serve every command again. The source must hold these rows.
func (s *site) isWhole(rows string) {
	s.t.Helper()
	equal(s.t, s.folded(s.topic()), rows)
	s.addsUp()
	s.run()
	s.loseState()
	s.recover()
	s.csv(rows + " 9,new")
	s.run("c 9")
	s.addsUp()
	var tailed int
	must(s.t, s.open().Tail(s.t.Context(), pipeline.TailOptions{Table: "t"}, func(pipeline.Event) error { tailed++; return nil }))
	equal(s.t, tailed, len(s.events(s.topic())))
}

func (s *site) wantsRepair(r pipeline.Result) {
	s.t.Helper()
	if r.Remedy == nil || len(*r.Remedy) != 1 || !strings.HasPrefix((*r.Remedy)[0], "producer repair t -c ") {
		s.t.Fatalf("the remedy is %v, for %s", r.Remedy, r.Error)
	}
}

func TestLostMarkersAreMadeAnew(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(topicSite){
		"all":        func(s topicSite) { s.drop(s.runsTopic()) },
		"the oldest": func(s topicSite) { s.trim(s.runsTopic(), 0, 2) },
		"each":       func(s topicSite) { s.trim(s.runsTopic(), 0, 4) },
		"the newest": func(s topicSite) {
			var old []*kgo.Record
			must(s.t, testenv.Records(s.t.Context(), s.brokers, s.runsTopic(), func(r *kgo.Record) error {
				old = append(old, &kgo.Record{Topic: r.Topic, Value: r.Value})
				return nil
			}))
			s.drop(s.runsTopic())
			s.create(s.runsTopic(), 1, map[string]*string{"retention.ms": new("-1")})
			must(s.t, s.client.ProduceSync(s.t.Context(), old[:2]...).FirstErr())
		},
	} {
		for _, registry := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", registry: ", registry), func(t *testing.T) {
				s := newTopicSite(t)
				if registry {
					s.withRegistry()
				}
				s.kafka += ", start: beginning"
				lose(s.twoRuns())
				s.wantsRepair(s.stops(pipeline.ExitDamaged))
				s.csv("1,x 2,b 3,d")
				s.wantsRepair(s.stops(pipeline.ExitDamaged))
				s.repairs("c 3", "u 3")
				s.isWhole("1,x 2,b 3,d")
			})
		}
	}
}

func TestStartNowIsObeyedOnce(t *testing.T) {
	s := newTopicSite(t)
	s.kafka += ", start: now"
	s.run()
	s.csv("1,x 2,b")
	s.run("u 1")
	s.drop(s.runsTopic())
	s.csv("1,x 2,b 3,c")
	s.wantsRepair(s.stops(pipeline.ExitDamaged))
	s.repairs("c 2", "c 3")
	s.drop(s.topic(), s.runsTopic())
	s.refills()
}

func TestATopicThatHasLostRecordsGetsTheSnapshot(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(topicSite){
		"deleted":   func(s topicSite) { s.drop(s.topic()) },
		"recreated": func(s topicSite) { s.drop(s.topic()); s.create(s.topic(), 2, nil) },
		"trimmed": func(s topicSite) {
			first := s.events(s.topic())[0]
			s.set(s.topic(), "cleanup.policy", "delete")
			s.trim(s.topic(), first.Partition, -1)
			s.succeeds()
			_, err := s.open().Verify(s.t.Context(), pipeline.VerifyOptions{Topic: true})
			fails(s.t, err, pipeline.ExitDamaged, "are missing", "producer repair t")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTopicSite(t).twoRuns()
			lose(s)
			_, _ = s.try(pipeline.RunOptions{})
			s.repairs("r 1", "r 2", "r 3")
			s.isWhole("1,x 2,b 3,c")
		})
	}
}

func TestRepairSendsWhatABaselineHasSkipped(t *testing.T) {
	s := csvSite(t)
	s.top = "files: out"
	s.csv("1,a 2,b 3,c 4,d 5,e")
	s.run(anything)
	s.csv("1,x 4,y 5,e 6,f")
	s.runWith(pipeline.RunOptions{Baseline: true})
	for _, sink := range []string{"kafka", "files"} {
		if !regexp.MustCompile(`a baseline sends nothing.*sink=` + sink).MatchString(s.log.String()) {
			t.Errorf("no warning names %s: %s", sink, s.log.String())
		}
	}
	s.csv("1,x 4,z 5,e 6,f")
	s.run("u 4")

	events := s.repairs("u 1", "d 2", "t 2", "d 3", "t 3", "c 6")
	equal(t, []any{events[0].ID, events[0].Before["v"], events[0].Replay}, []any{"4:1", "a", false})
	equal(t, []string{s.fileOps(4), s.fileOps(5)}, []string{"", "uddc"})
	must(t, s.replay(pipeline.ReplayOptions{From: 3}))
	must(t, s.replay(pipeline.ReplayOptions{Snapshot: true, To: 2, Topic: s.name + ".aside"}))
	equal(t, s.folded(s.name+".aside"), "1,x 4,y 5,e 6,f")
	s.isWhole("1,x 4,z 5,e 6,f")
}

func TestRepairIsGuarded(t *testing.T) {
	s := csvSite(t)
	s.csv(numbered(200, "a"))
	s.run(anything)
	s.csv(numbered(50, "a"))
	s.runWith(pipeline.RunOptions{Baseline: true})
	for _, most := range []*int64{nil, new(int64(149))} {
		s.sends(func() error {
			r, err := s.tryRepair(pipeline.RepairOptions{Allow: pipeline.Allow{MaxDeletes: most}})
			fails(t, err, pipeline.ExitRefused, "the repair would delete 150 of 200 rows", "--max-deletes 150")
			equal(t, []any{r.Would.Deletes, r.Remedy == nil, r.Run}, []any{int64(150), true, int64(2)})
			return nil
		})
	}
	r, err := s.tryRepair(pipeline.RepairOptions{Allow: pipeline.Allow{MaxDeletes: new(int64(150))}})
	must(t, err)
	equal(t, r.Sinks[0].Deletes, 150)
	s.addsUp()
}

func TestADeliveryThatCannotBeFinishedIsClosed(t *testing.T) {
	s := csvSite(t)
	const rows = 3000
	s.top = "memory: 8MiB\nkeep_runs: 1\nkeep_snapshots: 1"
	s.csv(numbered(rows, strings.Repeat("a", 2000)))
	s.storeOnly()
	must(t, os.CopyFS(s.path("sound"), os.DirFS(s.path("state"))))
	s.cutShort(1)
	s.loseState()
	must(t, os.Rename(s.path("sound"), s.path("state")))
	s.csv(numbered(rows, "b"))
	s.storeOnly()
	s.storeOnly()

	r, err := s.try(pipeline.RunOptions{})
	fails(t, err, pipeline.ExitDamaged, "cannot be finished")
	s.wantsRepair(r)
	equal(t, s.recover(), pipeline.Recovered{Table: "t", Run: 4, Rows: rows, Intact: true})
	equal(t, len(s.repairs(anything)), rows)
	s.addsUp()
}

func TestRepairRefusesStateThatIsBehind(t *testing.T) {
	t.Parallel()
	for _, markersLost := range []bool{false, true} {
		t.Run(fmt.Sprint("markers lost: ", markersLost), func(t *testing.T) {
			s := newTopicSite(t)
			s.run("c 1", "c 2")
			s.run()
			must(t, os.CopyFS(s.path("old"), os.DirFS(s.path("state"))))
			s.csv("1,x 2,b")
			s.run("u 1")
			s.loseState()
			must(t, os.Rename(s.path("old"), s.path("state")))
			if markersLost {
				s.drop(s.runsTopic())
			}
			s.sends(func() error {
				r, err := s.tryRepair(pipeline.RepairOptions{})
				fails(t, err, pipeline.ExitDamaged, "run 3, but the newest stored run is 2", "producer run --baseline t")
				equal(t, r.Remedy, nil)
				return nil
			})
			s.csv("1,x 3,c")
			_, _ = s.try(pipeline.RunOptions{Baseline: true})
			for _, e := range s.repairs("d 2", "t 2", "c 3") {
				equal(t, strings.HasPrefix(e.ID, "5:"), true)
			}
			s.isWhole("1,x 3,c")
		})
	}
}

func TestABaselineAfterLostStateKeepsTheTopicsKeys(t *testing.T) {
	s := newTopicSite(t)
	table := s.table
	s.table += ", topic: " + s.name + ".former" // which stays the records' namespace
	_, err := s.try(pipeline.RunOptions{})
	must(t, err)
	s.table = table
	s.run("c 1", "c 2")
	s.loseState()
	s.csv("1,x 2,b")
	s.runWith(pipeline.RunOptions{Baseline: true})
	s.repairs("u 1")
	s.isWhole("1,x 2,b")
}

func TestRecordsOfAForgottenSchemaAreReplaced(t *testing.T) {
	s := newTopicSite(t)
	s.run("c 1", "c 2")
	s.write("t.csv", "id,v,w\n1,a,\n2,b,\n")
	s.table += `, types: {w: {null_if: [""]}}`
	s.run()
	s.loseState()
	s.recover()
	s.run()
	s.drop(s.runsTopic())
	s.write("t.csv", "id,v,w\n1,a,x\n")
	s.wantsRepair(s.stops(pipeline.ExitDamaged))
	_, err := s.tryRepair(pipeline.RepairOptions{})
	must(t, err)
	s.addsUp()
}

func TestAFolderIsRepaired(t *testing.T) {
	s := csvSite(t)
	s.brokers = nil
	run := func(top, rows string) (pipeline.Result, error) {
		s.top = top
		s.csv(rows)
		return s.try(pipeline.RunOptions{})
	}
	away := func(keep string, loads ...string) pipeline.RepairedSink {
		for _, rows := range loads {
			_, err := run(keep, rows)
			must(t, err)
		}
		r, _ := run(keep+"\nfiles: out", loads[len(loads)-1])
		s.wantsRepair(r)
		repaired, err := s.tryRepair(pipeline.RepairOptions{Sink: "files"})
		must(t, err)
		return repaired.Sinks[0]
	}
	_, err := run("files: out", "1,a 2,b")
	must(t, err)

	must(t, os.Remove(s.path("out", "t", "_position.json")))
	away("", "1,x 2,b")
	equal(t, s.fileOps(2), "u")

	equal(t, away("keep_runs: 1\nkeep_snapshots: 9", "1,y 2,b", "1,z 3,c").Note, "the net of what it missed")
	equal(t, s.fileOps(6), "udc")

	equal(t, away("keep_runs: 1\nkeep_snapshots: 1", "1,z", "1,w").Note, "skips whatever it lacks of runs 7 to 9")
	if !regexp.MustCompile(`skipping .* runs 7 to 9.* sink=files`).MatchString(s.log.String()) {
		t.Errorf("the log is %s", s.log.String())
	}
	_, err = run("files: out", "1,w 2,b")
	must(t, err)
	equal(t, s.fileOps(10), "c")

	_, err = s.tryRepair(pipeline.RepairOptions{Sink: "kafka"})
	fails(t, err, pipeline.ExitConfig, `no sink "kafka"`, `"files"`)
}

func TestASinkThatWasAwayForABaselineIsToldAndRepaired(t *testing.T) {
	s := csvSite(t)
	s.top = "files: out"
	s.csv("1,a 2,b")
	s.run("c 1", "c 2")
	s.top = ""
	s.csv("1,x 2,b")
	s.runWith(pipeline.RunOptions{Baseline: true})
	s.top = "files: out"
	s.run()
	if !regexp.MustCompile(`a baseline sends nothing.*sink=files`).MatchString(s.log.String()) {
		t.Errorf("the log is %s", s.log.String())
	}
	s.repairs("u 1")
	equal(t, s.fileOps(5), "u")
}

func TestAnOldPositionDoesNotWipeARepairsFile(t *testing.T) {
	s := csvSite(t)
	s.brokers, s.top = nil, "files: out"
	var positions []string
	for _, rows := range []string{"1,a", "1,x"} {
		s.csv(rows)
		_, err := s.try(pipeline.RunOptions{Baseline: rows == "1,x"})
		must(t, err)
		position, err := os.ReadFile(s.path("out", "t", "_position.json"))
		must(t, err)
		positions = append(positions, string(position))
	}
	_, err := s.tryRepair(pipeline.RepairOptions{})
	must(t, err)
	for _, old := range slices.Backward(positions) {
		s.write("out/t/_position.json", old)
		must(t, s.runError())
		equal(t, s.fileOps(3), "u")
	}
}

func TestRecordsFromBeforeARecoveryAreRead(t *testing.T) {
	s := newTopicSite(t)
	s.run("c 1", "c 2")
	must(t, os.CopyFS(s.path("old"), os.DirFS(s.path("state"))))
	s.write("t.csv", "id,v,w\n1,a,x\n2,b,y\n")
	s.run("u 1", "u 2")
	s.run()
	s.loseState()
	must(t, os.Rename(s.path("old"), s.path("state")))
	s.recover()
	s.run()
	s.drop(s.runsTopic())
	s.write("t.csv", "id,v,w\n1,a,x\n")
	s.wantsRepair(s.stops(pipeline.ExitDamaged))
	equal(t, s.repairs("d 2", "t 2")[0].Before["w"], any("y"))
	s.addsUp()
}

func TestRecordsOfASchemaThatHasReturnedAreRead(t *testing.T) {
	s := newTopicSite(t)
	s.run("c 1", "c 2")
	s.write("t.csv", "id,v,w\n1,a,x\n2,b,y\n")
	s.run("u 1", "u 2")
	s.loseState()
	s.recover()
	s.csv("1,a 2,c")
	s.runWith(pipeline.RunOptions{Allow: pipeline.Allow{SchemaChange: true}}, "u 2")
	s.drop(s.runsTopic())
	s.csv("1,a 2,d")
	s.wantsRepair(s.stops(pipeline.ExitDamaged))
	s.repairs("u 2")
	s.addsUp()
}

func TestATopicThatBeginsAtALaterBaselineIsMadeWhole(t *testing.T) {
	s := newTopicSite(t)
	s.run("c 1", "c 2")
	s.loseState()
	s.runWith(pipeline.RunOptions{Baseline: true})
	kafka := s.kafka

	s.kafka = kafka + ", topic: '{name}.second', start: beginning"
	s.run()
	_, err := s.open().Verify(t.Context(), pipeline.VerifyOptions{Topic: true})
	fails(t, err, pipeline.ExitDamaged, "2 rows are missing", "producer repair t")
	_, err = s.tryRepair(pipeline.RepairOptions{})
	must(t, err)
	equal(t, s.folded(s.name+".second"), "1,a 2,b")
	s.addsUp()

	s.kafka = kafka + ", topic: '{name}.third'"
	s.run()
	equal(t, s.folded(s.name+".third"), "1,a 2,b")
}

func TestNewMarkersRememberThatLostRecordsWereMadeUpFor(t *testing.T) {
	s := newTopicSite(t).twoRuns()
	s.set(s.topic(), "cleanup.policy", "delete")
	s.trim(s.topic(), s.events(s.topic())[0].Partition, -1)
	s.repairs("r 1", "r 2")
	s.trim(s.runsTopic(), 0, 5)
	s.repairs()
	s.addsUp()
}
