//go:build unix

package soak

import (
	"maps"
	"slices"
	"testing"
)

// testForgeries spoils a right history in one way at a time, to show that each check can fail.
func testForgeries(t *testing.T, right, second *history) {
	records := right.partitions[0]
	find := func(op string, replayed bool) int {
		i := slices.IndexFunc(records, func(r record) bool { return r.op == op && (r.replay >= 0) == replayed })
		if i < 0 {
			t.Fatalf("no record has op %q and replay %t", op, replayed)
		}
		return i
	}
	update, deletion, replayed, read := find("u", false), find("d", false), find("u", true), find("r", true)
	drop := func(i int) func(*history) {
		return func(h *history) { h.partitions[0] = slices.Delete(h.partitions[0], i, i+1) }
	}
	repeat := func(i int) func(*history) {
		return func(h *history) { h.partitions[0] = append(h.partitions[0], records[i]) }
	}
	relabel := func(from, to string) func(*history) {
		return func(h *history) {
			for _, d := range h.deliveries {
				if d.begin.Covered.Read == from {
					d.begin.Covered.Read = to
				}
			}
		}
	}
	first := func(matches func(delivery) bool) int {
		i := slices.IndexFunc(right.deliveries, func(d delivery) bool { return !d.begin.Replay && matches(d) })
		if i < 0 {
			t.Fatal("a kind of delivery is missing")
		}
		return i
	}
	baseline := first(func(d delivery) bool { return d.begin.Baseline })
	repair := first(func(d delivery) bool {
		return d.begin.Repair && d.end.Updates > 0 && d.end.Offsets[0] > d.begin.Offsets[0]
	})
	grouped := first(func(d delivery) bool {
		return d.begin.Run > 1 && d.begin.grouped() && !d.begin.Repair && d.end.events() > 0
	})
	mending := int(right.deliveries[repair].begin.Offsets[0])
	for _, c := range []struct {
		name, kind string
		forge      func(*history)
	}{
		{"lost event", missing, drop(update)},
		{"lost tombstone", missing, drop(deletion + 1)},
		{"lost replayed event", missing, drop(replayed)},
		{"lost snapshot row", missing, drop(read)},
		{"repeated event", duplicate, repeat(update)},
		{"repeated replayed event", duplicate, repeat(replayed)},
		{"repeated tombstone", stray, repeat(deletion + 1)},
		{"stale replayed event", badFullFold, repeat(replayed)},
		{"swapped events", reordered, func(h *history) { h.partitions[0][0], h.partitions[0][1] = records[1], records[0] }},
		{"other before", badBefore, func(h *history) { h.partitions[0][update].before = "other" }},
		{"other replayed bytes", badReplay, func(h *history) { h.partitions[0][replayed].bytes++ }},
		{"other snapshot row", badReplay, func(h *history) { h.partitions[0][read].after = "other" }},
		{"replay without a BEGIN", stray, func(h *history) { h.partitions[0][replayed].replay = 1 << 40 }},
		{"skipped run", badMarker, func(h *history) { h.deliveries = h.deliveries[1:] }},
		{"short file", badFile, func(h *history) { h.files[1] = h.files[1][1:] }},
		{"window that reads too much", badMoment, relabel("changed", "window")},
		{"written rows that miss a change", badMoment, relabel("window", "changed")},
		{"lost event of a repair", missing, drop(mending)},
		{"repeated event of a repair", duplicate, repeat(mending)},
		{"repair from a row that the topic never held", badRepair, func(h *history) { h.partitions[0][mending].before = "other" }},
		{"repair to a row that the snapshot lacks", badRepair, func(h *history) { h.partitions[0][mending].after = "other" }},
		{"repair that leaves a key out", badRepair, func(h *history) { h.deliveries[repair].end.Updates-- }},
		{"repair that is sent again as a new run", badRepair, func(h *history) { repairAgain(h, h.deliveries[repair]) }},
		{"repair that reaches the folder", badFile, func(h *history) { h.files[records[mending].run] = []change{records[mending].change} }},
		{"replay of a repair that was never owed", badReplay, replayUnsentRepair},
		{"baseline with events", badMarker, func(h *history) { h.deliveries[grouped].begin.Baseline = true }},
		{"baseline of other rows", badMoment, func(h *history) { h.baselines[0] = h.source }},
		{"changes skipped without a baseline", badRepair, func(h *history) { h.deliveries[baseline].begin.Baseline = false }},
		{"group's run in one topic", halfGroup, func(h *history) { h.deliveries[grouped].begin.Group = moment{} }},
		{"group's runs from two commits", halfGroup, func(h *history) { h.deliveries[grouped].begin.Group.ID = "other" }},
		{"group with two change times", tornGroup, func(h *history) { h.deliveries[grouped].begin.Time = "other" }},
		{"group read a commit apart", tornGroup, func(h *history) { h.commits = slices.Insert(h.commits, 0, commit{}) }},
		{"changes under the group's last run", tornGroup, func(h *history) { keepGroupRun(h, grouped) }},
		{"unsent row", badFold, func(h *history) { h.source["other"] = "other" }},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := right.clone()
			c.forge(h)
			if found := check(h, second); len(found[c.kind]) == 0 {
				t.Errorf("want a finding of the kind %q, got %s", c.kind, found)
			}
		})
	}
	t.Run("lost event of the second table", func(t *testing.T) {
		h := second.clone()
		drop(0)(h)
		if found := check(right, h); len(found[missing]) == 0 {
			t.Errorf("want a finding of the kind %q, got %s", missing, found)
		}
	})
}

