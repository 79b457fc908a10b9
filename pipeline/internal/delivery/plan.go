// Package delivery decides what each sink needs next, and sends it: from the state
// or, for "load", from a topic. It reads no source, and stores no run.
package delivery

import (
	"fmt"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
)

// Standing is all that planning knows of a sink.
type Standing struct {
	At    sink.Position
	Start string // its "start" setting

	Served bool   // it has had a position
	Obeyed string // its "start" at that time

	Folds       bool // it is a topic, whose consumers add its events up
	Follower    bool // "load" feeds it
	Shared      bool // other tables write to it too
	RunByRun    bool // a history is not to take a snapshot, since its runs can be had elsewhere
	WholeTable  bool // it is of use only with every row, not just later changes
	Mirror      bool // it can take a snapshot at any time
	LastRunOnly bool // each delivery replaces the one before
}

// offer is the runs that can be delivered, oldest first. It ends with the newest,
// and starts no later than Standing.needsFrom.
type offer struct {
	runs  []offered
	topic bool // they are a topic's, not the state's
}

type offered struct {
	sink.Mark
	mode      sink.Mode // the way in which a topic holds it
	lacking   bool      // its changes are not known
	baseline  bool      // a sink can go on with it, whatever came before
	recovered bool      // it is all that is known of a history that was lost
	idle      bool      // it is there only for the repair of some sink
	partial   bool      // the changes up to it do not add up to the whole table
}

// step is a delivery of offer.runs[from:to]. With none, the sink is up to date.
type step struct {
	mode     sink.Mode
	from, to int
	whole    bool   // it is a snapshot that has to be made, not a run as it is held
	warning  string // for the user
}

// astrayError says that no run on offer follows on from where a sink is.
type astrayError struct{ why string }

func (a *astrayError) Error() string { return a.why }

// astray is for a sink that holds what the runs on offer cannot explain.
func astray(format string, args ...any) error { return &astrayError{fmt.Sprintf(format, args...)} }

// gap is for a sink that is merely further behind than the runs on offer reach.
func gap(format string, args ...any) error { return sink.NeedsRepair("%w", astray(format, args...)) }

// plan returns the next delivery for a sink. It is the one place where that is decided.
func plan(s Standing, o offer) (step, error) {
	switch {
	case s.At.Open != nil:
		return o.finish(s.At.Open)
	case s.At.Run == 0:
		return o.first(s)
	case len(o.runs) == 0:
		return step{}, astray("it has run %d, but no run is stored", s.At.Run)
	}
	return o.follow(s)
}

// needsFrom returns the oldest run that plan has to know of.
func (s Standing) needsFrom(newest int64) int64 {
	if s.At.Open != nil {
		return min(s.At.Open.From, newest)
	} else if s.At.Run == 0 && s.start() == "now" {
		return newest
	}
	return min(s.At.Run, newest)
}

// start returns the "start" to obey: not one that the sink has been served under.
func (s Standing) start() string {
	if s.Served && s.Start == s.Obeyed {
		return ""
	}
	return s.Start
}

// HasLostPosition reports whether the sink holds data from runs that it has no record of.
func (s Standing) HasLostPosition() bool {
	return s.At.HasData && s.start() == "" && (s.Served || s.Follower && !s.Mirror)
}

// MayStart refuses a sink with data but no position, unless it is told where to start or needs no telling.
func (s Standing) MayStart() error {
	const none = "it holds data, but no record of which runs"
	switch {
	case !s.At.HasData || s.start() != "" || s.Mirror && s.Shared:
	case s.Served:
		return sink.NeedsRepair(none)
	case s.Mirror || s.LastRunOnly:
	case s.Follower:
		return fault.Damaged(none + `; if it has lost its position, "producer repair" sets that again; otherwise empty it, or set its "start" to beginning, snapshot or now`)
	default:
		return fault.Damaged(none + `; empty it, or set its "start" to beginning, snapshot or now`)
	}
	return nil
}

