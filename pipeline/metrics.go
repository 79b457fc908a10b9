package pipeline

import (
	"context"
	"time"

	"github.com/fulldelta/fulldelta/pipeline/internal/metrics"
	"github.com/fulldelta/fulldelta/schemas"
)

func (p *Pipeline) recorder(command string) *metrics.Recorder {
	return metrics.NewRecorder(p.config.Name, command, p.config.Metrics.File, p.log)
}

func newReport(t *table, o Outcome) metrics.Report {
	return metrics.Report{Table: t.Name, Started: t.started, Ended: time.Now(), Code: o.Code}
}

// runReport asks no sink: it uses what the run has learnt of them.
func runReport(ctx context.Context, t *table, r *Result) metrics.Report {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), impatientRetry)
	defer cancel()
	report := newReport(t, r.Outcome)
	if r.Run > 0 && !r.Repeated {
		report.Run = &metrics.Run{Number: r.Run, Rows: r.Rows, Counts: r.Counts, New: true}
	}
	for _, s := range t.sinks.Sinks {
		sink := metrics.Sink{Name: s.Name, Unknown: true}
		if s.At.Run > 0 {
			later, err := t.archive.After(ctx, s.At.Run)
			sink.Pending, sink.Unknown = len(later), err != nil
		}
		report.Sinks = append(report.Sinks, sink)
	}
	return report
}

func loadReport(t *table, last schemas.Run, r *Loaded) metrics.Report {
	report := newReport(t, r.Outcome)
	if last.Number > 0 {
		report.Run = &metrics.Run{Number: last.Number, Rows: last.Rows, Counts: last.Counts}
	}
	for _, target := range r.Targets {
		report.Sinks = append(report.Sinks, metrics.Sink{Name: target.Target, Pending: target.Pending})
	}
	return report
}
