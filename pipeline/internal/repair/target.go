package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/pipeline/internal/delivery"
	"github.com/fulldelta/fulldelta/pipeline/internal/progress"
	"github.com/fulldelta/fulldelta/schemas"
)

// approach takes a target or a folder as far as its runs can. It returns the newest snapshot, or nil if there is no run.
func (r repairer) approach(ctx context.Context, s *delivery.Sink) (*sink.Run, error) {
	if err := s.Locate(ctx); err != nil {
		return nil, err
	}
	runs, err := r.supply().Runs(ctx)
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	if err := r.refuseAhead(ctx, s); err != nil {
		return nil, err
	}
	if s.HasLostPosition() && !s.WholeTable {
		if err := r.findPosition(ctx, s, runs); err != nil {
			return nil, err
		}
	}
	if !r.DryRun && !s.HasLostPosition() && !s.Inseparable {
		if err := r.catchUp(ctx, s); err != nil {
			return nil, err
		}
	}
	last := runs[len(runs)-1]
	if s.Follower && r.Set != nil && !r.DryRun && s.At.Mark != sink.MarkOf(last) && r.Set.Sinks[0].At.Mark != sink.MarkOf(last) {
		return nil, fmt.Errorf("it follows the topic, which is not known to have run %d; see to that first", last.Number)
	}
	newest, err := r.supply().Snapshot(ctx, sink.MarkOf(last))
	if newest == nil || err != nil {
		return nil, cmp.Or(err, fault.Busy("another run has pruned run %d meanwhile; try again", last.Number))
	}
	return newest, nil
}

// mend sends a target or a folder what it still lacks of the newest snapshot.
func (r repairer) mend(ctx context.Context, s *delivery.Sink, newest *sink.Run) (m Mended, err error) {
	if rows, compares := s.Sink.(sink.Comparable); compares {
		m, err = r.reconcile(ctx, s, rows, newest)
	} else if s.At.Mark != newest.Mark() || s.Skipped() != nil {
		m, err = r.sendNet(ctx, s, newest)
	}
	return m, errMoved(err)
}

// refuseAhead covers the targets that "load" feeds; the others have been asked before anything was changed.
func (r repairer) refuseAhead(ctx context.Context, s *delivery.Sink) error {
	if !s.Follower {
		return nil
	} else if r.Set == nil {
		return r.Loader.RefuseAhead(ctx, s)
	}
	if _, err := r.Set.Pending(ctx, s); delivery.StateAtFault(err) {
		return r.Set.BlameState(err)
	}
	return nil
}

// catchUp gives the sink the runs that it can take one by one, so that no history loses a version.
func (r repairer) catchUp(ctx context.Context, s *delivery.Sink) error {
	var supplies []delivery.Supply
	if s.Follower && (r.Set == nil || r.Set.Sinks[0].Down == nil) {
		if err := r.Loader.Refresh(ctx); err != nil {
			return err
		}
		supplies = append(supplies, r.Loader)
	}
	if r.Set != nil && (!s.Follower || r.Set.Sinks[0].At.Run == r.Set.Archive.Latest().Number) {
		supplies = append(supplies, r.Set.Sender)
	}
	s.RunByRun = r.Set != nil
	for _, from := range supplies {
		err := from.CatchUp(ctx, s)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, fault.ErrRefused) && s.Grouped && s.Mirror: // it is mended with the others
		case errors.Is(err, fault.ErrRefused):
			r.Log.Warn("going past a run that the sink cannot take", "sink", s.Name, "cause", err.Error())
		case !errors.Is(err, sink.ErrRepair) && !delivery.StateAtFault(err):
			return err
		}
		if err := s.Locate(ctx); err != nil { // some runs may have gone in
			return err
		}
	}
	return nil
}

// reconcile writes the rows in which a mirror or a history differs from the newest snapshot.
func (r repairer) reconcile(ctx context.Context, s *delivery.Sink, rows sink.Comparable, newest *sink.Run) (m Mended, err error) {
	approve := func(d sink.Difference) error {
		_, err := r.Guard(d, newest.Rows)
		return err
	}
	var d sink.Difference
	if r.DryRun {
		d, err = r.compareTarget(ctx, s, newest, rows.Compare)
		if s.At.Run > 0 && s.At.Run < newest.Number {
			m.Note = "this includes the runs that are pending"
		} else if err == nil {
			err = approve(d)
		}
	} else {
		d, err = r.compareTarget(ctx, s, newest, func(ctx context.Context, to *sink.Repair) (sink.Difference, error) {
			return rows.Repair(ctx, to, approve)
		})
		if err == nil {
			s.At = sink.Position{Mark: newest.Mark()}
		}
	}
	m.Counts = d.Counts
	return m, err
}

// compareTarget has a target compare itself with a snapshot, as a phase.
func (t Table) compareTarget(ctx context.Context, s *delivery.Sink, snapshot *sink.Run, compare func(context.Context, *sink.Repair) (sink.Difference, error)) (sink.Difference, error) {
	to, phase := t.comparing(s, snapshot)
	defer phase.End()
	d, err := compare(ctx, to)
	t.warnOfStrays(s, d)
	return d, err
}

// comparing begins the phase that counts a snapshot's rows on their way to a target.
func (t Table) comparing(s *delivery.Sink, snapshot *sink.Run) (*sink.Repair, *progress.Phase) {
	phase := t.Progress.Begin("compare", s.Name, snapshot.Rows)
	to := &sink.Repair{After: s.At, Snapshot: *snapshot, BeganEmpty: s.BeganEmpty()}
	to.Snapshot.Changes = func(ctx context.Context) (schemas.Stream[schemas.Change], error) {
		changes, err := snapshot.Changes(ctx)
		if err != nil {
			return nil, err
		}
		phase.Rows.Store(0)
		return progress.Meter(phase, changes), nil
	}
	return to, phase
}

func (t Table) warnOfStrays(s *delivery.Sink, d sink.Difference) {
	if d.Strays > 0 {
		t.Log.Warn("it holds rows that the table does not, and they stay, as they may be someone else's; if they are not, delete them, or drop the target to have it filled again", "sink", s.Name, "rows", d.Strays)
	}
}
