// Package repair compares what sinks really hold with a snapshot, and sends them
// the difference. It reads no source.
package repair

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/pipeline/internal/archive"
	"github.com/fulldelta/fulldelta/pipeline/internal/delivery"
	"github.com/fulldelta/fulldelta/pipeline/internal/progress"
	"github.com/fulldelta/fulldelta/publish"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// Table is a table's sinks, and where their runs come from.
type Table struct {
	Set    *delivery.Set    // nil for a table that is only there for "load"
	Loader *delivery.Loader // nil without a target that "load" feeds

	// Guard judges a difference after which there are so many rows, and returns the flags that it took to pass.
	Guard func(d sink.Difference, rows int64) (approved []string, err error)

	SkipForeign bool
	Progress    *progress.Tracker
	Log         *slog.Logger
}

// Options are the choices for one repair.
type Options struct {
	Only   string // a sink's name, or "" for all
	DryRun bool
}

// Mended is pipeline.RepairedSink, which describes the fields.
type Mended struct {
	Sink string
	schemas.Counts
	Note string
}

type repairer struct {
	Table
	Options
}

// Report is what a repair has done to one table.
type Report struct {
	Sinks []Mended
	Err   error
}

// Repair mends each sink that it can, of one table or of a group's. The caller holds their locks.
func Repair(ctx context.Context, tables []Table, o Options) ([]Report, error) {
	repairs, err := choose(tables, o)
	if err != nil {
		return nil, err
	}
	for _, r := range repairs {
		r.begin(ctx)
	}
	catchUpJoints(ctx, repairs)
	var mirrors []waiting
	for _, r := range repairs {
		mirrors = append(mirrors, r.mendEach(ctx)...)
	}
	reconcileJoints(ctx, mirrors)
	var reports []Report
	for _, r := range repairs {
		reports = append(reports, r.Report)
	}
	return reports, nil
}

// sinks lists those that runs go to, and then those that "load" feeds.
func (t Table) sinks() (all []*delivery.Sink) {
	if t.Set != nil {
		all = append(all, t.Set.Sinks...)
	}
	if t.Loader != nil {
		all = append(all, t.Loader.Targets...)
	}
	return all
}

// Newest returns the number of the last run, or 0.
func (t Table) Newest() int64 {
	if t.Set == nil {
		return t.Loader.Newest().Number
	} else if last := t.Set.Archive.Latest(); last != nil {
		return last.Number
	}
	return 0
}

// supply returns the best place to get a snapshot from.
func (t Table) supply() delivery.Supply {
	if t.Set != nil {
		return t.Set.Sender
	}
	return t.Loader
}

func (t Table) voice() delivery.Voice {
	if t.Set != nil {
		return t.Set.Voice
	}
	return t.Loader.Voice
}

// locate refuses the repair if any sink is ahead of the state. It returns the topic's survey, if that is to be repaired.
func (r repairer) locate(ctx context.Context, chosen []*delivery.Sink) (*publish.Survey, error) {
	if r.Set == nil {
		return nil, r.Loader.Refresh(ctx)
	}
	if err := r.Set.Locate(ctx); err != nil {
		return nil, err
	}
	newest, err := r.Set.Archive.Find(ctx, 0)
	if err != nil {
		return nil, errors.Join(err, r.Set.LeftBehind(false))
	}
	if len(r.Set.Sinks) == 0 {
		return nil, nil
	}
	s := r.Set.Sinks[0]
	if s.Topic() == nil || s.Down != nil && !errors.Is(s.Down, sink.ErrRepair) {
		return nil, nil
	}
	known, err := r.Set.Runs(ctx)
	if err != nil {
		return nil, err
	}
	survey, err := publish.NewSurvey(ctx, s.Topic(), known, false)
	switch {
	case err != nil:
		s.Down = fmt.Errorf("%s: %w", s.Name, err)
	case survey.Highest > newest.Number:
		return nil, fmt.Errorf("%s: %w", s.Name, r.refuseNewer(ctx, "a part of run", survey.Highest))
	case slices.Contains(chosen, s):
		return survey, nil
	}
	return nil, nil
}

