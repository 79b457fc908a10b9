package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/schemas"
)

// Try implements sink.Triable. It writes only to temporary tables.
func (s *tableSink) Try(ctx context.Context, run *sink.Run, current bool) error {
	p := s.prepared.Swap(nil)
	if p == nil || !p.source.Equal(run.Table) {
		if _, err := s.Prepare(ctx, run.Table, true); err != nil {
			return err
		}
		p = s.prepared.Swap(nil)
	}
	if !p.found.Exists {
		return nil
	}
	passed := p.passed
	if passed != nil && passed.Changes < max(run.Total(), 1) {
		passed = nil
	}
	t := newTrial(&writer{tableSink: s, placement: p, run: run}, passed)
	// A changelog that is behind may be stuck at the very row that this run deletes.
	err := t.tryRows(ctx, current && s.Mode == changelog)
	if err == nil {
		err = t.tryKeys(ctx, current)
	}
	if errors.Is(err, fault.ErrConfig) { // such as a right that only a trial needs
		s.Log.Warn("the run could not be tried before it is stored", "target", p.table.String(), "cause", err.Error())
		return nil
	}
	return err
}

// trial finds a row of a run that a target is sure to reject.
type trial struct {
	w     *writer // it has no session
	codec *schemas.Codec
	rooms []room
	model *Model // nil until it is needed
}

func newTrial(w *writer, passed *sink.Extent) *trial {
	t := &trial{w: w, codec: schemas.NewCodec(w.source)}
	if !w.table.Rewrites {
		t.rooms = w.rooms(passed)
	}
	return t
}

// rehearse stages a run for do, in a transaction that is then rolled back.
func (t *trial) rehearse(ctx context.Context, run *sink.Run, do func(*writer) error) error {
	return t.w.with(ctx, func(db Session) error {
		p := *t.w.placement
		w := &writer{tableSink: t.w.tableSink, placement: &p, db: db, run: run, links: &links{db: db}}
		if err := db.Begin(ctx, Transaction{Temporary: []Temporary{{Name: w.stageName(), Columns: p.stageColumns(db, p.dataNames())}}}); err != nil {
			return err
		}
		rows, err := w.fill(ctx, w.stageName())
		if err != nil {
			return err
		}
		if err := w.staged(ctx, rows); err != nil {
			return err
		}
		return do(w)
	})
}

// tryRows puts each row that the limits cannot vouch for into a model of the target.
func (t *trial) tryRows(ctx context.Context, deletes bool) error {
	w := t.w
	all := slices.ContainsFunc(w.data, func(b Binding) bool { return b.judgedByServer() })
	if !all && w.table.Checked && !w.table.Rewrites {
		if err := t.readModel(ctx); err != nil {
			return err
		}
		all = t.model.Strict
	}
	recoded := w.table.Encoding != "" && w.table.Encoding != latin1
	if !all && !recoded && len(t.rooms) == 0 {
		return nil
	}
	suspect := func(c schemas.Change) bool {
		if c.Op() == schemas.Delete && !deletes {
			return false
		}
		return all || t.isUnusual(c, recoded)
	}
	found, err := findCulprit(ctx, w.run, suspect, t.intoModel)
	if found == nil {
		return err
	}
	return t.accuse(ctx, found, t.model.Rules[found.Constraint])
}

// isUnusual reports whether a row is large, or has characters that the database may lack.
func (t *trial) isUnusual(c schemas.Change, recoded bool) bool {
	cells, err := t.codec.Decode(c.Image())
	if err != nil {
		return true // the attempt reports it
	}
	beyondASCII := func(b Binding) bool {
		text := cells[b.at].Bytes
		return b.From.Kind == schemas.String && utf8.RuneCount(text) < len(text)
	}
	return recoded && slices.ContainsFunc(t.w.data, beyondASCII) || slices.ContainsFunc(t.rooms, func(r room) bool { return r.mayNotHold(cells) })
}

func (t *trial) readModel(ctx context.Context) error {
	if t.model != nil {
		return nil
	}
	return t.w.with(ctx, func(db Session) (err error) {
		if err := db.Begin(ctx, Transaction{}); err != nil {
			return err
		}
		t.model, err = db.Model(ctx, t.w.table, each(t.w.certain(), func(a assignment) string { return a.column.Name }))
		return err
	})
}