func (h *history) clone() *history {
	c := *h
	c.files, c.source = maps.Clone(h.files), maps.Clone(h.source)
	c.commits, c.baselines, c.deliveries = slices.Clone(h.commits), slices.Clone(h.baselines), nil
	for p := range c.partitions {
		c.partitions[p] = slices.Clone(h.partitions[p])
	}
	for _, d := range h.deliveries {
		c.deliveries = append(c.deliveries, delivery{new(*d.begin), new(*d.end)})
	}
	return &c
}

// appendRun adds a delivery of the run after the last, and returns it.
func appendRun(h *history, like delivery) delivery {
	d := delivery{new(*like.begin), new(*like.end)}
	h.position++
	d.begin.Run, d.begin.at = h.position, h.deliveries[len(h.deliveries)-1].begin.at+1
	h.deliveries = append(h.deliveries, d)
	return d
}

// keepGroupRun gives the deliveries up to one the group's first run.
func keepGroupRun(h *history, upTo int) {
	for _, d := range h.deliveries[:upTo+1] {
		d.begin.Group = h.deliveries[0].begin.Group
	}
}

// repairAgain doubles a repair in the way that no id shows.
func repairAgain(h *history, repair delivery) {
	again := appendRun(h, repair)
	for p, records := range h.partitions {
		for _, r := range records[repair.begin.Offsets[p]:repair.end.Offsets[p]] {
			if r.op != "" {
				r.run, r.id = again.begin.Run, eventID(again.begin.Run, r.seq, false)
				h.partitions[p] = append(h.partitions[p], r)
			}
		}
	}
}

// replayUnsentRepair adds a baseline that skips one row, an empty run, and a replay of that with another row.
func replayUnsentRepair(h *history) {
	skipped := maps.Clone(h.source)
	skipped["other"] = "owed"
	h.baselines = append(h.baselines, skipped)
	appendRun(h, delivery{&marker{Kind: "run", Baseline: true}, &marker{}})
	run := appendRun(h, delivery{&marker{Kind: "run"}, &marker{}}).begin
	replay := &marker{Kind: "replay", Replay: true, From: run.Run, Run: run.Run, at: run.at + 1}
	h.deliveries = append(h.deliveries, delivery{replay, &marker{Inserts: 1}})
	h.partitions[0] = append(h.partitions[0], record{change: change{run.Run, 1, "c", "", "not owed"}, id: eventID(run.Run, 1, false), key: "other", replay: replay.at})
}
