package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/schemas"
)

// Rejection is a database's error about one row, which it does not name. A clash between rows, as with a unique or a foreign key, is none.
type Rejection struct {
	Err        error
	Cause      string // the database's words
	Constraint string // or the index, if it tells
}

func (r *Rejection) Error() string { return r.Err.Error() }
func (r *Rejection) Unwrap() error { return r.Err }

const wayOut = `once a later run has the correction (outside a "window" that takes "producer run --full"), a mirror catches up by itself, and "producer repair" takes a changelog or a history past this one`

// explainWrite follows a session's work on some targets. If a write has failed for a row's sake, it returns a
// refusal with the key and the way out, and otherwise err as it is.
func explainWrite(ctx context.Context, targets []*tableSink, err error) error {
	var trials []*trial
	rejection, rejected := errors.AsType[*Rejection](err)
	for _, s := range targets {
		if w := s.writing.Swap(nil); w != nil && !w.mode.Silent && err != nil {
			trials = append(trials, newTrial(w, nil))
		}
	}
	switch {
	case len(trials) == 0:
		return err
	case errors.Is(err, sink.ErrUnfit):
	case rejected:
		err = nameKey(ctx, trials, rejection)
	default:
		return err
	}
	if !trials[0].w.dry {
		err = fmt.Errorf("%w; %s", err, wayOut)
	}
	return cmp.Or(ctx.Err(), err)
}

// nameKey asks models first, where no other row is in the way. For what those lack, such as a trigger, it repeats the writes themselves.
func nameKey(ctx context.Context, trials []*trial, rejection *Rejection) error {
	for _, t := range trials {
		if err := t.tryRows(ctx, t.w.Mode == changelog); errors.Is(err, sink.ErrUnfit) {
			return t.atFault(err)
		}
	}
	for _, t := range trials {
		if t.w.dry || t.intoTarget(ctx, nil) != nil {
			continue // nothing was written, or no change is to blame
		}
		found, _ := findCulprit(ctx, t.w.run, func(schemas.Change) bool { return true }, t.intoTarget)
		if found == nil {
			found, _ = t.findInSurplus(ctx)
		}
		// One of several targets may reject a row only because the others' are missing.
		if found != nil && (len(trials) == 1 || found.Cause == rejection.Cause) {
			return t.atFault(t.accuse(ctx, found, ""))
		}
	}
	return sink.Unfit("a row for %s was rejected, and could not be singled out: %s; alter the table, or correct the value in the source",
		List(trials, func(t *trial) string { return t.w.table.String() }), rejection.Cause)
}

func (t *trial) atFault(err error) error {
	return &sink.ShareError{Index: t.w.slot, Err: fmt.Errorf("run %d: %w", t.w.run.Number, err)}
}

// findInSurplus attempts the deletes that a snapshot implies, which are not among its changes.
func (t *trial) findInSurplus(ctx context.Context) (*culprit, error) {
	for skip := 0; t.w.swept != ""; skip += batchChanges {
		keys, err := t.surplusKeys(ctx, skip)
		if err != nil {
			return nil, err
		}
		var deletes []schemas.Change
		for _, parts := range keys {
			if row, ok := keyRow(t.w.source, parts); ok {
				deletes = append(deletes, schemas.Change{Key: row.Key, Before: row.Value})
			}
		}
		err = bisect(ctx, deletes, t.intoTarget)
		if found, ok := errors.AsType[*culprit](err); ok {
			return found, nil
		}
		if err != nil || len(keys) < batchChanges {
			return nil, err
		}
	}
	return nil, nil
}

// surplusKeys returns a batch of the keys that the target has and the snapshot lacks.
func (t *trial) surplusKeys(ctx context.Context, skip int) (keys [][]string, err error) {
	err = t.rehearse(ctx, t.w.run, func(w *writer) error {
		texts := List(w.key(), func(b Binding) string { return w.db.Text(b.Column, inTarget(b.Column)) })
		keyed := each(w.key(), func(b Binding) string { return hasValue(b.Column) })
		order := List(w.key(), func(b Binding) string { return inTarget(b.Column) })
		keys, err = w.db.Texts(ctx, fmt.Sprintf("SELECT %s %s ORDER BY %s LIMIT %d OFFSET %d", texts, w.unstaged(and(append(keyed, t.w.swept)...)), order, batchChanges, skip))
		return err
	})
	return keys, err
}

// intoTarget lets pass what a part of a run may meet only because the rest is missing, such as a foreign key.
func (t *trial) intoTarget(ctx context.Context, batch []schemas.Change) error {
	err := t.rehearse(ctx, only(t.w.run, batch), func(w *writer) error { return w.applyStage(ctx) })
	_, rejected := errors.AsType[*Rejection](err)
	if rejected || errors.Is(err, ErrLocked) || errors.Is(err, fault.ErrTransient) {
		return err
	}
	return ctx.Err()
}
