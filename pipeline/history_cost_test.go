package pipeline_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/fulldelta/fulldelta/internal/dev/storetest"
	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/internal/store"
	"github.com/fulldelta/fulldelta/pipeline"
)

func nthDay(n int) string { return time.Date(2019, 12, n, 0, 0, 0, 0, time.UTC).Format(time.DateOnly) }

// countedSite has its state and its sink in a bucket that lists five names at a time. Its test cannot be parallel.
func countedSite(t *testing.T, settings string) (*site, testenv.Bucket, *atomic.Int64) {
	usual := store.PageSize
	store.PageSize = 5
	t.Cleanup(func() { store.PageSize = usual })
	b, s, requests := testenv.S3(t), &site{t: t, dir: t.TempDir(), name: testenv.Name(t)}, new(atomic.Int64)
	s.top = fmt.Sprintf("%s\nfiles: {dir: %q}", settings, b.URL()+"/changes")
	s.keepIn(b.Through(t, func(*http.Request) testenv.Mishap {
		requests.Add(1)
		return nil
	}))
	return s, b, requests
}

// stores does a run that must leave the table at that number.
func (s *site) stores(run int, o pipeline.RunOptions) pipeline.Result {
	s.t.Helper()
	r, err := s.try(o)
	must(s.t, err)
	equal(s.t, r.Run, int64(run))
	return r
}

func TestANightCostsTheSameAfterALongHistory(t *testing.T) {
	s, b, requests := countedSite(t, "keep_runs: 3")
	s.table = fmt.Sprintf(`source: {file: "%s/in/{date}"}, key: [id]`, b.URL())
	days := 0
	runUpTo := func(run int) int64 {
		for days < run {
			days++
			upload(t, b, "in/"+nthDay(days)+"/t.csv", fmt.Sprintf("id,v\n1,%d\n", days))
		}
		requests.Store(0)
		s.stores(run, pipeline.RunOptions{})
		return requests.Load()
	}
	night := func(run int) int64 {
		runUpTo(run - 1)
		// A bucket lists whole seconds, and ten runs can fit into one. The night's file must show as later than they are.
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
		return runUpTo(run)
	}
	if early, late := night(25), night(35); late > early {
		t.Errorf("run 25 made %d requests, and run 35 made %d", early, late)
	}

	// What a run no longer lists, verify does.
	remove := func(run int) {
		name := fmt.Sprintf("%s/%s/t/runs/%010d.json", b.Prefix, s.name, run)
		must(t, s3Client(t, b).RemoveObject(t.Context(), b.Name, name, minio.RemoveObjectOptions{}))
	}
	_, err := s.open().Verify(t.Context(), pipeline.VerifyOptions{})
	must(t, err)
	remove(12)
	runUpTo(36)
	_, err = s.open().Verify(t.Context(), pipeline.VerifyOptions{})
	fails(t, err, pipeline.ExitDamaged, "manifests of this table")
	remove(36)
	_, err = s.try(pipeline.RunOptions{})
	fails(t, err, pipeline.ExitDamaged)
}

// readCounter counts the manifests that are read.
type readCounter struct {
	store.Store
	manifests *atomic.Int64
}

func (c readCounter) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if strings.Contains(name, "/runs/") {
		c.manifests.Add(1)
	}
	return c.Store.Get(ctx, name)
}

func TestABatchIsFoundWithoutReadingEveryRun(t *testing.T) {
	s := &site{t: t, dir: t.TempDir(), name: testenv.Name(t), top: "keep_runs: 105\nfiles: {dir: changes}", table: "source: {file: t.csv}, key: [id]"}
	memory, reads := new(storetest.Memory), new(atomic.Int64)
	p := s.open()
	p.WrapStore(func(store.Store) store.Store { return readCounter{memory, reads} })
	run := func(batch int) pipeline.Result {
		reads.Store(0)
		results, err := p.Run(t.Context(), pipeline.RunOptions{Batch: fmt.Sprint("night ", batch)})
		must(t, err)
		return results[0]
	}
	var early int64
	for n := 1; n <= 110; n++ {
		s.csv(fmt.Sprint("1,", n))
		equal(t, run(n).Run, int64(n))
		if n == 10 {
			early = reads.Load()
		}
	}
	if late := reads.Load(); late > early+1 { // one for each 100 of "keep_runs"
		t.Errorf("run 10 read %d manifests, and run 110 read %d", early, late)
	}
	for _, n := range []int{110, 11, 10, 6} {
		r := run(n)
		equal(t, []any{r.Run, r.Repeated}, []any{int64(n), true})
	}
	equal(t, run(5).Run, 111)
}

