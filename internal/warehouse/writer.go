package warehouse

import (
	"context"
	"strconv"

	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/schemas"
)

// The values of the status column.
const (
	statusNew     = "NEW"
	statusUpdated = "UPDATED"
	statusDeleted = "DELETED"
)

var letters = map[schemas.Op][]byte{schemas.Insert: []byte("I"), schemas.Update: []byte("U"), schemas.Delete: []byte("D")}

// writer applies one run inside a transaction.
type writer struct {
	*tableSink
	*placement
	db    Session
	mode  sink.Mode
	run   *sink.Run
	first bool // the target has no position
	empty bool // the table has no rows
}

func (w *writer) apply(ctx context.Context, emptyFirst bool) error {
	if w.countsKeys() {
		var last int64
		sql := "SELECT CAST(COALESCE(MAX(" + w.generatedKey.Quoted() + "), 0) AS BIGINT) FROM " + w.table.String()
		if _, err := w.db.Scan(ctx, sql, nil, &last); err != nil {
			return err
		}
		w.notes.LastKey = max(w.notes.LastKey, last)
	}
	if emptyFirst { // not TRUNCATE, after which an older view would see no rows at all
		if err := w.exec(ctx, "DELETE FROM "+w.table.String()); err != nil {
			return err
		}
	}
	if (w.empty || w.Mode == changelog) && w.insertsDirectly(w.placement) {
		return w.fillTable(ctx)
	}
	if err := w.fillStage(ctx); err != nil {
		return err
	}
	if err := w.refuseRounding(ctx); err != nil {
		return err
	}
	switch w.Mode {
	case mirror:
		return w.applyMirror(ctx)
	case history:
		return w.applyHistory(ctx)
	}
	if err := w.insert(ctx, w.newRow(), "", "1 = 1"); err != nil {
		return err
	}
	return w.exec(ctx, "DELETE FROM "+w.db.StageName())
}

// countsKeys reports whether the generated key is ours to count, not the database's.
func (w *writer) countsKeys() bool {
	return w.generatedKey.Name != "" && w.Sequence == "" && !w.generatedKey.Filled
}

// stamps returns what each row that the run writes gets beside its data.
func (w *writer) stamps() (stamps []constant) {
	for _, c := range w.dropped {
		stamps = append(stamps, c.null())
	}
	if w.changeTime.Name != "" {
		stamps = append(stamps, w.changeTime.time(w.run.Time))
	}
	return stamps
}

// newStamps is stamps for the first row of a key.
func (w *writer) newStamps() []constant {
	stamps := w.stamps()
	if w.status.Name != "" {
		stamps = append(stamps, w.status.word(statusNew))
	}
	if w.Mode == history {
		stamps = append(stamps, w.openVersion()...)
	}
	return stamps
}

// fillTable streams the changes straight into a changelog or an empty table.
func (w *writer) fillTable(ctx context.Context) error {
	var op, key schemas.Value
	var columns []Binding
	var cells []*schemas.Value
	add := func(b Binding, v *schemas.Value) { columns, cells = append(columns, b), append(cells, v) }
	for _, b := range w.data {
		add(b, nil)
	}
	for _, c := range w.newStamps() {
		add(c.Binding, &c.value)
	}
	if w.changeType.Name != "" {
		add(Binding{Column: w.changeType}, &op)
	}
	counts := w.countsKeys()
	if counts {
		add(Binding{Column: w.generatedKey, From: schemas.Type{Kind: schemas.Long}}, &key)
	}
	return w.db.BulkInsert(ctx, w.table.String(), columns, func(emit func([]*schemas.Value) error) error {
		return w.changes(ctx, cells, func(o schemas.Op) error {
			if o == schemas.Delete && w.Mode != changelog {
				return nil
			}
			op.Bytes = letters[o]
			if counts {
				w.notes.LastKey++
				key.Int = w.notes.LastKey
			}
			return emit(cells)
		})
	})
}

// fillStage streams the changes into the staging table.
func (w *writer) fillStage(ctx context.Context) error {
	var op, seq schemas.Value
	var columns []Binding
	for _, b := range w.data {
		columns = append(columns, Binding{Column: w.inStage(w.db, b.Column), From: b.From})
	}
	columns = append(columns, Binding{Column: stageOp(w.db)}, Binding{Column: stageSeq(w.db), From: schemas.Type{Kind: schemas.Long}})
	cells := append(make([]*schemas.Value, len(w.data)), &op, &seq)
	err := w.db.BulkInsert(ctx, w.db.StageName(), columns, func(emit func([]*schemas.Value) error) error {
		return w.changes(ctx, cells, func(o schemas.Op) error {
			op.Bytes = letters[o]
			seq.Int++
			return emit(cells)
		})
	})
	if err != nil {
		return err
	}
	return w.db.Staged(ctx, w.table, seq.Int)
}

// changes puts the data of each change that concerns the target first in cells, and calls do.
func (w *writer) changes(ctx context.Context, cells []*schemas.Value, do func(schemas.Op) error) error {
	var mapped []int
	for _, b := range w.data {
		mapped = append(mapped, b.at)
	}
	source := w.run.Table
	gate, codec, same := w.limits.Gate(&w.run.Run), schemas.NewCodec(source), source.Matcher(mapped)
	filter := len(mapped) < len(source.Columns) && !w.run.NoBefore
	null := &schemas.Value{Null: true}
	return w.mode.Each(ctx, w.run, func(_ int64, _ schemas.Op, c schemas.Change) error {
		op := c.Op()
		if op == schemas.Update && filter && same(c.Before, c.After) {
			return nil
		}
		if err := gate(c); err != nil {
			return err
		}
		row, err := codec.Decode(c.Image())
		if err != nil {
			return err
		}
		for i, at := range mapped {
			cells[i] = &row[at]
			if i >= w.keys && op == schemas.Delete && !w.limits.DeletedRows {
				cells[i] = null
			}
		}
		return do(op)
	})
}

// The staging table has I, U or D, a row's number, and a column for each of the
// target's that is written, named by its place so that no names can clash.
func stageOp(d Dialect) Column  { return d.Declare("op", schemas.Type{Kind: schemas.String}) }
func stageSeq(d Dialect) Column { return d.Declare("seq", schemas.Type{Kind: schemas.Long}) }

func (p *placement) stageColumn(c Column) string { return "c" + strconv.Itoa(p.table.Index(c.Name)) }

func (p *placement) inStage(d Dialect, c Column) Column {
	c.Name = p.stageColumn(c)
	if c.Foreign {
		return d.Declare(c.Name, schemas.Type{Kind: schemas.String})
	}
	c.Holds.NotNull = false
	return c
}
