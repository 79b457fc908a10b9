//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
)

const (
	datedTable = "tables:\n  t: {source: {file: 'p-{date}.csv'}, key: id%s}\n"
	decades    = 13_000 // days
)

var today = time.Now().UTC().Truncate(24 * time.Hour)

func day(n int) string { return today.AddDate(0, 0, n).Format(time.DateOnly) }

func datedJob(t *testing.T) *job {
	j := newJob(t)
	j.configure(j.kafka() + fmt.Sprintf(datedTable, ""))
	return j
}

// arrives writes the file of the nth day from today, in which row 1 has the value.
func (j *job) arrives(n int, value string) {
	j.must(os.WriteFile(j.path("p-"+day(n)+".csv"), []byte("id,v\n1,"+value+"\n2,same\n"), 0o644))
}

// hasSent expects row 1 to have had exactly these values, and row 2 to have been sent once at most.
func (j *job) hasSent(want string) (events []testenv.Event) {
	j.t.Helper()
	var values []string
	all := testenv.Consume(j.t, j.brokers, "", j.name+".t")
	for _, e := range all {
		if e.KeyText == "1" {
			events, values = append(events, e), append(values, fmt.Sprint(e.After["v"]))
		}
	}
	if got := strings.Join(values, " "); got != want || len(all) > len(events)+1 {
		j.t.Fatalf("row 1 was sent as %q, want %q; there are %d other records", got, want, len(all)-len(events))
	}
	return events
}

// followRemedy expects a command to be refused with a remedy, in JSON and in text, and runs that in a shell.
func (j *job) followRemedy(args ...string) {
	j.t.Helper()
	p := j.start(append(args, "--json")...)
	p.exits(5)
	var result struct{ Remedy []string }
	_, line, _ := strings.Cut(p.output(), `{"table"`)
	j.must(json.NewDecoder(strings.NewReader(`{"table"` + line)).Decode(&result))
	if len(result.Remedy) == 0 {
		j.t.Fatalf("there is no remedy:\n%s", p.output())
	}
	j.start(args...).exits(5, result.Remedy...)
	for _, line := range result.Remedy {
		shell := exec.Command("sh", "-c", line)
		shell.Dir = j.dir
		if output, err := shell.CombinedOutput(); err != nil {
			j.t.Fatalf("%s: %v\n%s", line, err, output)
		}
	}
}

func TestAFeedThatIsStuckInTheFutureHasARemedy(t *testing.T) {
	t.Parallel()
	lost := func(j *job) { j.must(os.RemoveAll(j.path("state"))) }
	for name, c := range map[string]struct {
		config string
		then   func(*job)
	}{
		"the file stays":    {"producer.yaml", func(*job) {}},
		"the file is gone":  {"producer.yaml", func(j *job) { j.must(os.Remove(j.path("p-" + day(decades) + ".csv"))) }},
		"another config":    {"other.yaml", func(*job) {}},
		"an awkward config": {`it's my "$HOME" \ *;.yaml`, func(*job) {}},
		"after a baseline":  {"producer.yaml", func(j *job) { j.start("run", "--baseline", "--allow-future").exits(0) }},
		"after a revert":    {"producer.yaml", func(j *job) { j.start("revert", "t", "--to", "3").exits(0) }},
		"after a recovery":  {"producer.yaml", func(j *job) { lost(j); j.start("recover", "t").exits(0) }},
		"after a new start": {"producer.yaml", func(j *job) { lost(j); j.start("run", "--baseline", "--allow-future").exits(0) }},
	} {
		t.Run(name, func(t *testing.T) {
			j := datedJob(t)
			j.arrives(-10, "a")
			j.arrives(-9, "b")
			j.arrives(decades, "misdated")
			j.start("run", "--allow-future").exits(0)
			c.then(j)
			j.must(os.Rename(j.path("producer.yaml"), j.path(c.config)))
			j.arrives(-8, "c")
			j.arrives(-7, "d")
			j.start("plan", "-c", c.config, "--json").exits(5, `"remedy":["producer repair t`)
			j.followRemedy("run", "-c", c.config)
			j.start("run", "-c", c.config).exits(0)
			j.start("run", "-c", c.config).exits(0, "no new file")
			if at := j.hasSent("a b misdated c d")[3].Time; at != today.AddDate(0, 0, -8).UnixMilli() {
				t.Errorf("the first true file was sent with the time %s", time.UnixMilli(at))
			}
			j.start("verify", "--topic", "-c", c.config).exits(0)
		})
	}
}

