// Package recovery rebuilds lost state from a topic. It reads no source.
package recovery

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/fulldelta/fulldelta/comparer"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/pipeline/internal/archive"
	"github.com/fulldelta/fulldelta/pipeline/internal/delivery"
	"github.com/fulldelta/fulldelta/pipeline/internal/rows"
	"github.com/fulldelta/fulldelta/publish"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// Topic is a table's topic, beside its state.
type Topic struct {
	From        *publish.Topic
	Name        string
	Sender      delivery.Sender
	SkipForeign bool
	Definition  string // the source's, for a topic whose markers lack it
}

// Result is what Recover did.
type Result struct {
	Intact   bool   // nothing needed to be done
	SetAside string // where the state that was in the way is now
}

// Recover rebuilds the state, whose lock the caller holds.
func Recover(ctx context.Context, from Topic) (Result, error) {
	r := recovery{Topic: from, archive: from.Sender.Archive}
	err := r.do(ctx)
	return r.result, err
}

type recovery struct {
	Topic
	archive *archive.Archive
	result  Result

	spans  []publish.Span
	source sink.Source  // of that run
	last   *schemas.Run // the run at the topic's position, if there is one
}

// do can be cut short anywhere and done again: the topic is written to last.
func (r *recovery) do(ctx context.Context) error {
	if err := r.readMarkers(ctx); err != nil {
		return err
	}
	if err := r.makeRoom(ctx); err != nil || r.result.Intact {
		return err
	}
	if r.last != nil {
		if err := r.storeLast(ctx); err != nil {
			return err
		}
	}
	if open := &r.spans[len(r.spans)-1]; !open.Closed {
		return r.storeOpen(ctx, open)
	}
	return nil
}

func (r *recovery) readMarkers(ctx context.Context) (err error) {
	_, err = r.From.Position(ctx)
	if errors.Is(err, sink.ErrRepair) {
		_ = r.archive.Read(ctx) // the advice depends on whether there is a run to repair it from
		return r.Sender.Explain(&delivery.Sink{Name: "kafka"}, err)
	}
	r.spans, err = r.From.Spans(ctx)
	if err != nil {
		return err
	}
	done := delivery.Closed(r.spans)
	if i := slices.IndexFunc(done, func(s publish.Span) bool { return s.Position.Run > 0 && s.Run.ID == done[len(done)-1].Position.ID }); i >= 0 {
		r.last, r.source = &done[i].Run, done[i].Source
	}
	if len(r.spans) == 0 || r.last == nil && (len(done) > 0 || r.spans[0].Silent) {
		return fault.Damaged(`topic %s holds no run to recover; restore the state, or move any that is damaged away and go on from the table as it is now, with "%s" and "%s"`,
			r.Name, r.Sender.Command("run --baseline"), r.Sender.Command("repair"))
	}
	return nil
}

// makeRoom keeps sound state that is merely old. Any other is set aside, but
// only once the topic is known to hold the table.
func (r *recovery) makeRoom(ctx context.Context) (err error) {
	r.result.Intact, err = r.examine(ctx)
	if !errors.Is(err, fault.ErrDamaged) {
		return err
	}
	if r.last != nil {
		all, err := r.lastRows(ctx)
		if err != nil {
			return err
		}
		if err := schemas.Each(ctx, all, func(schemas.Row) error { return nil }); err != nil {
			return err
		}
	}
	place, err := r.archive.Place()
	if err != nil {
		return err
	}
	r.result.SetAside, err = place.SetAside(ctx, r.archive.Folder)
	if err != nil {
		return err
	}
	return r.archive.Read(ctx)
}

// examine tells intact state from state that is merely old. Any other is an error.
func (r *recovery) examine(ctx context.Context) (intact bool, err error) {
	if err := r.archive.Read(ctx); err != nil {
		return false, err
	}
	if _, err := r.archive.Verify(ctx); err != nil {
		return false, err
	}
	if stored := r.archive.Latest(); stored == nil || r.last != nil && stored.Number < r.last.Number {
		return false, nil
	}
	_, err = r.Sender.Ask(ctx, &delivery.Sink{Sink: r.From})
	if errors.Is(err, sink.ErrRepair) { // the topic is behind, and the state is sound
		r.Sender.Log.Warn(r.Sender.Explain(&delivery.Sink{Name: "kafka"}, err).Error())
		return true, nil
	} else if delivery.StateAtFault(err) {
		err = fault.Mark(fault.ErrDamaged, err)
	}
	return err == nil, err
}

// lastRows folds the topic up to its last END.
func (r *recovery) lastRows(ctx context.Context) (rows.Stream, error) {
	all, err := r.From.Fold(ctx, delivery.Closed(r.spans), r.SkipForeign, r.archive.Sorter.Fold)
	return rows.Checked(all, r.last, func(count int64) error {
		return fault.Damaged(`topic %s does not hold the table as of run %d (it folds to %d rows, and the run had %d with another checksum), as happens after a baseline, "compare_to", "start: now" or retention. `+
			`Restore the state, or move any that is left away and go on from the table as it is now, with "%s" and "%s"`,
			r.Name, r.last.Number, count, r.last.Rows, r.Sender.Command("run --baseline"), r.Sender.Command("repair"))
	}), err
}

func (r *recovery) storeLast(ctx context.Context) error {
	all, err := r.lastRows(ctx)
	if err != nil {
		return err
	}
	draft := r.archive.Begin(r.last.ID)
	defer draft.Abort(ctx)
	if err := draft.Rebase(ctx, all); err != nil {
		return err
	}
	_, err = draft.Commit(ctx, state.Manifest{Run: *r.last, Base: state.Recovered, Source: cmp.Or(r.source.Definition, r.Definition), Witness: r.source.Witness})
	return err
}

// storeOpen makes a run of the records after an open BEGIN, which consumers already hold.
func (r *recovery) storeOpen(ctx context.Context, open *publish.Span) error {
	all, err := r.From.Fold(ctx, r.spans, r.SkipForeign, r.archive.Sorter.Fold)
	if err != nil {
		return err
	}
	defer all.Close()
	// It is not the run that was begun, so it has a new id, and no batch.
	m := state.Manifest{Run: schemas.Run{Number: open.Run.Number, Time: open.Run.Time, Origin: open.Run.Origin, Table: open.Run.Table},
		Source: cmp.Or(open.Source.Definition, r.Definition), Witness: open.Source.Witness}
	if open.Replay {
		m.Number, m.Time = m.Number+1, m.Time.Add(time.Millisecond)
	}
	draft := r.archive.Begin(uuid.NewString())
	defer draft.Abort(ctx)
	base, err := r.archive.BaseOf(ctx, draft, m.Table)
	if err != nil {
		return err
	}
	if err := schemas.Each(ctx, comparer.Diff(base, all, comparer.Rules{}), func(c schemas.Change) error { return draft.Add(ctx, c) }); err != nil {
		return err
	}
	stored, err := draft.Commit(ctx, m)
	if err != nil {
		return err
	} else if open.Replay {
		// Consumers that skip replays do not hold these changes, so the run is left to be delivered.
		return r.From.Cut(ctx, *open, nil)
	}
	return r.From.Cut(ctx, *open, &stored.Run)
}
