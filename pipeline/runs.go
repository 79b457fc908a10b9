package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fulldelta/fulldelta/schemas"
)

// RunsOptions are the choices for one call of Runs.
type RunsOptions struct {
	Tables  []string // empty for all
	Last    int      // how many runs to list; 0 for all
	Offsets bool     // also find where each run starts in the topic
}

// History is a table's runs, oldest first, and its sinks.
type History struct {
	Table string       `json:"table"`
	Runs  []RunSummary `json:"runs"`
	Sinks []SinkStatus `json:"sinks"`
	Outcome
}

func (h *History) finish(table string, o Outcome) { h.Table, h.Outcome = table, o }

// RunSummary describes a stored run.
type RunSummary struct {
	Run   int64     `json:"run"`
	ID    string    `json:"run_id"`
	Batch string    `json:"batch,omitempty"`
	Time  time.Time `json:"time"`
	Base  string    `json:"base"` // what it was compared with: parent, table, baseline or recovered
	Rows  int64     `json:"rows"`
	schemas.Counts
	Retained bool    `json:"retained"`          // its changes can be shown and replayed
	Offsets  []int64 `json:"offsets,omitempty"` // of its first record, by partition
}

// SinkStatus says how far a sink has got.
type SinkStatus struct {
	Sink    string `json:"sink"`
	Run     int64  `json:"run"`            // the last that it has in full
	Pending int    `json:"pending"`        // runs that it still needs
	Open    bool   `json:"open,omitempty"` // a delivery is under way, or was cut short
	Error   string `json:"error,omitempty"`
}

// Runs lists the stored runs and asks each sink where it is. It changes nothing.
func (p *Pipeline) Runs(ctx context.Context, o RunsOptions) ([]History, error) {
	return eachTable(ctx, p, o.Tables, func(t *table, ctx context.Context, h *History) error {
		h.Runs, h.Sinks = []RunSummary{}, []SinkStatus{}
		if err := t.listRuns(ctx, h, o.Last); err != nil {
			return err
		}
		if err := t.listSinks(ctx, h); err != nil || !o.Offsets {
			return err
		}
		return t.findOffsets(ctx, h)
	})
}

func (t *table) listRuns(ctx context.Context, h *History, last int) error {
	if err := t.readHistory(ctx); err != nil || t.history.Latest() == nil {
		return err
	}
	var after int64
	if last > 0 {
		after = max(0, t.history.Latest().Number-int64(last))
	}
	runs, err := t.history.After(ctx, after)
	for _, m := range runs {
		h.Runs = append(h.Runs, RunSummary{Run: m.Number, ID: m.ID, Batch: m.Batch, Time: m.Time, Base: string(m.Base),
			Rows: m.Rows, Counts: m.Counts, Retained: t.hasChanges(m)})
	}
	return err
}

func (t *table) listSinks(ctx context.Context, h *History) error {
	errs := []error{t.openSinks()}
	for _, s := range t.sinks {
		_, err := t.ask(ctx, s)
		status := SinkStatus{Sink: s.name, Run: s.at.Run, Open: s.at.Open != nil}
		if err == nil {
			later, afterErr := t.history.After(ctx, s.at.Run)
			status.Pending, err = len(later), afterErr
		}
		if err != nil {
			status.Error = err.Error()
			errs = append(errs, fmt.Errorf("%s: %w", s.name, err))
		}
		h.Sinks = append(h.Sinks, status)
	}
	return errors.Join(errs...)
}

func (t *table) findOffsets(ctx context.Context, h *History) error {
	topic, err := t.topic()
	if err != nil {
		return err
	}
	spans, err := topic.Spans(ctx)
	starts := map[string][]int64{}
	for _, s := range spans {
		if !s.Replay {
			starts[s.Run.ID] = s.Starts
		}
	}
	for i := range h.Runs {
		h.Runs[i].Offsets = starts[h.Runs[i].ID]
	}
	return err
}
