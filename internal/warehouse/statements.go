package warehouse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
)

// In every statement, t is a row of the target and s a staged change.
const (
	isDelete = `s."op" = 'D'`
	isUpsert = `s."op" <> 'D'`

	always = "1 = 1"
	never  = "1 = 0"
)

// assignment is a column with the SQL for its value.
type assignment struct {
	column Column
	value  string
}

func assign(constants ...constant) (set []assignment) {
	for _, c := range constants {
		set = append(set, assignment{c.Column, c.sql})
	}
	return set
}

// replace changes the value of a column, if it is among those set.
func replace(set []assignment, c Column, value string) {
	for i := range set {
		if set[i].column.Name == c.Name {
			set[i].value = value
		}
	}
}

func and(conditions ...string) string { return strings.Join(conditions, " AND ") }

func or(conditions ...string) string {
	if len(conditions) == 0 {
		return never
	}
	return "(" + strings.Join(conditions, " OR ") + ")"
}

func hasValue(c Column) string { return inTarget(c) + " IS NOT NULL" }

func inTarget(c Column) string { return "t." + c.Quoted() }

func (w *writer) stage() string { return w.stageName() + " s" }

func (w *writer) stagedName(b Binding) string { return dbkit.Quote(w.stageColumn(b.Column)) }

// stagedValue is a staged value in the type of its column.
func (w *writer) stagedValue(b Binding) string {
	if b.Foreign {
		return "CAST(s." + w.stagedName(b) + " AS " + b.Cast + ")"
	}
	return "s." + w.stagedName(b)
}

func (w *writer) sameKey() string {
	return and(each(w.key(), func(b Binding) string { return inTarget(b.Column) + " = " + w.stagedValue(b) })...)
}

// differs is true if the change brings another value for any column.
func (w *writer) differs() string {
	return or(append(each(w.compared(), w.differsAt), w.leftovers()...)...)
}

func (w *writer) differsAt(b Binding) string {
	return w.db.Differs(b.Column, inTarget(b.Column), w.stagedValue(b))
}

func (w *writer) differsIn(columns []Binding) string { return or(each(columns, w.differsAt)...) }

// compared returns the columns in which a row can differ from its change. A mirror's
// key is among them if its type may take two spellings for the same, as citext does.
func (w *writer) compared() []Binding {
	spelled := slices.DeleteFunc(slices.Clone(w.key()), func(b Binding) bool {
		return w.Mode != mirror || !b.blurs() || b.Padded && b.Collation == "" && !w.respelled
	})
	return append(spelled, w.data[w.keys:]...)
}

// bindings returns those of the columns that the run writes, in the order of the names.
func (w *writer) bindings(names []string) (found []Binding) {
	for _, name := range names {
		if i := slices.Index(w.dataNames(), name); i >= 0 {
			found = append(found, w.data[i])
		}
	}
	return found
}

// changeable returns those of the columns that an update can change.
func (w *writer) changeable(names []string) []Binding {
	return slices.DeleteFunc(w.compared(), func(b Binding) bool { return !slices.Contains(names, b.Name) })
}

// hasChange is true of a row whose key has a change that meets the condition.
func (w *writer) hasChange(condition string) string { return w.hasChangeIn(w.stage(), condition) }

func (w *writer) hasChangeIn(source, condition string) string {
	return fmt.Sprintf("EXISTS (SELECT 1 FROM %s WHERE %s)", source, and(w.sameKey(), condition))
}

// leftovers are true of a current row that has what an earlier setting wrote.
func (w *writer) leftovers() []string {
	return each(w.retired, func(c Column) string { return inTarget(c) + " = '" + statusDeleted + "'" })
}

// held is true of the row that stands for a key of the source.
func (w *writer) held() string {
	if w.Mode == history {
		return w.current()
	}
	return w.live()
}

