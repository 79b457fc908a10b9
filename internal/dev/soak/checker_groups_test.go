//go:build unix

package soak

import "maps"

// checkGroup holds that both topics have the same runs of the group, and that one moment of the source gives each pair.
func checkGroup(found findings, t, u *checker) {
	ours, theirs := t.groupRuns(found), u.groupRuns(found)
	if len(ours) != len(theirs) {
		found.add(halfGroup, "%s has %d runs of the group, and %s has %d", t.table, len(ours), u.table, len(theirs))
	}
	first, second := t.moments(), u.moments()
	for i := range min(len(ours), len(theirs)) {
		a, b := ours[i], theirs[i]
		if a.begin.Group != b.begin.Group {
			found.add(halfGroup, "run %d of %s is the group's %v, where %s has %v", a.begin.Run, t.table, a.begin.Group, u.table, b.begin.Group)
			return
		}
		if a.begin.Time != b.begin.Time {
			found.add(tornGroup, "the group's run %d has the change times %s and %s", a.begin.Group.Run, a.begin.Time, b.begin.Time)
		}
		for !first.gives(a) || !second.gives(b) {
			if !first.step() || !second.step() {
				found.add(tornGroup, "no moment gives both run %d of %s and run %d of %s", a.begin.Run, t.table, b.begin.Run, u.table)
				return
			}
		}
	}
}

// groupRuns leaves out a repair's runs, which repeat the moment before them and must not change its snapshot.
func (c *checker) groupRuns(found findings) (runs []capture) {
	var last moment
	for _, run := range c.captures {
		switch {
		case !run.begin.grouped():
		case run.begin.Group != last:
			runs = append(runs, run)
		case !maps.Equal(run.before, run.after):
			found.add(tornGroup, "run %d of %s changes the table, under the group's run before it", run.begin.Run, c.table)
		}
		last = run.begin.Group
	}
	return runs
}