// finish plans the delivery that someone has left open.
func (o offer) finish(open *sink.Unfinished) (step, error) {
	from, to := o.index(open.From), o.index(open.To.Run)
	older := len(o.runs) > 0 && open.To.Run < o.runs[len(o.runs)-1].Run
	switch {
	case to < 0 && !older, to >= 0 && o.runs[to].Mark != open.To:
		return step{}, astray("it has part of run %d, which is not stored", open.To.Run)
	case from < 0 || to < from:
		return step{}, gap("it has part of run %d, which is no longer stored", open.To.Run)
	}
	return step{mode: open.Mode, from: from, to: to + 1}, nil
}

// first plans for a sink that has no position.
func (o offer) first(s Standing) (step, error) {
	if err := s.MayStart(); err != nil || len(o.runs) == 0 {
		return step{}, err
	}
	n := len(o.runs)
	lacking := slices.ContainsFunc(o.runs, func(r offered) bool { return r.lacking })
	short := (s.WholeTable || s.Served) && !s.At.HasData && o.runs[n-1].partial
	short = short || s.Folds && !s.At.HasData && slices.ContainsFunc(o.runs, func(r offered) bool { return r.baseline && r.Run > 1 })
	switch {
	case s.start() == "now":
		return step{mode: sink.Mode{Silent: true}, from: n - 1, to: n}, nil
	case s.start() == "beginning" && lacking:
		return step{}, fault.Config(`"start" is beginning, but the first runs are no longer stored; set it to snapshot`)
	case s.start() == "snapshot", lacking, s.start() == "" && short && !o.topic:
		return o.snapshot(""), nil
	case s.LastRunOnly && o.runs[0].mode.Snapshot && n > 1:
		return o.snapshot(""), nil // a second delivery would wipe the snapshot
	}
	all := o.changes(0)
	if short && o.topic {
		all.warning = `the topic does not hold the whole table, as after a baseline, "compare_to" or "start: now", so the target will not either`
	}
	return all, nil
}

// follow plans for a sink that has a position. After a break, only a baseline can take it on.
func (o offer) follow(s Standing) (step, error) {
	at, newest := o.index(s.At.Run), o.runs[len(o.runs)-1].Run
	known := at >= 0 && o.runs[at].Mark == s.At.Mark
	var broken error
	switch {
	case s.At.Run > newest:
		return step{}, astray("it has run %d, but the newest stored run is %d", s.At.Run, newest)
	case at < 0:
		broken = gap("it has run %d, and the runs that follow that are no longer stored", s.At.Run)
	case !known:
		broken = astray("its run %d is not the stored run of that number", s.At.Run)
	}
	from, warning := at+1, ""
	for i, r := range o.runs {
		switch {
		case r.Run <= s.At.Run:
		case r.mode.Snapshot && r.mode.Repair && s.WholeTable && (s.Mirror || !s.RunByRun):
			broken, from, warning = nil, i, "reconciling with a snapshot, as the topic has lost records"
		case r.recovered || (r.lacking || r.mode.Snapshot) && !StateAtFault(broken):
			broken = gap("it has run %d, but the changes of run %d are no longer stored", s.At.Run, r.Run)
		case broken != nil && r.baseline:
			broken, from = nil, i
		}
	}
	switch {
	case broken == nil:
		next := o.changes(from)
		next.warning = warning
		if s.LastRunOnly && next.from < next.to && !slices.ContainsFunc(o.runs[next.from:next.to], func(r offered) bool { return !r.idle }) {
			next.mode.Silent = true // a repair of another sink must not wipe the last run's rows
		}
		return next, nil
	case s.Mirror && known:
		return o.snapshot(""), nil
	case s.Mirror && o.topic && at < 0:
		return o.snapshot("reconciling with all that the topic holds, as it starts after the target's run"), nil
	}
	return step{}, broken
}

func (o offer) index(run int64) int {
	return slices.IndexFunc(o.runs, func(r offered) bool { return r.Run == run })
}

// changes plans the runs from one on, as far as they are held in the same way.
func (o offer) changes(from int) step {
	next := step{from: from, to: from}
	for next.to < len(o.runs) && o.runs[next.to].mode == o.runs[from].mode {
		next.mode = o.runs[from].mode
		next.to++
	}
	return next
}

func (o offer) snapshot(warning string) step {
	return step{mode: sink.Mode{Snapshot: true}, from: len(o.runs) - 1, to: len(o.runs), whole: true, warning: warning}
}