// live is true unless the row is marked as deleted.
func (w *writer) live() string {
	if w.status.Name == "" {
		return "1 = 1"
	}
	return fmt.Sprintf("(%[1]s IS NULL OR %[1]s <> '%[2]s')", inTarget(w.status), statusDeleted)
}

// present is true if the staged key has a row that meets the condition.
func (w *writer) present(condition string) string {
	return fmt.Sprintf("EXISTS (SELECT 1 FROM %s t WHERE %s)", w.table, and(w.sameKey(), condition))
}

func (w *writer) absent(condition string) string { return "NOT " + w.present(condition) }

// unstaged is the FROM and WHERE of the rows that meet the condition and whose key has no change.
func (w *writer) unstaged(condition string) string {
	return fmt.Sprintf("FROM %s t WHERE %s AND NOT EXISTS (SELECT 1 FROM %s WHERE %s)", w.table, condition, w.stage(), w.sameKey())
}

func (w *writer) values(data []Binding) (set []assignment) {
	for _, b := range data {
		set = append(set, assignment{b.Column, w.stagedValue(b)})
	}
	return set
}

// changedRow is what an update of a row's data sets.
func (w *writer) changedRow() []assignment {
	return append(w.values(slices.DeleteFunc(w.compared(), Binding.isIdentity)), assign(w.stamps()...)...)
}

// newRow is what the first row of a key gets, but for its generated key.
func (w *writer) newRow() []assignment {
	set := append(w.values(w.data), assign(w.newStamps()...)...)
	if w.changeType.Name != "" {
		set = append(set, assignment{w.changeType, `s."op"`})
	}
	return set
}

func (w *writer) exec(ctx context.Context, sql string) error {
	_, err := w.db.Exec(ctx, sql)
	return err
}

