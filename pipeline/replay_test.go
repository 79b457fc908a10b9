package pipeline_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/pipeline"
)

var fourLoads = []string{"1,a 2,b 3,c", "1,x 2,b 4,d", "1,y 3,back 4,d", "1,z 4,d 5,e"}

func march(day int) time.Time { return time.Date(2026, 3, day, 0, 0, 0, 0, time.UTC) }

// fourRuns has run each of fourLoads, on the first days of March. Only the newest
// snapshot is kept, and the source is gone.
func fourRuns(t *testing.T) *site {
	s := csvSite(t)
	s.top = "keep_snapshots: 1"
	for i, rows := range fourLoads {
		s.csv(rows)
		s.runWith(pipeline.RunOptions{ChangeTime: march(i + 1)}, anything)
	}
	s.table = "source: {file: gone.csv}, key: [id]"
	return s
}

func (s *site) replay(o pipeline.ReplayOptions) error {
	o.Table = "t"
	_, err := s.open().Replay(s.t.Context(), o)
	return err
}

func TestReplayGivesTheOriginalEvents(t *testing.T) {
	s := fourRuns(t)
	want := slices.DeleteFunc(s.events(s.topic()), func(e testenv.Event) bool { return e.ID[0] != '2' && e.ID[0] != '3' })
	equal(t, len(want), 8)
	for i := range want {
		want[i].Offset, want[i].Replay = 0, true
	}
	for i, o := range []pipeline.ReplayOptions{{From: 2, To: 3}, {Since: march(1).Add(time.Second), To: 3}} {
		o.Topic = fmt.Sprint(s.name, ".again", i)
		s.sends(func() error { return s.replay(o) })
		got := s.events(o.Topic)
		for i := range got {
			got[i].Offset = 0
		}
		equal(t, got, want)
	}
}

func TestReplayOfEachSnapshot(t *testing.T) {
	s := fourRuns(t)
	for i, rows := range fourLoads {
		topic := fmt.Sprint(s.name, ".asof", i)
		must(t, s.replay(pipeline.ReplayOptions{Snapshot: true, To: int64(i + 1), Topic: topic}))
		equal(t, s.folded(topic), rows)
		first := s.events(topic)[0]
		equal(t, []string{first.Op, first.ID}, []string{"r", fmt.Sprint(i+1, ":s:1")})
	}
}

func TestReplayOnTheLiveTopic(t *testing.T) {
	s := fourRuns(t)
	for _, e := range s.sends(func() error { return s.replay(pipeline.ReplayOptions{From: 4}) }, "u 1", "d 3", "t 3", "c 5") {
		equal(t, e.Replay, true)
	}
	s.sends(func() error { return s.replay(pipeline.ReplayOptions{From: 1}) }, anything)
	equal(t, s.folded(s.topic()), fourLoads[3])
	s.table = "source: {file: t.csv}, key: [id]"
	s.run() // no position has moved
}

func TestReplayRefusals(t *testing.T) {
	s := fourRuns(t)
	s.top = "keep_runs: 2\nkeep_snapshots: 1"
	_, err := s.open().Prune(t.Context(), nil)
	must(t, err)
	for message, o := range map[string]pipeline.ReplayOptions{
		"stops short of run 4":          {From: 3, To: 3},
		"send it to another":            {Snapshot: true, To: 3},
		"no run 9":                      {From: 3, To: 9},
		"--from 5 is after":             {From: 5},
		"no run is that recent":         {Since: march(9)},
		"say what to replay":            {},
		"run 2 are no longer stored":    {From: 2},
		"run 1":                         {Snapshot: true, To: 1, Topic: s.name + ".x"},
		"--topic: a topic's name takes": {From: 3, Topic: "a b"},
	} {
		s.sends(func() error { fails(t, s.replay(o), pipeline.ExitConfig, message); return nil })
	}
}

func TestRevert(t *testing.T) {
	s := fourRuns(t)
	events := s.sends(func() error {
		_, err := s.open().Revert(t.Context(), pipeline.RevertOptions{Table: "t", To: 2})
		return err
	}, "u 1", "c 2", "d 5", "t 5")
	equal(t, events[0].Before["v"], any("z"))
	equal(t, events[0].Replay, false)
	equal(t, s.folded(s.topic()), fourLoads[1])
}

func TestRevertIsGuarded(t *testing.T) {
	s := csvSite(t)
	s.csv(numbered(10, "a"))
	s.run(anything)
	s.csv(numbered(500, "a"))
	s.run(anything)
	o := pipeline.RevertOptions{Table: "t", To: 1}
	_, err := s.open().Revert(t.Context(), o)
	fails(t, err, pipeline.ExitRefused, "490 of 500", "--allow-deletes")
	o.Allow.Deletes = true
	_, err = s.open().Revert(t.Context(), o)
	must(t, err)
	equal(t, s.folded(s.topic()), numbered(10, "a"))
}

func TestShow(t *testing.T) {
	s := fourRuns(t)
	show := func(o pipeline.ShowOptions) (list []string) {
		o.Table = "t"
		must(t, s.open().Show(t.Context(), o, func(e pipeline.Event) error {
			list = append(list, e.ID+" "+e.Op+" "+e.Key[0].Text)
			return nil
		}))
		return list
	}
	equal(t, show(pipeline.ShowOptions{}), []string{"4:1 u 1", "4:2 d 3", "4:3 c 5"})
	equal(t, show(pipeline.ShowOptions{Run: 2}), []string{"2:1 u 1", "2:2 d 3", "2:3 c 4"})
	equal(t, show(pipeline.ShowOptions{Key: []string{"3"}}), []string{"1:3 c 3", "2:2 d 3", "3:3 c 3", "4:2 d 3"})
	equal(t, show(pipeline.ShowOptions{Key: []string{"03"}}), nil)
}

func TestOffsetsOfARun(t *testing.T) {
	s := fourRuns(t)
	histories, err := s.open().Runs(t.Context(), pipeline.RunsOptions{Offsets: true})
	must(t, err)
	third := histories[0].Runs[2]
	for _, e := range s.events(s.topic()) {
		equal(t, e.Offset >= third.Offsets[e.Partition], e.ID[0] >= '3')
	}
}
