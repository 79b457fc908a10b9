package pipeline

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/fulldelta/fulldelta/comparer"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/publish"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// RecoverOptions are the choices for one call of Recover.
type RecoverOptions struct {
	Table       string
	SkipForeign bool // pass over records that something else wrote
}

// Recovered is what Recover did.
type Recovered struct {
	Table    string `json:"table"`
	Run      int64  `json:"run"` // the newest run now stored
	Rows     int64  `json:"rows"`
	Intact   bool   `json:"intact"`              // nothing needed to be done
	SetAside string `json:"set_aside,omitempty"` // where the state that was in the way is now
}

// Recover rebuilds lost, stale or damaged state from the table's topic, so that
// the next run sends only what has really changed.
func (p *Pipeline) Recover(ctx context.Context, o RecoverOptions) (Recovered, error) {
	r := Recovered{Table: o.Table}
	err := p.oneTable(ctx, o.Table, func(t *table) error {
		topic, err := t.topic()
		if err != nil {
			return err
		}
		release, err := t.lock()
		if err != nil {
			return err
		}
		defer release()
		job := recovery{table: t, from: topic, skipForeign: o.SkipForeign, result: &r}
		if err := job.do(ctx); err != nil {
			return err
		}
		r.Run, r.Rows = t.history.Latest().Number, t.history.Latest().Rows
		return nil
	})
	return r, err
}

type recovery struct {
	*table
	from        *publish.Topic
	skipForeign bool
	result      *Recovered

	spans []publish.Span
	last  *schemas.Run // the run at the topic's position, if there is one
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
	if r.spans, err = r.from.Spans(ctx); err != nil {
		return err
	}
	done := closed(r.spans)
	if i := slices.IndexFunc(done, func(s publish.Span) bool { return s.Run.ID == done[len(done)-1].Position.ID }); i >= 0 {
		r.last = &done[i].Run
	}
	if len(r.spans) == 0 || r.last == nil && (len(done) > 0 || r.spans[0].Silent) {
		return fault.Damaged(`topic %s holds no run to recover; restore the state, or start afresh with "producer run %s", once any damaged state is moved away`, r.Topic, r.Name)
	}
	return nil
}

// makeRoom keeps sound state that is merely old. Any other is set aside, but
// only once the topic is known to hold the table.
func (r *recovery) makeRoom(ctx context.Context) error {
	err := r.readHistory(ctx)
	if err == nil {
		_, err = r.history.Verify(ctx)
	}
	if err == nil {
		stored := r.history.Latest()
		if stored == nil || r.last != nil && stored.Number < r.last.Number {
			return nil
		}
		_, err = r.ask(ctx, &tableSink{Sink: r.from})
	}
	if r.result.Intact = err == nil; !errors.Is(err, fault.ErrDamaged) {
		return err
	}
	if r.last != nil {
		rows, err := r.lastRows(ctx)
		if err == nil {
			err = schemas.Each(ctx, rows, func(schemas.Row) error { return nil })
		}
		if err != nil {
			return err
		}
	}
	place, err := r.pipeline.store()
	if err == nil {
		r.result.SetAside, err = place.SetAside(ctx, r.folder())
	}
	if err != nil {
		return err
	}
	return r.readHistory(ctx)
}

// lastRows folds the topic up to its last END.
func (r *recovery) lastRows(ctx context.Context) (rowStream, error) {
	rows, err := r.from.Fold(ctx, closed(r.spans), r.skipForeign, r.lastOfEachKey)
	return checked(rows, r.last, func(count int64) error {
		return fault.Damaged(`topic %s does not hold the table as of run %d (it folds to %d rows, and the run had %d with another checksum), as happens after a baseline, "compare_to", "start: now" or retention. `+
			`Restore the state, or move any that is left away and go on without the changes since that run: "producer run --baseline %s"`,
			r.Topic, r.last.Number, count, r.last.Rows, r.Name)
	}), err
}

func (r *recovery) storeLast(ctx context.Context) error {
	rows, err := r.lastRows(ctx)
	if err != nil {
		return err
	}
	draft := r.history.Begin(r.last.ID)
	defer draft.Abort(ctx)
	if err := draft.Rebase(ctx, rows); err != nil {
		return err
	}
	_, err = draft.Commit(ctx, state.Manifest{Run: *r.last, Base: state.Recovered})
	return err
}

// storeOpen makes a run of the records after an open BEGIN, which consumers already hold.
func (r *recovery) storeOpen(ctx context.Context, open *publish.Span) error {
	rows, err := r.from.Fold(ctx, r.spans, r.skipForeign, r.lastOfEachKey)
	if err != nil {
		return err
	}
	defer rows.Close()
	// It is not the run that was begun, so it has a new id, and no batch.
	m := state.Manifest{Run: schemas.Run{Number: open.Run.Number, Time: open.Run.Time, Origin: open.Run.Origin, Table: open.Run.Table}}
	if open.Replay {
		m.Number, m.Time = m.Number+1, m.Time.Add(time.Millisecond)
	}
	draft := r.history.Begin(uuid.NewString())
	defer draft.Abort(ctx)
	base, err := r.lastSnapshot(ctx, draft, m.Table)
	if err != nil {
		return err
	}
	if err := schemas.Each(ctx, comparer.Diff(base, rows, comparer.Rules{}), func(c schemas.Change) error { return draft.Add(ctx, c) }); err != nil {
		return err
	}
	stored, err := draft.Commit(ctx, m)
	if err != nil {
		return err
	} else if open.Replay {
		// Consumers that skip replays do not hold these changes, so the run is left to be delivered.
		return r.from.Cut(ctx, *open, nil)
	}
	return r.from.Cut(ctx, *open, &stored.Run)
}
