//go:build unix

package soak

import (
	"fmt"
	"strings"
)

// A measure is one of the things that a soak counts.
type measure int

const (
	kills measure = iota
	inside
	partWay
	groupKills
	groupPartWay
	partialKills
	partialPartWay
	repairKills
	repairPartWay
	repairsSent
	abortedCommits
	pauses
	restarts
	measures
)

var labels = [measures]string{
	kills:          "kills",
	inside:         "  inside a delivery",
	partWay:        "  with part of its records sent",
	groupKills:     "kills of group runs",
	groupPartWay:   "  with part of a group's run sent",
	partialKills:   "kills of partial runs",
	partialPartWay: "  with part of a partial run sent",
	repairKills:    "kills of repairs",
	repairPartWay:  "  with part of a repair sent",
	repairsSent:    "repairs that sent events",
	abortedCommits: "commits of the group that were begun and aborted",
	pauses:         "pauses",
	restarts:       "broker restarts",
}

// A score is what a soak has done, or the least that it must do.
type score [measures]int

// leastFor returns what goes with so many kills. Restarts and pauses take seconds, so a long soak has them further apart.
func leastFor(n int) score {
	return score{
		kills: n, inside: n * 3 / 10, partWay: n * 3 / 10,
		groupKills: n / 5, groupPartWay: n / 20,
		partialKills: n / 5, partialPartWay: n / 20,
		repairKills: n / 20, repairPartWay: n / 40, repairsSent: n / 50,
		abortedCommits: n / 200,
		pauses:         max(min(n/10, 100), n/30),
		restarts:       max(min(n/50, 20), n/200),
	}
}

// share returns the part of the seed at that index, among so many.
func (t score) share(seeds, index int) score {
	for m, all := range t {
		t[m] = all*(index+1)/seeds - all*index/seeds
	}
	return t
}

func (t *score) note(m measure, happened bool) {
	if happened {
		t[m]++
	}
}

func (t *score) add(other score) {
	for m := range t {
		t[m] += other[m]
	}
}

func (t score) reaches(least score) bool {
	for m := range t {
		if t[m] < least[m] {
			return false
		}
	}
	return true
}

func (t score) beside(least score) string {
	var text strings.Builder
	for m, label := range labels {
		fmt.Fprintf(&text, "\n%6d  %-50s at least %d", t[m], label, least[m])
	}
	return text.String()
}
