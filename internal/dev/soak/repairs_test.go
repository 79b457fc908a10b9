//go:build unix

package soak

import (
	"math/rand/v2"
	"time"
)

var repairCommand = []string{"repair", "t", "--sink", "kafka"}

const maxRepairRounds = 10

// repairRound damages the topics, and kills or pauses the repairs until one gets through. No replay
// starts meanwhile: a repair takes replayed rows as held, which they are not by a consumer that skips them.
func (s *soak) repairRound(random *rand.Rand) {
	s.skipChanges()
	for range maxRepairRounds {
		behind := s.unmended()
		switch choice := random.IntN(10); {
		case behind == nil:
			return
		case choice < 5: // with no rival to finish it meanwhile
			w := s.start(repairCommand...)
			w.untilSent(behind, random.Int64N(40))
			s.kill(w)
		case choice < 9:
			s.killRound(random, repairOrRun)
		default:
			s.pause(random, repairCommand, 1)
		}
	}
	s.finishStragglers()
	s.succeed(repairCommand...)
}

func repairOrRun(random *rand.Rand) []string {
	if random.IntN(6) == 0 {
		return []string{"run"}
	}
	return repairCommand
}

// skipChanges runs a baseline, alone as its manual demands. The source stands still for it, so that the checker knows its rows.
func (s *soak) skipChanges() {
	s.finishStragglers()
	release := changeAndHold(s.t, s.database)
	defer release()
	var earlier []int64
	for _, of := range s.inUse() {
		rows, err := readSource(s.t.Context(), s.database, of.name)
		must(s.t, err)
		of.baselines, earlier = append(of.baselines, rows), append(earlier, of.now().baseline)
	}
	s.succeed("run", "--baseline")
	for i, of := range s.inUse() {
		for start := time.Now(); of.now().baseline == earlier[i]; time.Sleep(time.Millisecond) {
			if time.Since(start) > hangLimit {
				s.t.Fatalf("the baseline has not reached %s", of.topic)
			}
		}
	}
}

// unmended returns the first table that has had no repair since its baseline, or nil.
func (s *soak) unmended() *table {
	for _, of := range s.inUse() {
		if seen := of.now(); seen.repair < seen.baseline {
			return of
		}
	}
	return nil
}
