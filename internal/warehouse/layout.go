package warehouse

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/nearest"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/schemas"
)

// layout says what goes into each column of a target, for one schema of the source.
type layout struct {
	table       *table // with the alterations made
	alterations []string
	notes       notes // once a run of this schema is applied
	limits      sink.Limits

	data    []binding // the key comes first
	keys    int
	dropped []column // the source no longer has them
	carried []column // a new version takes them from the last

	// Our own columns. One that is not wanted has no name.
	changeType, changeTime, generatedKey, status, validFrom, validTo, currentFlag column

	users map[string]string // what fills each column, for messages
}

func (l *layout) key() []binding { return l.data[:l.keys] }

func (l *layout) keyNames() []string {
	return each(l.key(), func(b binding) string { return b.name })
}

// layOut refuses a target that cannot take the source's rows.
func (s *tableSink) layOut(d dialect, at standing, source *schemas.Table) (*layout, error) {
	t := *at.table
	t.columns = slices.Clone(t.columns)
	l := &layout{table: &t, notes: at.notes, keys: len(source.Key), users: map[string]string{}}
	l.notes.Columns, l.notes.Created = slices.Clone(at.Columns), at.Created || !t.exists
	for i, seen := range l.notes.Columns {
		l.notes.Columns[i].Gone = source.Index(seen.Name) < 0
	}
	l.limits.DeletedRows = s.Mode == changelog
	for _, from := range slices.Sorted(maps.Keys(s.Map)) {
		if source.Index(from) < 0 && at.index(from) < 0 {
			names := each(source.Columns, func(c schemas.Column) string { return c.Name })
			return nil, fault.Config(`"map" names the column %q, which the source does not have%s`, from, nearest.Hint(from, names))
		}
	}
	for i := range source.Columns {
		if err := s.place(d, l, &at.notes, source, i); err != nil {
			return nil, err
		}
	}
	rank := func(b binding) uint { return uint(slices.Index(source.Key, b.at)) }
	slices.SortStableFunc(l.data, func(a, b binding) int { return cmp.Compare(rank(a), rank(b)) })
	if err := s.placeOwn(d, l); err != nil {
		return nil, err
	}
	if err := s.placeRest(l); err != nil {
		return nil, err
	}
	return l, s.settlePrimaryKey(l)
}

// place finds or makes the column for one of the source's.
func (s *tableSink) place(d dialect, l *layout, before *notes, source *schemas.Table, i int) error {
	from, t := source.Columns[i], l.table
	name, mapped := s.Map[from.Name]
	if !mapped && (len(s.Map) == 0 || source.IsKey(i)) {
		name = from.Name
	}
	name = d.columnName(name)
	seen := before.index(from.Name)
	if seen < 0 {
		l.notes.Columns = append(l.notes.Columns, seenColumn{Name: from.Name, Type: from.Type, Target: name})
	} else {
		l.notes.Columns[seen] = seenColumn{Name: from.Name, Type: from.Type, Target: name}
	}
	if name == "" {
		return nil
	}
	if err := l.claim(name, fmt.Sprintf("the source's column %q", from.Name)); err != nil {
		return err
	}
	ours := d.declare(name, from.Type)
	switch at := t.index(name); {
	case !t.exists:
		ours.holds.NotNull = source.IsKey(i)
		t.columns = append(t.columns, ours)
	case at < 0 && len(before.Columns) > 0 && (seen < 0 || before.Columns[seen].Gone):
		t.columns = append(t.columns, ours)
		l.alterations = append(l.alterations, d.addColumn(t, ours))
	case at < 0:
		return fault.Refused(`%s has no column %q%s; add it, or say with "map" which columns go where`, t, name, nearest.Hint(name, t.columnNames()))
	case seen >= 0 && before.Created:
		c, was := &t.columns[at], before.Columns[seen].Type
		widened := schemas.Difference{From: &was, To: &from.Type}.Compatible()
		if widened && c.sqlType == d.declare(name, was).sqlType && c.sqlType != ours.sqlType {
			ours.holds.NotNull = c.holds.NotNull
			c.sqlType, c.kind, c.holds = ours.sqlType, ours.kind, ours.holds
			l.alterations = append(l.alterations, d.widenColumn(t, *c))
		}
	}
	c := t.columns[t.index(name)]
	bound, ok := c.bound(from.Type)
	switch {
	case c.readOnly:
		return fault.Refused(`%s is always generated, so it cannot be written; alter it, or leave it out with "map"`, l.describe(c))
	case !ok || c.large && source.IsKey(i) && s.Mode != changelog:
		return fault.Refused(`%s cannot take the source's column %q (%s); alter it, or give the source's another type under "types"`, l.describe(c), from.Name, from.Type)
	}
	if bound.NotNull = bound.NotNull && !source.IsKey(i); bound != (sink.Bound{}) {
		bound.Column, bound.Holder = from.Name, l.describe(c)
		l.limits.Columns = append(l.limits.Columns, bound)
	}
	l.data = append(l.data, binding{c, from.Type, i})
	return nil
}

func (l *layout) describe(c column) string {
	return fmt.Sprintf("column %q (%s) of %s", c.name, c.sqlType, l.table)
}

