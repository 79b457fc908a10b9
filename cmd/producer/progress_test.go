package main

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/fulldelta/fulldelta/internal/console"
	"github.com/fulldelta/fulldelta/pipeline"
)

func TestProgressText(t *testing.T) {
	now := time.Now()
	since := now.Add(-10 * time.Second)
	tables := []pipeline.Progress{
		{Table: "orders", Phase: "deliver", Sink: "kafka", Since: since, Rows: 20000, Total: 41000},
		{Table: "over", Phase: "read", Since: since, Rows: 500, Total: 100},
		{Table: "idle", Phase: "work", Since: since},
	}
	if diff := cmp.Diff([]string{
		"orders  deliver to kafka  [=====       ] 20,000 rows  2,000/s  11s left",
		"over    read              500 rows  50/s  for 10s",
		"idle    work              for 10s",
	}, bars(tables, now)); diff != "" {
		t.Error(diff)
	}
	var log strings.Builder
	logProgress(console.TextLog(&log), tables[0], now)
	if want := "orders: progress (phase=deliver sink=kafka rows=20000 rows_per_second=2000 elapsed=10s total=41000 left=11s)\n"; !strings.HasSuffix(log.String(), want) {
		t.Errorf("got %q, want %q", log.String(), want)
	}
}
