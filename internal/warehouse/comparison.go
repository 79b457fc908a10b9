package warehouse

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/schemas"
)

// A comparison stages two more kinds of change: M for a key that has several rows and, while it
// counts them, X for each row that the snapshot lacks.
const (
	isMissing = `s."op" = 'I'`
	isChanged = `s."op" IN ('U', 'M')`
	isDoubled = `s."op" = 'M'`
	isSurplus = `s."op" = 'X'`
)

func snapshotName(d Dialect, slot int) string { return temporaryName(d, "fulldelta_snapshot", slot) }

// comparison stages the changes that turn a table's current rows into those of the writer's run, a snapshot.
type comparison struct {
	*writer
	sink.Difference
	doubled []string // some of the keys that have several rows
}

func (c *comparison) find(ctx context.Context) error {
	rows, err := c.fill(ctx, snapshotName(c.db, c.slot))
	if err != nil {
		return err
	}
	if err := c.db.Analyze(ctx, snapshotName(c.db, c.slot)); err != nil {
		return err
	}
	if err := c.refuseTwins(ctx, snapshotName(c.db, c.slot)); err != nil {
		return err
	}
	c.Had, err = count(ctx, c.db, fmt.Sprintf("FROM %s t WHERE %s", c.table, c.held()))
	if err != nil {
		return err
	}
	surplus, err := c.join(ctx, false)
	if err != nil {
		return err
	}
	// To look for a key's second row takes a sort, which is spared unless more rows have matched than keys.
	if c.Had-surplus > rows-c.Inserts {
		surplus, err = c.join(ctx, true)
		if err != nil {
			return err
		}
	}
	if err := c.judgeSurplus(ctx, surplus); err != nil {
		return err
	}
	return c.takeSamples(ctx)
}

// join stages what differs, in one pass, and counts it.
func (c *comparison) join(ctx context.Context, numbered bool) (surplus int64, err error) {
	if err := c.exec(ctx, "DELETE FROM "+c.stageName()); err != nil {
		return 0, err
	}
	const lacked = `s."op" IS NULL`
	missing, columns := inTarget(c.data[0].Column)+" IS NULL", c.asPrepared()
	several, once := "1 = 0", "1 = 1"
	if numbered {
		key, rows, place := List(c.key(), func(b Binding) string { return inTarget(b.Column) }), c.freeName("rows"), c.freeName("place")
		columns += fmt.Sprintf(", COUNT(*) OVER (PARTITION BY %[1]s) AS %[2]s, ROW_NUMBER() OVER (PARTITION BY %[1]s ORDER BY %[1]s) AS %[3]s", key, rows, place)
		several, once = "t."+rows+" > 1", "t."+place+" = 1"
	}
	values := each(c.data, func(b Binding) string { return "s." + c.stagedName(b) })
	for i, b := range c.key() {
		theirs := inTarget(b.Column)
		if b.Foreign {
			theirs = c.db.Text(b.Column, theirs)
		}
		values[i] = fmt.Sprintf("COALESCE(%s, %s)", values[i], theirs)
	}
	op := fmt.Sprintf("CASE WHEN %s THEN 'X' WHEN %s THEN 'I' WHEN %s THEN 'M' ELSE 'U' END", lacked, missing, several)
	err = c.exec(ctx, fmt.Sprintf(`INSERT INTO %s ("op", "seq", %s) SELECT %s, s."seq", %s FROM %s s FULL OUTER JOIN (SELECT %s FROM %s t WHERE %s) t ON %s WHERE %s`,
		c.stageName(), List(c.data, c.stagedName), op, strings.Join(values, ", "), snapshotName(c.db, c.slot), columns, c.table, c.held(), c.sameKey(),
		or(lacked, missing, and(once, or(several, c.mismatch())))))
	if err != nil {
		return 0, err
	}
	counts := List([]string{isMissing, isChanged, isSurplus}, func(is string) string { return "COUNT(CASE WHEN " + is + " THEN 1 END)" })
	_, err = c.db.Scan(ctx, "SELECT "+counts+" FROM "+c.stage(), nil, &c.Inserts, &c.Updates, &surplus)
	return surplus, err
}

// asPrepared selects the columns that are compared, as they will be once the table has been altered.
func (c *comparison) asPrepared() string {
	var columns []Column
	for _, b := range c.data {
		columns = append(columns, b.Column)
	}
	for _, label := range c.labels() {
		columns = append(columns, label.right.Column)
	}
	return List(slices.Concat(columns, c.retired), func(column Column) string {
		switch found := c.found.column(column.Name); {
		case found.Name == "":
			return fmt.Sprintf("CAST(NULL AS %s) AS %s", column.SQLType, column.Quoted())
		case found.SQLType != column.SQLType:
			return fmt.Sprintf("CAST(%s AS %s) AS %s", inTarget(column), column.SQLType, column.Quoted())
		}
		return inTarget(column)
	})
}

// freeName is a quoted name that none of the table's columns has.
func (c *comparison) freeName(name string) string {
	for c.table.Index(name) >= 0 {
		name += "_"
	}
	return dbkit.Quote(name)
}

