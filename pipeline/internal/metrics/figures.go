// Package metrics keeps Prometheus gauges for each table, in a file that several
// processes share and over HTTP. It does not know how a table is run or loaded.
package metrics

import (
	"maps"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fulldelta/fulldelta/schemas"
)

// Report is how a command ended for one table.
type Report struct {
	Table          string
	Started, Ended time.Time
	Code           int
	Run            *Run   // nil leaves the last run's figures
	Sinks          []Sink // all of them; none leaves their figures
}

// Run is a table's newest run.
type Run struct {
	Number, Rows int64
	schemas.Counts
	New bool // this command stored it
}

// Sink says how far behind a sink is.
type Sink struct {
	Name    string
	Pending int
	Unknown bool // it could not be asked, so it lacks what it lacked before, and a new run
}

const (
	prefix      = "fulldelta_"
	lastSuccess = prefix + "last_success_timestamp_seconds"
	lastRun     = prefix + "last_run_timestamp_seconds"
	lastChange  = prefix + "last_change_timestamp_seconds"
	exitCode    = prefix + "last_exit_code"
	duration    = prefix + "last_duration_seconds"
	runNumber   = prefix + "run_number"
	rows        = prefix + "rows"
	changes     = prefix + "changes"
	pending     = prefix + "pending_runs"
)

// gauges has each one's help, and the label that it has beside those of a feed.
var gauges = map[string]struct{ help, label string }{
	lastSuccess: {help: "When the command last succeeded for the table; 0 if it never has."},
	lastRun:     {help: "When the command last ended for the table, well or not."},
	lastChange:  {help: "When a run with changes was last stored."},
	exitCode:    {help: "The table's exit code when the command last ended."},
	duration:    {help: "How long the command last took for the table."},
	runNumber:   {help: "The number of the newest run."},
	rows:        {help: "Rows in the table as of the newest run."},
	changes:     {help: "Changes in the newest run.", label: "kind"},
	pending:     {help: "Runs that the sink has yet to receive.", label: "sink"},
}

// feed is one table of one configuration, as one command sees it.
type feed struct{ name, table, command string }

type series struct{ gauge, label string }

// figures are the values of all series. They are a prometheus.Collector.
type figures map[feed]map[series]float64

func (f figures) of(key feed) map[series]float64 {
	if f[key] == nil {
		f[key] = map[series]float64{}
	}
	return f[key]
}

// apply changes only what the report knows.
func (f figures) apply(key feed, r Report) {
	values, ended := f.of(key), float64(r.Ended.UnixMilli())/1000
	set := func(gauge string, v float64) { values[series{gauge: gauge}] = v }

	// Another process may have ended later, but written sooner. A time in the future is a clock put back.
	last := values[series{gauge: lastRun}]
	if last <= ended || last > float64(time.Now().Unix()+1) {
		set(lastRun, ended)
		set(exitCode, float64(r.Code))
		set(duration, r.Ended.Sub(r.Started).Round(time.Millisecond).Seconds())
	} else if r.Run == nil || float64(r.Run.Number) <= values[series{gauge: runNumber}] {
		r.Run, r.Sinks = nil, nil
		ended = max(ended, values[series{gauge: lastSuccess}])
	}
	if r.Code == 0 {
		set(lastSuccess, ended)
	} else {
		set(lastSuccess, values[series{gauge: lastSuccess}])
	}

	var stored float64
	if run := r.Run; run != nil {
		set(runNumber, float64(run.Number))
		set(rows, float64(run.Rows))
		values[series{changes, "insert"}] = float64(run.Inserts)
		values[series{changes, "update"}] = float64(run.Updates)
		values[series{changes, "delete"}] = float64(run.Deletes)
		if run.New {
			stored = 1
		}
		if run.New && run.Total() > 0 {
			set(lastChange, ended)
		}
	}

	if len(r.Sinks) == 0 {
		return
	}
	before := maps.Clone(values)
	maps.DeleteFunc(values, func(s series, _ float64) bool { return s.gauge == pending })
	for _, sink := range r.Sinks {
		s := series{pending, sink.Name}
		values[s] = float64(sink.Pending)
		if sink.Unknown {
			values[s] = before[s] + stored
		}
	}
}

// Describe sends nothing, which tells the registry that the series vary.
func (figures) Describe(chan<- *prometheus.Desc) {}

// Collect sends every series.
func (f figures) Collect(to chan<- prometheus.Metric) {
	for key, values := range f {
		for s, v := range values {
			gauge, labels := gauges[s.gauge], prometheus.Labels{"name": key.name, "table": key.table, "command": key.command}
			if gauge.label != "" {
				labels[gauge.label] = s.label
			}
			desc := prometheus.NewDesc(s.gauge, gauge.help, nil, labels)
			metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, v)
			if err != nil {
				metric = prometheus.NewInvalidMetric(desc, err)
			}
			to <- metric
		}
	}
}

func (f figures) gatherer() prometheus.Gatherer {
	registry := prometheus.NewRegistry()
	registry.MustRegister(f)
	return registry
}