func (l *layout) claim(name, user string) error {
	if other, taken := l.users[name]; taken {
		return fault.Refused("%s and %s would both go into column %q of %s; give one of them another name", other, user, name, l.table)
	}
	l.users[name] = user
	return nil
}

// placeOwn finds or makes the columns that the target's settings name.
func (s *tableSink) placeOwn(d dialect, l *layout) error {
	text := func(length int) func(column) bool {
		return func(c column) bool {
			return c.kind == schemas.String && !c.large && (c.holds.Length == 0 || c.holds.Length >= length)
		}
	}
	instant := func(c column) bool {
		return c.kind == schemas.Date || c.kind == schemas.Timestamp || c.kind == schemas.TimestampTZ
	}
	number := func(c column) bool { return c.kind == schemas.Long || c.kind == schemas.Number }
	flag := func(c column) bool { return c.kind == schemas.Boolean || number(c) || text(1)(c) }
	for _, own := range []struct {
		setting, name string
		into          *column
		kind          schemas.Kind
		fits          func(column) bool
		needs         string
	}{
		{"change_type", s.ChangeType, &l.changeType, schemas.String, text(1), "text"},
		{"change_time", s.ChangeTime, &l.changeTime, schemas.Timestamp, instant, "a date or timestamp"},
		{"valid_from", s.ValidFrom, &l.validFrom, schemas.Timestamp, instant, "a date or timestamp"},
		{"valid_to", s.ValidTo, &l.validTo, schemas.Timestamp, instant, "a date or timestamp"},
		{"current_flag", s.CurrentFlag, &l.currentFlag, schemas.Boolean, flag, "a boolean, a number or text"},
		{"status", s.Status, &l.status, schemas.String, text(len(statusDeleted)), "text of 7 characters"},
		{"generated_key", s.GeneratedKey, &l.generatedKey, schemas.Long, number, "a number"},
	} {
		t, name := l.table, d.columnName(own.name)
		if name == "" {
			continue
		}
		if err := l.claim(name, fmt.Sprintf("the setting %q", own.setting)); err != nil {
			return err
		}
		if !t.exists {
			t.columns = append(t.columns, d.declare(name, schemas.Type{Kind: own.kind}))
		}
		at := t.index(name)
		if at < 0 {
			return fault.Refused("%s has no column %q%s; add it, or name another under %q", t, name, nearest.Hint(name, t.columnNames()), own.setting)
		}
		*own.into = t.columns[at]
		c := *own.into
		if c.foreign || !own.fits(c) {
			return fault.Refused("%s cannot serve as %q, which needs %s; alter it, or name another", l.describe(c), own.setting, own.needs)
		} else if c.readOnly && (own.into != &l.generatedKey || s.Sequence != "") {
			return fault.Refused("%s is always generated, so it cannot be written; alter it, or name another under %q", l.describe(c), own.setting)
		}
	}
	if l.validTo.holds.NotNull && s.OpenEnd == nil {
		return fault.Refused(`%s is NOT NULL; allow NULL in it, or set "open_end" to a time`, l.describe(l.validTo))
	}
	return nil
}

// placeRest decides on the columns that nothing of the run goes into.
func (s *tableSink) placeRest(l *layout) error {
	for _, c := range l.table.columns {
		if l.users[c.name] != "" || c.readOnly {
			continue
		}
		dropped := !slices.Contains(s.Shared, c.name) && slices.ContainsFunc(l.notes.Columns, func(seen seenColumn) bool {
			return seen.Target == c.name && seen.Gone && (len(s.Map) == 0 || s.Map[seen.Name] != "")
		})
		switch {
		case c.holds.NotNull && dropped:
			return fault.Refused("%s is NOT NULL, and the source no longer has it; allow NULL in it, or drop it", l.describe(c))
		case c.holds.NotNull && !c.filled:
			return fault.Refused("%s is NOT NULL, and nothing would fill it in a new row; allow NULL in it, or give it a default", l.describe(c))
		case dropped:
			l.dropped = append(l.dropped, c)
		case len(s.Map) > 0 && !c.unique && (!c.filled || !slices.Contains(l.table.primaryKey, c.name)):
			l.carried = append(l.carried, c)
		}
	}
	return nil
}

// settlePrimaryKey chooses a new table's, and checks that an existing one leaves room for a key's many rows.
func (s *tableSink) settlePrimaryKey(l *layout) error {
	t, key := l.table, l.keyNames()
	switch {
	case t.exists:
		wider := slices.ContainsFunc(t.primaryKey, func(name string) bool { return !slices.Contains(key, name) })
		if len(t.primaryKey) > 0 && !wider && s.Mode != mirror && !s.lastRunOnly() {
			return fault.Refused("the primary key of %s allows one row for each key, and a %s needs many; drop it, or use the mode mirror", t, s.Mode)
		}
	case s.Mode == mirror:
		t.primaryKey = key
	case l.generatedKey.name != "":
		t.primaryKey = []string{l.generatedKey.name}
	case s.Mode == history:
		t.primaryKey = append(key, l.validFrom.name)
	}
	return nil
}