// mismatch is differs for values that are known to differ, and covers our own columns too.
func (c *comparison) mismatch() string {
	tests := each(c.compared(), func(b Binding) string {
		theirs, ours := inTarget(b.Column), c.stagedValue(b)
		suspect := slices.Contains(c.notes.Unfilled, b.Name) || slices.ContainsFunc(c.joined, func(j Column) bool { return j.Name == b.Name })
		if b.Large && !suspect {
			return fmt.Sprintf("%[1]s IS NULL AND %[2]s IS NOT NULL OR %[1]s IS NOT NULL AND %[2]s IS NULL", theirs, ours)
		}
		return c.db.Differs(b.Column, theirs, ours)
	})
	return or(slices.Concat(tests, c.leftovers(), each(c.labels(), func(l label) string { return l.wrong }))...)
}

// label is a column of our own that says of a version whether it is the current one.
type label struct {
	wrong string // true of a current version that it does not show as such
	right constant
}

func (c *comparison) labels() (labels []label) {
	if flag := c.currentFlag; flag.Name != "" {
		on := flag.flag(true)
		labels = append(labels, label{or(inTarget(flag)+" IS NULL", inTarget(flag)+" <> "+on.sql), on})
	}
	if c.Mode == history && c.status.Name != "" {
		labels = append(labels, label{"NOT " + c.live(), c.status.word(statusNew)})
	}
	return labels
}

// judgeSurplus turns the rows that the snapshot lacks into deletes if they can only be ours, and otherwise leaves them.
func (c *comparison) judgeSurplus(ctx context.Context, surplus int64) (err error) {
	if surplus == 0 {
		return nil
	}
	left := c.OnDelete == "mark" && (c.notes.Surplus || c.was.keepsMore(c.now))
	if c.ownsRows() && (c.Mode == history || c.OnDelete == "delete" || left) {
		c.swept = c.held()
		// No run has written a row with NULL in its key, and no statement would find it.
		keyed := each(c.key(), func(b Binding) string { return "s." + c.stagedName(b) + " IS NOT NULL" })
		from, key := fmt.Sprintf("FROM %s WHERE %s", c.stage(), and(append(keyed, isSurplus)...)), List(c.key(), c.stagedName)
		c.Deletes, err = count(ctx, c.db, from)
		if err != nil {
			return err
		}
		if err := c.exec(ctx, fmt.Sprintf(`INSERT INTO %s ("op", %s) SELECT DISTINCT 'D', %[2]s %s`, c.stageName(), key, from)); err != nil {
			return err
		}
	}
	if c.OnDelete != "keep" {
		c.Strays = surplus - c.Deletes
	}
	return c.exec(ctx, "DELETE FROM "+c.stageName()+` WHERE "op" = 'X'`)
}

func (c *comparison) takeSamples(ctx context.Context) (err error) {
	if c.Total() == 0 {
		return nil
	}
	c.Samples = map[schemas.Op][]string{}
	for op, condition := range map[schemas.Op]string{schemas.Insert: isMissing, schemas.Update: isChanged, schemas.Delete: isDelete} {
		keys, err := c.sample(ctx, condition)
		if err != nil {
			return err
		}
		if len(keys) > 0 {
			c.Samples[op] = keys
		}
	}
	c.doubled, err = c.sample(ctx, isDoubled)
	return err
}

// sample returns the first keys of the staged changes that meet the condition.
func (w *writer) sample(ctx context.Context, condition string) ([]string, error) {
	staged := func(b Binding) string { return "s." + w.stagedName(b) }
	texts := List(w.key(), func(b Binding) string { return w.db.Text(b.Column, staged(b)) })
	rows, err := w.db.Texts(ctx, fmt.Sprintf("SELECT %s FROM %s WHERE %s ORDER BY %s LIMIT %d", texts, w.stage(), condition, List(w.key(), staged), sink.SampleKeys))
	return each(rows, func(parts []string) string { return keyText(w.run.Table, parts) }), err
}

// firstKey returns the first of those, or "".
func (w *writer) firstKey(ctx context.Context, condition string) (string, error) {
	keys, err := w.sample(ctx, condition)
	if err != nil || len(keys) == 0 {
		return "", err
	}
	return cmp.Or(keys[0], `""`), nil
}

// keyText gives a key from the database as the codec does, or as it is if the source could not have had it.
func keyText(source *schemas.Table, parts []string) string {
	row, ok := keyRow(source, parts)
	if !ok {
		return fmt.Sprintf("%.100q", strings.Join(parts, ", "))
	}
	return schemas.NewCodec(source).KeyText(row.Value)
}

// keyRow returns a row that has only a key from the database, if the source could have had that.
func keyRow(source *schemas.Table, parts []string) (row schemas.Row, ok bool) {
	cells := slices.Repeat([]schemas.Value{{Null: true}}, len(source.Columns))
	for i, at := range source.Key {
		t := source.Columns[at].Type
		if t.Parse(&cells[at], []byte(inISO(t.Kind, parts[i]))) != nil {
			return row, false
		}
	}
	row, err := schemas.NewCodec(source).Encode(cells)
	return row, err == nil
}

// inISO takes the text of a date or timestamp, in UTC, from a column of either type.
func inISO(k schemas.Kind, text string) string {
	day, clock, _ := strings.Cut(strings.TrimSuffix(strings.Replace(text, "T", " ", 1), "Z"), " ")
	if clock == "" {
		clock = "00:00:00"
	}
	switch k {
	case schemas.Date:
		return day
	case schemas.Timestamp:
		return day + "T" + clock
	case schemas.TimestampTZ:
		return day + "T" + clock + "Z"
	}
	return text
}
