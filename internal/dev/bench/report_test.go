package main

import (
	"strings"
	"testing"
	"time"
)

func TestReportJudgesRatiosOfTheSameRound(t *testing.T) {
	var r report
	read := r.add("case", bare, nil)
	run := r.add("case", ours, read)
	read.samples = map[int]sample{0: {wall: time.Second}, 1: {wall: 4 * time.Second}, 2: {wall: 2 * time.Second}}
	run.samples = map[int]sample{0: {wall: 3 * time.Second, rss: 201 * mib}, 1: {wall: 6 * time.Second, rss: mib}, 2: {wall: 2 * time.Second, rss: mib}, 3: {wall: time.Hour}}
	r.ratioAtMost("loose", run.over(read), 1.5)
	r.ratioAtMost("tight", run.over(read), 1.4)
	r.ratioAtMost("absent", nil, 1)
	r.memoryAtMost200("case", run)
	for _, want := range []string{
		"| loose | 1.50 (1.00–3.00) | 1.50 | met |",
		"| tight | 1.50 (1.00–3.00) | 1.40 | **missed** |",
		"| absent |  | 1.00 | not measured |",
		"| 201 | 200 | **missed** |",
	} {
		if !strings.Contains(r.String(), want) {
			t.Errorf("no %q in:\n%s", want, &r)
		}
	}
}
