package warehouse

import (
	"context"
	"fmt"
)

func (w *writer) applyMirror(ctx context.Context) error {
	if err := w.warnOfStrays(ctx); err != nil {
		return err
	}
	// Deletes come first, as they may free a value that a unique index guards.
	if err := w.deleteFromMirror(ctx); err != nil {
		return err
	}
	set, changed := w.changedRow(), w.differs()
	if w.status.Name != "" {
		set = append(set, assignment{w.status, fmt.Sprintf("CASE WHEN %s THEN '%s' ELSE '%s' END", w.live(), statusUpdated, statusNew)})
		changed = fmt.Sprintf("(%s OR NOT %s)", changed, w.live())
	}
	if err := w.update(ctx, w.stage(), set, isUpsert, changed); err != nil {
		return err
	}
	if err := w.insert(ctx, w.newRow(), "", and(isUpsert, w.absent("1 = 1"))); err != nil {
		return err
	}
	return w.purge(ctx)
}

func (w *writer) deleteFromMirror(ctx context.Context) error {
	if w.OnDelete == "keep" {
		return nil
	}
	if err := w.reconcile(ctx, w.live()); err != nil {
		return err
	}
	if w.OnDelete != "mark" {
		return w.remove(ctx, isDelete)
	}
	set := assign(w.status.word(statusDeleted))
	if w.changeTime.Name != "" {
		set = append(set, assign(w.changeTime.time(w.run.Time))...)
	}
	return w.update(ctx, w.stage(), set, isDelete, w.live())
}

// purge counts in whole ticks of the change time, so a date column counts days.
func (w *writer) purge(ctx context.Context) error {
	if w.PurgeAfter == nil {
		return nil
	}
	due := w.changeTime.time(w.run.Time.Add(-roundUp(*w.PurgeAfter, w.changeTime.tick())))
	return w.exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE %s = '%s' AND %s <= %s", w.table, w.status.Quoted(), statusDeleted, w.changeTime.Quoted(), due.sql))
}

// warnOfStrays tells of rows that no run will ever delete. It can only know them if all rows are staged.
func (w *writer) warnOfStrays(ctx context.Context) error {
	if !w.first || w.empty || w.OnDelete == "keep" || !w.mode.Snapshot && w.run.Inserts < w.run.Rows {
		return nil
	}
	strays, err := count(ctx, w.db, w.unstaged(w.live()))
	if err != nil || strays == 0 {
		return err
	}
	w.Log.Warn(`the mirror holds rows that its first run does not, and they stay unless a later one changes them; "compare_to" with "when: first_run" would delete them`,
		"target", w.table.String(), "rows", strays)
	return nil
}
