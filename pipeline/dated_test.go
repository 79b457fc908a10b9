package pipeline_test

import (
	"os"
	"testing"

	"github.com/fulldelta/fulldelta/pipeline"
)

func TestDatedFiles(t *testing.T) {
	s := csvSite(t)
	s.table = `source: {file: "p_{date}.csv"}, key: [id]`
	s.refuses(pipeline.ExitConfig, "no file matches")
	s.write("p_2026-03-03.csv", "id,v\n1,c\n")
	s.write("p_20260301.csv", "id,v\n1,a\n")
	s.write("p_latest.csv", "id,v\n9,z\n")
	events := s.runWith(pipeline.RunOptions{Batch: "b"}, "c 1", "u 1")
	equal(t, []int64{events[0].Time, events[1].Time, events[1].Run}, []int64{march(1).UnixMilli(), march(3).UnixMilli(), 2})
	s.run()

	s.write("p_2026-03-02.csv", "id,v\n1,b\n")
	s.refuses(pipeline.ExitRefused, "p_2026-03-02.csv", "older than run 2")
	must(t, os.Remove(s.path("p_2026-03-02.csv")))

	// A bad file stops the series where it is, and those before it are delivered.
	s.write("p_2026-03-04.csv", "id,v\n1,d\n")
	s.write("p_2026-03-05.csv", "id,v\n1,e\n1,e\n")
	s.sends(func() error {
		_, err := s.try(pipeline.RunOptions{Batch: "b"})
		fails(t, err, pipeline.ExitRefused, "twice")
		return nil
	}, "u 1")

	// Neither a revert nor a recovery gets in the way of the files that follow.
	_, err := s.open().Revert(t.Context(), pipeline.RevertOptions{Table: "t", To: 1})
	must(t, err)
	s.loseState()
	s.recover()
	s.write("p_2026-03-05.csv", "id,v\n1,e\n")
	holds(t, s.run("u 1")[0].Before, row{"v": "a"})
}
