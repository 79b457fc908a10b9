package pipeline_test

import (
	"os"
	"testing"

	"github.com/fulldelta/fulldelta/pipeline"
)

func TestASinkThatIsDownCatchesUp(t *testing.T) {
	s := csvSite(t)
	up := s.brokers
	const settings = "files: {dir: out}\nkeep_runs: 1\nkeep_snapshots: 1"
	s.top = settings
	s.csv(fourLoads[0])
	s.run(anything)

	s.brokers, s.top = []string{closedPort(t)}, settings+"\nretry_for: 0s"
	for i, rows := range fourLoads[1:] {
		s.csv(rows)
		r, err := s.try(pipeline.RunOptions{})
		fails(t, err, pipeline.ExitFailed, "kafka: ", "the next run delivers them")
		equal(t, []any{r.Run, *r.Retryable}, []any{int64(i + 2), true})
	}
	equal(t, s.fileOps(4), "udc")

	s.brokers, s.top = up, settings
	histories, err := s.open().Runs(t.Context(), pipeline.RunsOptions{})
	must(t, err)
	equal(t, histories[0].Sinks, []pipeline.SinkStatus{{Sink: "kafka", Run: 1, Pending: 3}, {Sink: "files", Run: 4}})
	s.run("u 1", "u 1", "u 1", "d 2", "t 2", "d 3", "t 3", "c 3", "d 3", "t 3", "c 4", "c 5")
	fails(t, s.replay(pipeline.ReplayOptions{From: 4}), pipeline.ExitConfig, "no longer stored")
}

func TestASinkAddedLater(t *testing.T) {
	t.Parallel()
	everyRun := []string{"c 1", "u 1", "c 2", "d 2", "t 2", "c 3"}
	for name, c := range map[string]struct {
		top, start string
		want       []string
	}{
		"all runs are retained": {"", "", everyRun},
		"the first is pruned":   {"keep_runs: 1", "", []string{"r 1", "c 3"}},
		"from the beginning":    {"", ", start: beginning", everyRun},
		"from the snapshot":     {"", ", start: snapshot", []string{"r 1", "c 3"}},
		"from now":              {"", ", start: now", []string{"c 3"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := csvSite(t)
			s.top, s.kafka = c.top, s.kafka+c.start
			for _, rows := range []string{"1,a 2,b", "1,x"} {
				s.csv(rows)
				s.storeOnly()
			}
			s.csv("1,x 3,c")
			s.run(c.want...)
			s.run()
		})
	}
}

func TestASinkWhoseRunsWerePruned(t *testing.T) {
	s := csvSite(t)
	s.brokers = nil
	run := func(top, rows string) error {
		s.top = "keep_runs: 1\n" + top
		s.csv(rows)
		_, err := s.try(pipeline.RunOptions{})
		return err
	}
	must(t, run("files: out", "1,a"))
	must(t, run("", "1,b"))
	must(t, run("", "1,c"))
	fails(t, run("files: out", "1,d"), pipeline.ExitDamaged, "no longer stored", "producer repair t")
	must(t, os.Remove(s.path("out", "t", "_position.json")))
	fails(t, run("files: out", "1,d"), pipeline.ExitDamaged, "no record of which runs", "producer repair t")
	must(t, os.RemoveAll(s.path("out")))
	must(t, run("files: out", "1,e"))
	equal(t, []string{s.fileOps(5), s.fileOps(6)}, []string{"r", "u"})
}

func TestABatchRunsOnce(t *testing.T) {
	s := csvSite(t)
	s.csv("1,a")
	s.runWith(pipeline.RunOptions{Batch: "monday"}, "c 1")
	s.csv("1,b")
	s.runWith(pipeline.RunOptions{Batch: "monday"})
	s.runWith(pipeline.RunOptions{Batch: "tuesday"}, "u 1")
	r, err := s.try(pipeline.RunOptions{Batch: "monday"})
	must(t, err)
	equal(t, []any{r.Run, r.Inserts, r.Repeated}, []any{int64(1), int64(1), true})
}

func TestChangeTimesAscend(t *testing.T) {
	s := csvSite(t)
	s.csv("1,a")
	future := march(1).AddDate(100, 0, 0)
	equal(t, s.runWith(pipeline.RunOptions{ChangeTime: future, Allow: pipeline.Allow{Future: true}}, "c 1")[0].Time, future.UnixMilli())
	s.csv("1,b")
	_, err := s.try(pipeline.RunOptions{ChangeTime: future})
	fails(t, err, pipeline.ExitConfig, "not later than that of run 1")
	equal(t, s.run("u 1")[0].Time, future.UnixMilli()+1)
}

func TestMassUpdates(t *testing.T) {
	s := csvSite(t)
	s.csv(numbered(200, "a"))
	s.run(anything)
	s.csv(numbered(200, "b"))
	s.run(anything) // no limit unless one is set
	s.table += ", max_update_percent: 50"
	s.csv(numbered(200, "c"))
	s.refuses(pipeline.ExitRefused, "update 200 of 200 rows", `"00000"`, "--allow-updates")
	equal(t, len(s.runWith(pipeline.RunOptions{Allow: pipeline.Allow{Updates: true}}, anything)), 200)
}

func TestANarrowedFilter(t *testing.T) {
	s := postgresSite(t, `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3), (4)`)
	where := func(condition string) { s.table = `source: {connection: db, table: t, where: "` + condition + `"}` }
	where("id < 4")
	s.run("c 1", "c 2", "c 3")
	where("id < 3")
	s.refuses(pipeline.ExitRefused, "delete 1 of 3 rows", "keys 3", "edited", "--allow-deletes")
	s.refuses(pipeline.ExitRefused, "edited")
	s.runWith(pipeline.RunOptions{Allow: pipeline.Allow{Deletes: true}}, "d 3", "t 3")
	where("id < 5")
	s.run("c 3", "c 4")
	where("id  <  5")
	s.sql(`DELETE FROM t WHERE id = 1`)
	s.run("d 1", "t 1")
}
