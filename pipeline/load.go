package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
)

// How long Load leaves a table alone after an error that may pass, and after one that needs a person.
const (
	afterFailure = time.Second
	afterRefusal = time.Minute
)

// LoadOptions are the choices for one call of Load.
type LoadOptions struct {
	Tables      []string // empty for all that have a target with "via: kafka"
	SkipForeign bool     // pass over records that something else wrote

	// Follow goes on until the context ends, or until every table has an error
	// that will not pass. Each is then told of every pass that applied a run or failed.
	Follow bool
	Each   func(Loaded)
}

// Loaded is what Load did for one table.
type Loaded struct {
	Table   string         `json:"table"`
	Targets []LoadedTarget `json:"targets"`
	Outcome
}

func (l *Loaded) finish(table string, o Outcome) { l.Table, l.Outcome = table, o }

// LoadedTarget says how far a target has got.
type LoadedTarget struct {
	Target  string `json:"target"`
	Run     int64  `json:"run"`     // its position
	Applied int    `json:"applied"` // runs
	Pending int    `json:"pending"`
}

// Load applies the complete runs in each table's topic to its targets with
// "via: kafka", exactly once. It needs neither state nor source.
func (p *Pipeline) Load(ctx context.Context, o LoadOptions) ([]Loaded, error) {
	names, err := p.loadable(o.Tables)
	if err != nil {
		return nil, err
	}
	loaders := map[string]*loader{}
	for _, name := range names {
		loaders[name] = &loader{skipForeign: o.SkipForeign}
	}
	recorder := p.recorder("load")
	defer recorder.Close()
	load := func(t *table, ctx context.Context, r *Loaded) error { return loaders[t.Name].load(ctx, t, r) }
	record := func(t *table, r *Loaded) {
		if !o.Follow || r.Code != ExitInterrupted { // which is how following ends
			recorder.Record(loaders[t.Name].loadReport(t, r))
		}
	}
	pass := func(names []string) ([]Loaded, error) {
		selected, err := p.config.Select(names)
		if err != nil {
			return nil, err
		}
		return eachTableThen(ctx, p, selected, load, record)
	}
	if !o.Follow {
		return pass(names)
	}
	if address := p.config.Metrics.Listen; address != "" {
		recorder.Serve(address)
	}
	resting, stuck := map[string]time.Time{}, map[string]bool{}
	for {
		if due := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return time.Now().Before(resting[name]) }); len(due) > 0 {
			results, err := pass(due)
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			for _, r := range results {
				if stuck[r.Table] = r.Status != OK && !*r.Retryable; stuck[r.Table] {
					resting[r.Table] = time.Now().Add(afterRefusal)
				} else if r.Status != OK {
					resting[r.Table] = time.Now().Add(afterFailure)
				}
			}
			if !slices.ContainsFunc(names, func(name string) bool { return !stuck[name] }) {
				return results, err
			}
			p.tell(results, o.Each)
		}
		if err := pause(ctx, followEvery); err != nil {
			return nil, err
		}
	}
}

// tell reports the results of a pass that have news.
func (p *Pipeline) tell(results []Loaded, each func(Loaded)) {
	for _, r := range results {
		if r.Status != OK {
			p.log.Error("will try again", "cause", r.Error)
		}
		if each != nil && (r.Status != OK || slices.ContainsFunc(r.Targets, func(t LoadedTarget) bool { return t.Applied > 0 })) {
			each(r)
		}
	}
}

func (p *Pipeline) loadable(wanted []string) (names []string, err error) {
	selected, err := p.config.Select(wanted)
	for _, t := range selected {
		if slices.ContainsFunc(t.Targets, func(c *config.Target) bool { return c.Via == "kafka" }) {
			names = append(names, t.Name)
		} else if len(wanted) > 0 {
			err = errors.Join(err, fault.Config(`%s: it has no target with "via: kafka"; "producer run" feeds the others`, t.Name))
		}
	}
	if err == nil && len(names) == 0 {
		err = fault.Config(`no table has a target with "via: kafka"; "producer run" feeds the others`)
	}
	return names, err
}
