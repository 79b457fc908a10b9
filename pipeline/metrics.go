package pipeline

import (
	"context"
	"time"

	"github.com/fulldelta/fulldelta/pipeline/internal/metrics"
)

func (p *Pipeline) recorder(command string) *metrics.Recorder {
	return metrics.NewRecorder(p.config.Name, command, p.config.Metrics.File, p.log)
}

func (t *table) report(o Outcome) metrics.Report {
	return metrics.Report{Table: t.Name, Started: t.started, Ended: time.Now(), Code: o.Code}
}

// runReport asks no sink: it uses what the run has learnt of them.
func (t *table) runReport(ctx context.Context, r *Result) metrics.Report {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), impatientRetry)
	defer cancel()
	report := t.report(r.Outcome)
	if r.Run > 0 && !r.Repeated {
		report.Run = &metrics.Run{Number: r.Run, Rows: r.Rows, Counts: r.Counts, New: true}
	}
	for _, s := range t.sinks {
		sink := metrics.Sink{Name: s.name, Unknown: true}
		if s.at.Run > 0 {
			later, err := t.history.After(ctx, s.at.Run)
			sink.Pending, sink.Unknown = len(later), err != nil
		}
		report.Sinks = append(report.Sinks, sink)
	}
	return report
}

func (l *loader) loadReport(t *table, r *Loaded) metrics.Report {
	report := t.report(r.Outcome)
	if len(l.runs) > 0 {
		last := l.runs[len(l.runs)-1].Run
		report.Run = &metrics.Run{Number: last.Number, Rows: last.Rows, Counts: last.Counts}
	}
	for _, target := range r.Targets {
		report.Sinks = append(report.Sinks, metrics.Sink{Name: target.Target, Pending: target.Pending})
	}
	return report
}