func (t *trial) intoModel(ctx context.Context, batch []schemas.Change) error {
	if err := t.readModel(ctx); err != nil {
		return err
	}
	return t.rehearse(ctx, only(t.w.run, batch), func(w *writer) error {
		if err := w.refuseRounding(ctx); err != nil {
			return err
		}
		if err := w.exec(ctx, t.model.Create); err != nil {
			return err
		}
		set, written := w.certain(), always
		// A row that the target has already is not written. It has passed the rules too, unless they are newer or concern the run's time.
		if w.Mode != changelog && (t.model.Unproven || t.model.Strict && len(set) > len(w.data)) {
			written = w.absent(and(w.held(), "("+w.differs()+") IS NOT TRUE"))
		}
		return w.exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s WHERE %s", t.model.Name,
			List(set, func(a assignment) string { return a.column.Quoted() }), List(set, func(a assignment) string { return a.value }), w.stage(), written))
	})
}

// certain is what the row of a staged change gets, whatever the target holds.
func (w *writer) certain() []assignment {
	switch {
	case w.table.Rewrites: // then only the types are sure to be applied
		return w.values(slices.DeleteFunc(slices.Clone(w.data), func(b Binding) bool { return !b.judgedByServer() && !w.source.IsKey(b.at) }))
	case w.Mode == changelog:
		return w.newRow()
	case w.Mode == history:
		return slices.Concat(w.values(w.data), assign(w.stamps()...), assign(w.validFrom.time(w.start())))
	}
	return append(w.values(w.data), assign(w.stamps()...)...)
}

// tryKeys stages the whole run, if its keys can clash with each other or with the target's rows.
func (t *trial) tryKeys(ctx context.Context, current bool) error {
	if len(t.w.blurredKey()) == 0 {
		return nil
	}
	err := t.rehearse(ctx, t.w.run, func(w *writer) error {
		if !current {
			return w.refuseTwins(ctx, w.stageName())
		}
		shared, err := w.hasOtherFeeds(ctx, w.db, standing{table: w.table, hasPositions: true})
		if err != nil {
			return err
		}
		w.alone = !shared
		return w.refuseMerges(ctx)
	})
	if _, rejected := errors.AsType[*Rejection](err); rejected {
		return nil // it is of a deleted key, which the delivery may not look at
	}
	return err
}

// accuse names a culprit's key, and the rule that it breaks or else the column whose value is at fault.
func (t *trial) accuse(ctx context.Context, c *culprit, rule string) error {
	if c.Op() == schemas.Delete && t.w.Mode != changelog { // none of the source's values is written
		return sink.Unfit("key %s: %s cannot take the row's delete: %s; alter the table, or correct the row that it holds", t.codec.KeyText(c.Image()), t.w.table, c.Cause)
	}
	var column string
	if rule == "" {
		column = t.columnAtFault(ctx, c)
	}
	return sink.Unfit("key %s%s: %s cannot take the row: %s; alter the table, or %s",
		t.codec.KeyText(c.Image()), column, t.w.table, cmp.Or(rule, c.Cause), sink.Correction(c.Change))
}

// columnAtFault looks for a value that is rejected on its own as its row was, and returns its part of a message.
func (t *trial) columnAtFault(ctx context.Context, c *culprit) (part string) {
	cells, err := t.codec.Decode(c.Image())
	if err != nil {
		return ""
	}
	_ = t.w.with(ctx, func(db Session) error { // the key is named even if this fails
		for _, b := range t.w.data {
			if cells[b.at].Null || !b.judgedByServer() && t.w.table.Encoding == "" {
				continue
			}
			sql := fmt.Sprintf("SELECT CAST(CAST(%s AS %s) AS %s) IS NULL", db.Parameter(1), db.LongTextType(), cmp.Or(b.Domain, b.SQLType))
			_, err := db.Scan(ctx, sql, []any{string(b.From.Append(nil, &cells[b.at]))}, new(bool))
			if alone, rejected := errors.AsType[*Rejection](err); rejected && alone.Cause == c.Cause {
				part = fmt.Sprintf(", column %q", t.w.source.Columns[b.at].Name)
				break
			}
		}
		return nil
	})
	return part
}