func TestPuttingTheTimeBackReadsNoFileTwice(t *testing.T) {
	j := datedJob(t)
	j.arrives(-1, "a")
	j.arrives(decades, "misdated")
	j.start("run", "--allow-future").exits(0)
	j.must(os.RemoveAll(j.path("state")))
	j.start("recover", "t").exits(0)
	j.arrives(0, "b")
	j.followRemedy("run")
	j.start("run").exits(0)
	j.hasSent("a misdated b")
}

func TestAFeedWhoseFirstFileWasMisdatedReadsAllTrueOnes(t *testing.T) {
	j := datedJob(t)
	j.arrives(decades, "misdated")
	j.start("run", "--allow-future").exits(0)
	j.arrives(-400, "a")
	j.arrives(-9, "b")
	j.followRemedy("run")
	j.start("run").exits(0)
	j.hasSent("misdated a b")
}

// A repair may need a baseline first, so a baseline must not need a repair.
func TestABaselineOfATrueFilePutsTheTimeBack(t *testing.T) {
	j := datedJob(t)
	j.arrives(decades, "misdated")
	j.start("run", "--allow-future").exits(0)
	j.must(os.Remove(j.path("p-" + day(decades) + ".csv")))
	j.arrives(-9, "a")
	j.start("run", "--baseline").exits(0)
	j.arrives(-8, "b")
	j.start("run").exits(0)
	j.hasSent("misdated b")
}

func TestAFileADayAheadWarnsAndAYearAheadIsRefused(t *testing.T) {
	j := datedJob(t)
	j.arrives(1, "a") // some time zone may be there already
	p := j.start("run")
	p.exits(0)
	if strings.Contains(p.output(), "ahead") {
		t.Errorf("tomorrow's file has a warning:\n%s", p.output())
	}
	j.arrives(3, "b")
	j.arrives(363, "c")
	j.arrives(368, "d")
	j.start("run").exits(5, "more than a day ahead", "p-"+day(368)+".csv", "--allow-future")
	for _, args := range [][]string{{"plan"}, {"run"}, {"run", "--baseline"}} {
		p := j.start(slices.Concat(args, []string{"--json"})...)
		p.exits(5, "more than a year ahead")
		if strings.Contains(p.output(), "remedy") {
			t.Errorf("a person has to decide, but there is a remedy:\n%s", p.output())
		}
	}
	j.hasSent("a b c")
	j.start("plan", "--allow-future").exits(0)
	j.start("run", "--allow-future").exits(0)
	j.hasSent("a b c d")
	j.start("runs").exits(0, "approved: --allow-future")
}

func TestAChangeTimeThatIsStuckInTheFutureHasARemedy(t *testing.T) {
	j := newJob(t)
	j.configure(j.kafka() + csvTable)
	load := func(value string) { j.must(os.WriteFile(j.path("t.csv"), []byte("id,v\n1,"+value+"\n"), 0o644)) }
	load("a")
	j.start("run", "--change-time", day(-10)).exits(0)
	load("b")
	j.start("run", "--change-time", day(decades)).exits(5, "more than a year ahead", "--allow-future")
	j.hasSent("a")
	j.start("run", "--change-time", day(3)).exits(0, "more than a day ahead")
	load("c")
	j.start("run", "--change-time", day(decades), "--allow-future").exits(0)
	load("d")
	j.start("run").exits(0, "lies in the future", "producer repair")
	load("e")
	j.followRemedy("run", "--change-time", day(-9))
	j.start("run", "--change-time", day(-10)).exits(4, "not later")
	j.start("run", "--change-time", day(-9)).exits(0)
	if at := j.hasSent("a b c d e")[4].Time; at != today.AddDate(0, 0, -9).UnixMilli() {
		t.Errorf("the last run was sent with the time %s", time.UnixMilli(at))
	}
}

func TestAHistoryGoesOnOnceTheTimeIsPutBack(t *testing.T) {
	j, database := newJob(t), testenv.Postgres(t)
	j.configure(fmt.Sprintf("connections: {db: %q}\n"+datedTable, database, ", targets: [{connection: db, table: h, mode: history}]"))
	j.arrives(-10, "a")
	j.arrives(decades, "misdated")
	j.start("run", "--allow-future").exits(0)
	j.arrives(-8, "b")
	j.arrives(-7, "c")
	j.followRemedy("run")
	j.start("run").exits(0)
	j.start("verify", "--targets").exits(0)
	for n, want := range map[int]string{-10: "a", -8: "b", -7: "c", 0: "c", decades: "c"} {
		testenv.Exec(t, database, fmt.Sprintf(`DO $$ DECLARE got text := (SELECT string_agg(v, ' ') FROM h WHERE id = '1' AND valid_from <= '%[1]s'
			AND (valid_to IS NULL OR valid_to > '%[1]s')); BEGIN ASSERT got = '%s', got; END $$`, day(n)+" 12:00Z", want))
	}
}
