package main

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/fulldelta/fulldelta/internal/console"
	"github.com/fulldelta/fulldelta/pipeline"
)

const (
	quickWork = 500 * time.Millisecond // a table that takes less is never shown
	drawEvery = 150 * time.Millisecond
	logEvery  = 15 * time.Second
	barWidth  = 12
)

// board knows the tables at work, in the order in which they started.
type board struct {
	mu     sync.Mutex
	tables []*working
}

type working struct {
	since time.Time
	now   func() pipeline.Progress
}

// watch is a pipeline.Options.Progress.
func (b *board) watch(now func() pipeline.Progress) (done func()) {
	w := &working{time.Now(), now}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tables = append(b.tables, w)
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.tables = slices.DeleteFunc(b.tables, func(other *working) bool { return other == w })
	}
}

func (b *board) slow() (tables []pipeline.Progress) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, w := range b.tables {
		if time.Since(w.since) >= quickWork {
			tables = append(tables, w.now())
		}
	}
	return tables
}

// showProgress draws bars, or logs, until stop is called.
func (a *app) showProgress(b *board) (stop func()) {
	every, show := logEvery, func(tables []pipeline.Progress) {
		for _, p := range tables {
			logProgress(a.log, p, time.Now())
		}
	}
	if a.screen.CanDraw() && !a.jsonLog {
		every, show = drawEvery, func(tables []pipeline.Progress) { a.screen.Draw(bars(tables, time.Now())) }
	}
	stopping := make(chan struct{})
	var showing sync.WaitGroup
	showing.Go(func() {
		for {
			select {
			case <-time.After(every):
				show(b.slow())
			case <-stopping:
				show(nil)
				return
			}
		}
	})
	return func() {
		close(stopping)
		showing.Wait()
	}
}

// pace returns the rows a second, and the time left, or 0 if that is not known.
func pace(p pipeline.Progress, now time.Time) (rate int64, left time.Duration) {
	elapsed := now.Sub(p.Since).Seconds()
	if p.Rows == 0 || elapsed <= 0 {
		return 0, 0
	}
	exact := float64(p.Rows) / elapsed
	if seconds := float64(p.Total-p.Rows) / exact; seconds > 0 && seconds < 1e7 {
		left = time.Duration(seconds+1) * time.Second
	}
	return int64(exact), left
}

func logProgress(log *slog.Logger, p pipeline.Progress, now time.Time) {
	attrs := []any{"table", p.Table, "phase", p.Phase}
	if p.Sink != "" {
		attrs = append(attrs, "sink", p.Sink)
	}
	if p.Waiting != "" {
		attrs = append(attrs, "waiting_for", p.Waiting)
	}
	rate, left := pace(p, now)
	if p.Rows > 0 {
		attrs = append(attrs, "rows", p.Rows, "rows_per_second", rate)
	}
	attrs = append(attrs, "elapsed", now.Sub(p.Since).Round(time.Second))
	if left > 0 {
		attrs = append(attrs, "total", p.Total, "left", left)
	}
	log.Info("progress", attrs...)
}

// bars returns a line for each table, with the columns aligned.
func bars(tables []pipeline.Progress, now time.Time) (lines []string) {
	var nameWidth, phaseWidth int
	for _, p := range tables {
		nameWidth, phaseWidth = max(nameWidth, len(p.Table)), max(phaseWidth, len(phaseText(p)))
	}
	for _, p := range tables {
		rate, left := pace(p, now)
		line := fmt.Sprintf("%-*s  %-*s  ", nameWidth, p.Table, phaseWidth, phaseText(p))
		if p.Total > 0 && p.Rows <= p.Total {
			full := int(barWidth * p.Rows / p.Total)
			line += fmt.Sprintf("[%-*s] ", barWidth, strings.Repeat("=", full))
		}
		if p.Rows > 0 {
			line += fmt.Sprintf("%s rows  %s/s  ", humanize.Comma(p.Rows), humanize.Comma(rate))
		}
		if p.Waiting != "" {
			line += "waiting for " + console.OneLine(p.Waiting)
		} else if left > 0 {
			line += fmt.Sprint(left, " left")
		} else {
			line += fmt.Sprint("for ", now.Sub(p.Since).Round(time.Second))
		}
		lines = append(lines, line)
	}
	return lines
}

func phaseText(p pipeline.Progress) string {
	if p.Sink != "" {
		return p.Phase + " to " + p.Sink
	}
	return p.Phase
}