// refuseNewer is for a sink that has a run beyond those read. The state is at fault only if nobody has stored that since.
func (r repairer) refuseNewer(ctx context.Context, what string, run int64) error {
	if err := r.Set.Archive.Read(ctx); err != nil {
		return err
	}
	if newest := r.Newest(); run > newest {
		return r.Set.BlameState(fmt.Errorf("it has %s %d, but the newest stored run is %d", what, run, newest))
	}
	return errMoved(sink.ErrMoved)
}

// storeIdleRun stores a run without changes if one is needed: to put back a change time
// that lies in the future, or for a sink to get what a baseline has skipped under.
func (r repairer) storeIdleRun(ctx context.Context, chosen []*delivery.Sink) error {
	if r.Set == nil || r.DryRun {
		return nil
	}
	needed := archive.Ahead(r.Set.Archive.Latest().Time)
	for _, s := range chosen {
		if !s.WholeTable && !s.Follower && s.Down == nil {
			_ = r.Set.Sender.CatchUp(ctx, s) // a baseline may be among its pending runs; an error comes again
		}
		needed = s.AskForNet() || needed
	}
	if !needed {
		return nil
	}
	draft := r.Set.Archive.BeginRepair(uuid.NewString())
	defer draft.Abort(ctx)
	if _, err := commit(ctx, r.Set, draft, nil); err != nil {
		return err
	}
	if s := soundTopic(r.Set); s != nil && r.Only == "" {
		return r.Set.Explain(s, r.Set.Sender.CatchUp(ctx, s))
	}
	return nil
}

// commit stores a repair, whose snapshot is the last run's.
func commit(ctx context.Context, set *delivery.Set, draft *state.Draft, approved []string) (*state.Manifest, error) {
	last := set.Archive.Latest()
	published, err := publishedRuns(ctx, set)
	if err != nil {
		return nil, err
	}
	at, err := set.Archive.RepairTime(ctx, published...)
	if err != nil {
		return nil, err
	}
	m := state.Manifest{Run: schemas.Run{Number: last.Number + 1, Time: at, Origin: last.Origin, Table: last.Table, Group: last.Group, Covered: last.Covered},
		Base: state.Repaired, Source: last.Source, Witness: last.Witness, Reads: last.Reads, Partial: last.Partial, Limits: last.Limits, Approved: approved}
	if err := set.Describe(&m); err != nil {
		return nil, err
	}
	stored, err := draft.Commit(ctx, m)
	if err == nil && at.Before(last.Time) {
		set.Log.Info("the change time has been put back", "from", last.Time.Format(time.RFC3339), "to", at.Format(time.RFC3339))
	}
	return stored, err
}

// soundTopic returns the table's topic, or nil if it has none or that is down.
func soundTopic(set *delivery.Set) *delivery.Sink {
	if len(set.Sinks) > 0 && set.Sinks[0].Topic() != nil && set.Sinks[0].Down == nil {
		return set.Sinks[0]
	}
	return nil
}

// publishedRuns returns the runs that the topic's markers tell of, if they are needed to put the time back.
func publishedRuns(ctx context.Context, set *delivery.Set) (runs []schemas.Run, err error) {
	if !archive.Ahead(set.Archive.Latest().Time) || soundTopic(set) == nil {
		return nil, nil
	}
	spans, err := soundTopic(set).Topic().Spans(ctx)
	for _, span := range spans {
		if !span.Replay {
			runs = append(runs, span.Run)
		}
	}
	return runs, err
}

// errMoved takes the place of sink.ErrMoved: a repair is computed for one position, and so cannot simply go on.
func errMoved(err error) error {
	if errors.Is(err, sink.ErrMoved) {
		return fault.Busy("another process has written to it meanwhile; try again when that has ended")
	}
	return err
}
