package metrics

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fulldelta/fulldelta/schemas"
)

func record(file string, r Report) (warnings string) {
	var log strings.Builder
	recorder := NewRecorder("erp", "run", file, slog.New(slog.NewTextHandler(&log, nil)))
	recorder.Record(r)
	recorder.Close()
	return log.String()
}

func ended(second int64, code int, run *Run, sinks ...Sink) Report {
	return Report{Table: "t", Started: time.Unix(second-2, 0), Ended: time.Unix(second, 0), Code: code, Run: run, Sinks: sinks}
}

func TestReportsChangeOnlyWhatTheyKnow(t *testing.T) {
	file, want := filepath.Join(t.TempDir(), "new", "m.prom"), map[series]float64{}
	odd, down := "a \"b\"\n", Sink{Name: "kafka", Unknown: true}
	for _, step := range []struct {
		name    string
		report  Report
		changed map[series]float64
	}{
		{"a first failure", ended(10, 1, nil), map[series]float64{{lastRun, ""}: 10, {exitCode, ""}: 1, {duration, ""}: 2, {lastSuccess, ""}: 0}},
		{"a success", ended(20, 0, &Run{1, 7, schemas.Counts{Inserts: 7}, true}, Sink{Name: "kafka"}, Sink{Name: odd}), map[series]float64{
			{lastRun, ""}: 20, {exitCode, ""}: 0, {lastSuccess, ""}: 20, {lastChange, ""}: 20, {runNumber, ""}: 1, {rows, ""}: 7,
			{changes, "insert"}: 7, {changes, "update"}: 0, {changes, "delete"}: 0, {pending, "kafka"}: 0, {pending, odd}: 0}},
		{"a sink is down", ended(30, 1, &Run{2, 7, schemas.Counts{}, true}, down, Sink{Name: odd}), map[series]float64{
			{lastRun, ""}: 30, {exitCode, ""}: 1, {runNumber, ""}: 2, {changes, "insert"}: 0, {pending, "kafka"}: 1}},
		{"a refusal", ended(40, 5, nil, down, Sink{Name: odd}), map[series]float64{{lastRun, ""}: 40, {exitCode, ""}: 5}},
		{"a busy table", ended(60, 11, nil), map[series]float64{{lastRun, ""}: 60, {exitCode, ""}: 11}},
		{"an earlier success, written later", ended(50, 0, &Run{3, 7, schemas.Counts{}, true}, Sink{Name: "kafka"}, Sink{Name: odd}), map[series]float64{
			{lastSuccess, ""}: 50, {runNumber, ""}: 3, {pending, "kafka"}: 0}},
		{"an overtaken success", ended(45, 0, &Run{2, 9, schemas.Counts{}, true}, down), nil},
	} {
		warnings := record(file, step.report)
		for s, v := range step.changed {
			want[s] = v
		}
		got, err := read(file)
		if diff := cmp.Diff(want, got[feed{"erp", "t", "run"}]); diff != "" || err != nil || warnings != "" {
			t.Fatalf("%s: %v %s\n%s", step.name, err, warnings, diff)
		}
	}
}

func TestWritersAtOnceLoseNothing(t *testing.T) {
	const tables = 16
	file := filepath.Join(t.TempDir(), "m.prom")
	var writers sync.WaitGroup
	for i := range tables {
		writers.Go(func() { record(file, Report{Table: fmt.Sprint("t", i), Ended: time.Now()}) })
	}
	writers.Wait()
	if got, err := read(file); len(got) != tables || err != nil {
		t.Errorf("%d tables, want %d: %v", len(got), tables, err)
	}
}

func TestAnotherFileIsLeftAlone(t *testing.T) {
	for _, text := range []string{"name: erp\n", "node_load 1\n"} {
		file := filepath.Join(t.TempDir(), "m.prom")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		warnings := record(file, ended(10, 0, nil))
		if got, _ := os.ReadFile(file); string(got) != text || !strings.Contains(warnings, "delete it") {
			t.Errorf("%q became %q, with the warning %q", text, got, warnings)
		}
	}
}