func TestOldDatedFilesAreStillHeldAgainstOldRuns(t *testing.T) {
	s := &site{t: t, dir: t.TempDir(), name: testenv.Name(t), top: "files: {dir: changes}", table: `source: {file: "p_{date}.csv"}, key: [id]`}
	write := func(day int) string {
		name := "p_" + nthDay(day) + ".csv"
		s.write(name, fmt.Sprintf("id,v\n1,%d\n", day))
		return s.path(name)
	}
	date := func(path string, at time.Time) { must(t, os.Chtimes(path, at, at)) }
	for day := 1; day <= 30; day += 2 {
		write(day)
	}
	s.stores(15, pipeline.RunOptions{})

	date(write(3), time.Now().Add(time.Second))
	s.stores(0, pipeline.RunOptions{})
	equal(t, strings.Contains(s.log.String(), "has changed since it was read"), true)
	date(write(3), time.Now().Add(-time.Hour))

	late := write(4)
	date(late, time.Now().Add(time.Second))
	_, err := s.try(pipeline.RunOptions{})
	fails(t, err, pipeline.ExitRefused, nthDay(4), "has not been read")

	// A run that reads no file does not hide it.
	date(late, time.Now())
	_, err = s.open().Revert(t.Context(), pipeline.RevertOptions{Table: "t", To: 14})
	must(t, err)
	_, err = s.try(pipeline.RunOptions{})
	fails(t, err, pipeline.ExitRefused, nthDay(4), "has not been read")

	// With an old time of writing, it is left to "check".
	date(late, time.Now().Add(-time.Hour))
	s.stores(0, pipeline.RunOptions{})
	_, err = s.open().Check(t.Context(), nil)
	if err == nil || !strings.Contains(err.Error(), "has not been read") {
		t.Errorf("check gave %v", err)
	}
	must(t, os.Remove(late))
	write(31)
	s.stores(17, pipeline.RunOptions{})
	equal(t, strings.Contains(s.log.String(), "as a later one is there"), false)

	s.write("p_"+nthDay(31)+".csv", "id,v\n1,corrected\n")
	write(32)
	s.stores(18, pipeline.RunOptions{})
	equal(t, strings.Contains(s.log.String(), "as a later one is there"), true)
}

// A stranger's record among the first markers draws a warning from whoever reads that far back.
func TestLoadReadsOldMarkersOnlyForATargetThatNeedsThem(t *testing.T) {
	throughLoad(t, func(d *depot) {
		topics := d.topics()
		must(d.t, topics.client.ProduceSync(d.t.Context(), &kgo.Record{Topic: topics.runsTopic(), Value: []byte("hello")}).FirstErr())
		readsFarBack := func() bool {
			before := len(d.log.String())
			must(d.t, d.tryLoad())
			return strings.Contains(d.log.String()[before:], "not a marker")
		}
		d.change(1, "c")
		for range 21 {
			must(d.t, d.tryRun())
		}
		equal(d.t, readsFarBack(), true) // the targets are at run 1
		d.holds(logRows, "1,I,a", "1,U,c", "2,I,b")

		d.remove(2)
		must(d.t, d.tryRun())
		equal(d.t, readsFarBack(), false)
		d.holds(mirrorRows, "1,c")

		d.targets = append(d.targets, "table: late, mode: changelog")
		equal(d.t, readsFarBack(), true)
		d.holds(`SELECT "id", "change_type", "v" FROM "late"`, "1,I,a", "1,U,c", "2,D,b", "2,I,b")
	})
}

func TestAGroupOfDatedFilesReadsOnlyItsLastRuns(t *testing.T) {
	s := &site{t: t, dir: t.TempDir()}
	memory, reads := new(storetest.Memory), new(atomic.Int64)
	p := s.openText(`
name: erp
files: {dir: changes}
groups: {both: [a, b]}
tables:
  a: {source: {file: "a_{date}.csv"}, key: [id]}
  b: {source: {file: "b_{date}.csv"}, key: [id]}
`)
	p.WrapStore(func(store.Store) store.Store { return readCounter{memory, reads} })
	costs := map[int]int64{}
	for day := 1; day <= 18; day++ {
		for _, table := range []string{"a_", "b_"} {
			s.write(table+nthDay(day)+".csv", fmt.Sprintf("id,v\n1,%d\n", day))
		}
		reads.Store(0)
		results, err := p.Run(t.Context(), pipeline.RunOptions{})
		must(t, err)
		equal(t, []int64{results[0].Run, results[1].Run}, []int64{int64(day), int64(day)})
		costs[day] = reads.Load()
	}
	equal(t, costs[18], costs[13])
}