func (w *writer) execAll(ctx context.Context, statements []string) error {
	for _, sql := range statements {
		if err := w.exec(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}

// statement is a write that must affect as many rows as there are in the FROM and WHERE of due. One without SQL has nothing to do.
type statement struct {
	Write
	table *Table
	due   string
}

// expected returns how many rows a statement should affect, or 0 if nothing can keep it from that.
func (st statement) expected(ctx context.Context, db Session) (int64, error) {
	if !st.table.Intercepts {
		return 0, nil
	}
	return count(ctx, db, st.due)
}

func (st statement) refuseCancelled(rows, want int64) error {
	if rows >= want {
		return nil
	}
	return fault.Config("a trigger or rule on %s has cancelled %d of %d writes, so nothing is applied; drop it, or have it pass those of this database user", st.table, want-rows, want)
}

func (w *writer) write(ctx context.Context, st statement) (rows int64, err error) {
	if st.SQL == "" {
		return 0, nil
	}
	want, err := st.expected(ctx, w.db)
	if err != nil {
		return 0, err
	}
	rows, err = w.db.Exec(ctx, st.SQL)
	if err != nil {
		return 0, w.blame(err)
	}
	return rows, st.refuseCancelled(rows, want)
}

func (w *writer) writeAll(ctx context.Context, statements ...statement) error {
	for _, st := range statements {
		if _, err := w.write(ctx, st); err != nil {
			return err
		}
	}
	return nil
}

// writeAsOne fuses statements.
func writeAsOne(ctx context.Context, db Session, statements []statement) (err error) {
	statements = slices.DeleteFunc(statements, func(st statement) bool { return st.SQL == "" })
	n := len(statements)
	writes, want, rows, into := make([]Write, n), make([]int64, n), make([]int64, n), make([]any, n)
	for i, st := range statements {
		writes[i], into[i] = st.Write, &rows[i]
		want[i], err = st.expected(ctx, db)
		if err != nil {
			return err
		}
	}
	if _, err := db.Scan(ctx, db.Fuse(writes), nil, into...); err != nil {
		return err
	}
	for i, st := range statements {
		if err := st.refuseCancelled(rows[i], want[i]); err != nil {
			return err
		}
	}
	return nil
}

// blame names the table in a violation, if the database has not.
func (w *writer) blame(err error) error {
	if v, violated := errors.AsType[*Violation](err); violated && v.Table == (TableName{}) {
		v.Table = nameOf(w.table)
	}
	return err
}

// matching is the FROM and WHERE of the rows whose key has a change, and that meet the condition.
func (w *writer) matching(source, condition string) string {
	return fmt.Sprintf("FROM %s t WHERE %s", w.table, w.hasChangeIn(source, condition))
}

// inserting adds a row for each that a FROM and WHERE have.
func (w *writer) inserting(set []assignment, from string) statement {
	var overriding string
	if slices.ContainsFunc(set, func(a assignment) bool { return a.column.Identity }) {
		overriding = " OVERRIDING SYSTEM VALUE"
	}
	sql := fmt.Sprintf("INSERT INTO %s (%s)%s SELECT %s %s", w.table,
		List(set, func(a assignment) string { return a.column.Quoted() }), overriding,
		List(set, func(a assignment) string { return a.value }), from)
	return statement{Write{SQL: sql}, w.table, from}
}

// insert adds a row for each staged change that meets the condition.
func (w *writer) insert(ctx context.Context, set []assignment, joins, condition string) error {
	set = slices.Clip(set)
	if w.countsKeys() {
		set = append(set, assignment{w.generatedKey, fmt.Sprintf(`%d + ROW_NUMBER() OVER (ORDER BY s."seq")`, w.notes.LastKey)})
	} else if w.Sequence != "" {
		set = append(set, assignment{w.generatedKey, w.db.NextValue(w.Schema, w.Sequence)})
	}
	rows, err := w.write(ctx, w.inserting(set, fmt.Sprintf("FROM %s%s WHERE %s", w.stage(), joins, condition)))
	if w.countsKeys() {
		w.notes.LastKey += rows
	}
	return err
}

// updating changes the rows whose key has a change and that meet the conditions.
func (w *writer) updating(source string, set []assignment, conditions ...string) statement {
	if len(set) == 0 {
		return statement{}
	}
	condition := and(conditions...)
	assignments := List(set, func(a assignment) string { return a.column.Quoted() + " = " + a.value })
	return statement{Write{SQL: w.db.Update(w.table.String(), source, w.sameKey(), condition, assignments)}, w.table, w.matching(source, condition)}
}

func (w *writer) update(ctx context.Context, source string, set []assignment, conditions ...string) error {
	return w.writeAll(ctx, w.updating(source, set, conditions...))
}

// removal deletes the rows whose key has a change and that meet the conditions.
func (w *writer) removal(conditions ...string) statement {
	condition := and(conditions...)
	return statement{Write{SQL: w.db.Remove(w.table.String(), w.stage(), w.sameKey(), condition)}, w.table, w.matching(w.stage(), condition)}
}

func (w *writer) remove(ctx context.Context, conditions ...string) error {
	if err := w.refuseCascade(ctx, w.hasChange(and(conditions...))); err != nil {
		return err
	}
	return w.writeAll(ctx, w.removal(conditions...))
}

// removeAll does not TRUNCATE, after which an older view would see no rows at all.
func (w *writer) removeAll(ctx context.Context) error {
	if err := w.refuseCascade(ctx, always); err != nil {
		return err
	}
	from := "FROM " + w.table.String()
	return w.writeAll(ctx, statement{Write{SQL: "DELETE " + from}, w.table, from})
}

// reconcile stages a delete for each key that meets the condition and that a snapshot lacks.
func (w *writer) reconcile(ctx context.Context, condition string) error {
	if !w.mode.Snapshot || w.first {
		return nil
	}
	w.swept = condition
	return w.exec(ctx, fmt.Sprintf(`INSERT INTO %s ("op", %s) SELECT DISTINCT 'D', %s %s`, w.stageName(), List(w.key(), w.stagedName),
		List(w.key(), func(b Binding) string { return inTarget(b.Column) }), w.unstaged(condition)))
}
