package main

import (
	"fmt"
	"slices"
)

const (
	members   = 4
	oneGroup  = "groups: {together: [t0, t1, t2, t3]}"
	groupCost = 1.1 // at most, of time and of memory
)

func groups(t *trial) {
	p := t.pair("member", "*", "id", t.rows/5/members)
	defer t.drop(p.v1, p.v2)
	warmUp := t.newFeed() // or whoever comes first would meet a cold broker
	warmUp.load(p)
	warmUp.close()
	for _, parallel := range []int{1, 2} {
		groupIntoKafka(t, p, parallel)
		groupIntoMirrors(t, p, parallel)
	}
	t.notes = append(t.notes, fmt.Sprintf("Each of the %d tables has %d rows. Apart, they are one command's tables without `groups`. "+
		"The mirrors' feeds have no Kafka. With foreign keys, each row of a mirror refers to one of the mirror before it, with ON DELETE CASCADE.", members, p.rows))
}

// A lot is the tables in one arrangement, through a first load and a run with changes.
type lot struct {
	settings       string
	first, changed *series
}

// addLot takes the zero lot for no base.
func (t *trial) addLot(scene, who, settings string, base lot) lot {
	return lot{settings, t.add(scene+", first load", who, base.first), t.add(scene+", 1% changed", who, base.changed)}
}

func (t *trial) apartAndGrouped(scene string, parallel int) (apart, grouped lot) {
	apart = t.addLot(scene, "tables apart", fmt.Sprint("parallel: ", parallel), lot{})
	return apart, t.addLot(scene, "a group", apart.settings+"\n"+oneGroup, apart)
}

func groupIntoKafka(t *trial, p pair, parallel int) {
	scene := fmt.Sprintf("into Kafka, parallel %d", parallel)
	apart, grouped := t.apartAndGrouped(scene, parallel)
	turn := func(l lot) func(int) {
		return func(round int) {
			f := t.newFeed()
			defer f.close()
			f.settings = l.settings
			t.record(l.first, round, f.run(counts{Inserts: p.rows}, slices.Repeat([]string{fromTable(p.v1)}, members)...))
			t.record(l.changed, round, f.run(p.change, slices.Repeat([]string{fromTable(p.v2)}, members)...))
		}
	}
	t.alternate([]func(int){turn(apart), turn(grouped)})
	judgeGroup(t, scene, apart, grouped)
}

func groupIntoMirrors(t *trial, p pair, parallel int) {
	scene := fmt.Sprintf("into mirrors, parallel %d", parallel)
	apart, grouped := t.apartAndGrouped(scene, parallel)
	turn := func(l lot, chained bool) func(int) {
		return func(round int) {
			f := t.newMirrorFeed()
			defer f.close()
			f.settings = l.settings
			for i := range members {
				t.exec(fmt.Sprintf("CREATE TABLE %s (LIKE %s INCLUDING ALL)", f.table(i), p.v1))
				if chained && i > 0 {
					t.exec(fmt.Sprintf("ALTER TABLE %s ADD FOREIGN KEY (id) REFERENCES %s ON DELETE CASCADE", f.table(i), f.table(i-1)))
				}
			}
			f.fillAndChange(p, members, round, l.first, l.changed)
		}
	}
	turns := []func(int){turn(apart, false), turn(grouped, false)}
	if parallel == 1 {
		turns = append(turns, turn(t.addLot(scene, "a group with foreign keys", grouped.settings, grouped), true))
	}
	t.alternate(turns)
	judgeGroup(t, scene, apart, grouped)
}

func judgeGroup(t *trial, scene string, apart, grouped lot) {
	if !t.ok(nil) {
		return
	}
	for _, s := range []*series{grouped.first, grouped.changed} {
		t.ratioAtMost(s.scene+": a group, to its tables apart", s.over(s.base), groupCost)
	}
	if own, base := highestPeak(grouped.first, grouped.changed), highestPeak(apart.first, apart.changed); base > 0 {
		t.ratioAtMost(scene+": a group's highest peak memory, to that of its tables apart", []float64{own / base}, groupCost)
	}
}
