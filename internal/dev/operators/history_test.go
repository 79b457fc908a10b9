//go:build unix

package operators

import (
	"maps"
	"slices"
	"time"
)

// A version is a row of a history.
type version struct {
	row
	from, to time.Time
}

func (v version) open() bool { return !v.to.Before(forever) }

// endsAt allows for the one end_offset that the walk sets.
func (v version) endsAt(t time.Time) bool {
	return v.to.Equal(t) || v.to.Add(time.Millisecond).Equal(t)
}

func readHistory(t *target, judged bool) {
	before, byKey := t.versions, map[int][]version{}
	t.versions, t.held = map[stamp]version{}, map[int]entry{}
	for _, r := range t.content {
		v := version{r.row, parseTime(r.row["valid_from"]), parseTime(r.row["valid_to"])}
		byKey[v.key()] = append(byKey[v.key()], slices.Repeat([]version{v}, r.count)...)
		t.versions[stamp{v.key(), v.from.UnixMilli()}] = v
		if v.open() {
			t.held[v.key()] = entry{v.row, forever}
		}
	}
	if !judged {
		return
	}
	for key, versions := range byKey {
		slices.SortFunc(versions, func(a, b version) int { return a.from.Compare(b.from) })
		for i, v := range versions {
			old := before[stamp{key, v.from.UnixMilli()}]
			if i > 0 && versions[i-1].to.After(v.from) || !v.to.After(v.from) && !v.endsAt(v.from.Add(time.Millisecond)) {
				fail(falseEvent, "%s has versions of key %d that overlap or end before they begin: %v", t.name, key, versions)
			}
			noteKept(t, v)
			if !maps.Equal(old.row, v.row) && !t.repeats {
				judgeValues(t, old, versions[:i+1])
				judgeEnd(t, old, versions[i:])
			}
		}
	}
	for at, old := range before {
		if t.versions[at].row == nil && !t.loose && !t.repeats && !purged(t, old) {
			fail(lostEvent, "%s has lost its version %v", t.name, old.row)
		}
	}
}

// noteKept counts a run's change as received if it only brings back a column whose value the version has kept.
func noteKept(t *target, v version) {
	for _, r := range t.known.runs {
		if r.returns && r.Time.After(v.from) && r.Time.Before(v.to) && same(v.row, r.rows[v.key()], t.written(r)) {
			t.seen[stamp{v.key(), r.Time.UnixMilli()}] = true
		}
	}
}

func purged(t *target, v version) bool {
	gone := t.known.find(func(r *run) bool { return r.Time.After(v.from) && r.rows[v.key()] == nil })
	return t.settings["on_delete"] == "purge" && gone != nil
}

// judgeValues judges what has been written into the last of these versions.
func judgeValues(t *target, old version, upTo []version) {
	v := upTo[len(upTo)-1]
	r := t.known.asOf(v.from)
	if r == nil && old.row != nil {
		return // someone else's
	}
	if r == nil {
		fail(falseEvent, "%s has the version %v from before the first run", t.name, v.row)
	}
	columns := t.written(r)
	kept := old.row
	if kept == nil && len(upTo) > 1 && (t.loose || t.excused[v.key()]) {
		kept = upTo[len(upTo)-2].row // a version that only clears a column that has returned goes on with what was stale
	}
	if kept != nil {
		columns = slices.DeleteFunc(slices.Clone(columns), func(c string) bool { return kept[c] == v.row[c] })
	}
	if len(columns) > 0 && !same(v.row, r.rows[v.key()], columns) {
		fail(falseEvent, "%s has the version %v (it was %v), but run %d has %v", t.name, v.row, old.row, r.Number, r.rows[v.key()])
	}
	t.seen[stamp{v.key(), v.from.UnixMilli()}] = true
	if len(upTo) == 1 || old.row != nil {
		return
	}
	last := upTo[len(upTo)-2]
	if last.endsAt(v.from) && same(last.row, v.row, t.written(r)) {
		fail(repeatedEvent, "%s has the version %v, which only repeats %v", t.name, v.row, last.row)
	}
}

// judgeEnd judges the end of the first of these versions.
func judgeEnd(t *target, old version, from []version) {
	v := from[0]
	if flag := v.row["is_current"]; t.settings["current_flag"] != "" && old.open() != v.open() && (flag == "true") != v.open() {
		fail(falseEvent, "%s has the version %v, whose flag is wrong", t.name, v.row)
	}
	switch {
	case old.row != nil && !old.open() && !old.to.Equal(v.to):
		fail(falseEvent, "%s has moved the end of %v to %s", t.name, old.row, v.to)
	case v.open(), old.to.Equal(v.to), len(from) > 1 && v.endsAt(from[1].from):
		return
	}
	r := t.known.asOf(v.to.Add(time.Millisecond))
	if r == nil || r.rows[v.key()] != nil && (!t.loose || len(from) == 1) {
		fail(falseEvent, "%s has closed the version %v, but the key was not deleted then", t.name, v.row)
	}
	t.seen[stamp{v.key(), r.Time.UnixMilli()}] = true
	t.seen[stamp{v.key(), v.to.UnixMilli()}] = true // a repair's run may be just a millisecond after the last
}
