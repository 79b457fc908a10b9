package warehouse

import (
	"context"
	"fmt"
	"slices"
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
	alone bool // no other feed writes to it

	slot      int
	links     *links
	mustStage bool
	label     string // what its errors begin with
	dry       bool   // it only compares

	pending   bool  // changes are staged, and not yet applied
	rows      int64 // about so many
	respelled bool  // the run has another spelling of a key that the table takes for the same

	swept string // true of the rows that are deleted if the run, a snapshot, lacks them; "" if none are

	anchored []string // true of staged rows whose reference stays good, as another parent takes over the value
}

func (w *writer) labelled(err error) error {
	return &sink.ShareError{Index: w.slot, Err: fmt.Errorf("%s%w", w.label, err)}
}

// take stages the run, unless it can be written at once.
func (w *writer) take(ctx context.Context, emptyFirst bool) error {
	if err := w.begin(ctx); err != nil {
		return err
	}
	if w.mode.Silent {
		return w.followColumns(ctx)
	}
	if emptyFirst {
		if err := w.removeAll(ctx); err != nil {
			return err
		}
	}
	if (w.Mode == changelog || w.empty && !w.mustStage) && w.insertsDirectly(w.placement) {
		return w.blame(w.fillTable(ctx))
	}
	rows, err := w.fill(ctx, w.stageName())
	if err != nil {
		return err
	}
	if err := w.staged(ctx, rows); err != nil {
		return err
	}
	return w.followColumns(ctx)
}

// begin comes before the first write.
func (w *writer) begin(ctx context.Context) error {
	if w.countsKeys() {
		last, err := largestKey(ctx, w.db, w.table, w.generatedKey)
		if err != nil {
			return err
		}
		w.notes.LastKey = max(w.notes.LastKey, last)
	}
	if err := w.followSettings(ctx); err != nil {
		return err
	}
	return w.followTime(ctx)
}

func largestKey(ctx context.Context, db Session, t *Table, c Column) (last int64, err error) {
	_, err = db.Scan(ctx, "SELECT CAST(COALESCE(MAX("+c.Quoted()+"), 0) AS BIGINT) FROM "+t.String(), nil, &last)
	return last, err
}

func (w *writer) staged(ctx context.Context, rows int64) error {
	w.pending, w.rows = true, rows
	if err := w.db.Analyze(ctx, w.stageName()); err != nil {
		return err
	}
	return w.db.Staged(ctx, w.table, rows)
}

func (w *writer) applyStage(ctx context.Context) error {
	if err := w.vet(ctx); err != nil {
		return err
	}
	switch w.Mode {
	case mirror:
		return w.applyMirror(ctx)
	case history:
		return w.applyHistory(ctx)
	}
	return w.insert(ctx, w.newRow(), "", "1 = 1")
}

// countsKeys reports whether the generated key is ours to count, not the database's.
func (w *writer) countsKeys() bool {
	return w.generatedKey.Name != "" && w.Sequence == "" && !w.generatedKey.Filled
}

// ownsRows reports whether every row has come from this feed.
func (w *writer) ownsRows() bool { return w.alone && (w.notes.Created || w.notes.Empty) }

// stamps returns what each row that the run writes gets beside its data.
func (w *writer) stamps() (stamps []constant) {
	for _, c := range w.dropped {
		stamps = append(stamps, c.null())
	}
	for _, c := range w.retired {
		if c.Holds.NotNull {
			stamps = append(stamps, c.word(statusNew))
		} else {
			stamps = append(stamps, c.null())
		}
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

// fill streams the changes into a staging table.
func (w *writer) fill(ctx context.Context, stage string) (rows int64, err error) {
	var op, seq schemas.Value
	var columns []Binding
	for _, b := range w.data {
		columns = append(columns, Binding{Column: w.inStage(w.db, b.Column), From: b.From})
	}
	columns = append(columns, Binding{Column: stageOp(w.db)}, Binding{Column: stageSeq(w.db), From: schemas.Type{Kind: schemas.Long}})
	cells := append(make([]*schemas.Value, len(w.data)), &op, &seq)
	err = w.db.BulkInsert(ctx, stage, columns, func(emit func([]*schemas.Value) error) error {
		return w.changes(ctx, cells, func(o schemas.Op) error {
			op.Bytes = letters[o]
			seq.Int++
			return emit(cells)
		})
	})
	return seq.Int, err
}

// changes puts the data of each change that concerns the target first in cells, and calls do.
func (w *writer) changes(ctx context.Context, cells []*schemas.Value, do func(schemas.Op) error) error {
	var mapped []int
	for _, b := range w.data {
		mapped = append(mapped, b.at)
	}
	source := w.run.Table
	decode, same := w.limits.Decoder(&w.run.Run), source.Matcher(mapped)
	filter := len(mapped) < len(source.Columns) && !w.run.NoBefore
	null, lengths := &schemas.Value{Null: true}, gauge{placement: w.placement}
	err := w.mode.Each(ctx, w.run, func(_ int64, _ schemas.Op, c schemas.Change) error {
		op := c.Op()
		if op == schemas.Update && filter && same(c.Before, c.After) {
			return nil
		}
		row, err := decode(c)
		if err != nil {
			return err
		}
		for i, at := range mapped {
			cells[i] = &row[at]
			if i >= w.keys && op == schemas.Delete && !w.limits.DeletedRows {
				cells[i] = null
			}
		}
		if !lengths.fits(cells) {
			return nil // the rest is only measured, so that one widening will do
		}
		return do(op)
	})
	if err != nil {
		return err
	}
	return lengths.verdict(&w.needs)
}

// The staging table has I, U or D, a row's number, and a column for each of the
// target's that is written, named by its place so that no names can clash.
func stageName(d Dialect, slot int) string { return temporaryName(d, "fulldelta_stage", slot) }
func stageOp(d Dialect) Column             { return d.Declare("op", schemas.Type{Kind: schemas.String}) }
func stageSeq(d Dialect) Column            { return d.Declare("seq", schemas.Type{Kind: schemas.Long}) }

func (w *writer) stageName() string { return stageName(w.db, w.slot) }

// temporaryName differs for each target of a transaction.
func temporaryName(d Dialect, name string, slot int) string {
	if slot > 0 {
		name += "_" + strconv.Itoa(slot)
	}
	return d.TemporaryName(name)
}

// stageColumns lists those of a staging table for the target's columns with these names.
func (p *placement) stageColumns(d Dialect, written []string) []Column {
	stage := []Column{stageOp(d), stageSeq(d)}
	for _, c := range p.table.Columns {
		if slices.Contains(written, c.Name) {
			stage = append(stage, p.inStage(d, c))
		}
	}
	return stage
}

func (p *placement) stageColumn(c Column) string { return "c" + strconv.Itoa(p.table.Index(c.Name)) }

func (p *placement) inStage(d Dialect, c Column) Column {
	c.Name = p.stageColumn(c)
	if c.Foreign {
		return d.Declare(c.Name, schemas.Type{Kind: schemas.String})
	}
	c.Holds.NotNull = false
	return c
}
