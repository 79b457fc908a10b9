//go:build unix

package soak

import (
	"encoding/json"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fulldelta/fulldelta/internal/dev/soak/victim"
)

const (
	aimLimit  = time.Second
	hangLimit = 2 * time.Minute

	maxStragglers = 2 // with a round's writers, too few to prune what that round replays
)

// writer is a process, and what the topics of its tables held when it started.
type writer struct {
	*victim.Process
	reading reading
	tables  []*table
	from    []sight
}

func (w writer) command() string { return w.Args()[0] }

// killRound starts up to three writers at once, and kills them one by one. Now and then the last is spared.
func (s *soak) killRound(random *rand.Rand, choose func(*rand.Rand) []string) {
	var writers []writer
	for range 1 + random.IntN(3) {
		writers = append(writers, s.start(choose(random)...))
	}
	random.Shuffle(len(writers), func(i, j int) { writers[i], writers[j] = writers[j], writers[i] })
	for i, w := range writers {
		if i == len(writers)-1 && random.IntN(8) == 0 && (w.command() == "run" || !s.leaderless()) {
			s.spare(w)
		} else {
			s.aim(random, w)
			s.kill(w)
		}
	}
}

// pauseRound freezes a writer while others take over, and then lets it act on what it believed.
func (s *soak) pauseRound(random *rand.Rand) {
	command, successors := s.anyCommand(random), 1
	if s.counted[pauses]%40 == 3 { // sleep until all that it has read is pruned
		command, successors = []string{"run"}, keepRuns+1
	}
	s.pause(random, command, successors)
}

func (s *soak) pause(random *rand.Rand, command []string, successors int) {
	sleeper := s.start(command...)
	s.aim(random, sleeper)
	var rival *writer
	paused := sleeper.Pause(func() {
		if successors == 1 && random.IntN(2) == 0 { // wake up while the other is still at work
			rival = new(s.start("run"))
			s.aim(random, *rival)
			return
		}
		for range successors - 1 {
			s.finish(s.start("run"))
		}
		s.spare(s.start("run"))
	})
	s.counted.note(pauses, paused)
	s.spare(sleeper)
	if rival != nil {
		s.spare(*rival)
	}
}

// anyCommand replays only runs that no writer can prune during the round, and none before a baseline, since that is rightly refused.
func (s *soak) anyCommand(random *rand.Rand) []string {
	of := s.inUse()[random.IntN(len(s.inUse()))]
	switch choice, seen := random.IntN(40), of.now(); {
	case choice < 4:
		return []string{"replay", of.name, "--snapshot"}
	case choice < 12:
		return []string{"replay", of.name, "--from", strconv.FormatInt(max(1, seen.baseline, seen.position-random.Int64N(2)), 10)}
	case choice < 13:
		return repairCommand // with nothing to mend, so it must send nothing of its own
	}
	return []string{"run"}
}

// start deletes the tables' locks, which would turn the writer away. It waits for the
// writer to make its own, so that the next start does not share those.
func (s *soak) start(args ...string) writer {
	w := writer{reading: s.reading}
	for _, of := range s.inUse() {
		if args[0] == "replay" && args[1] != of.name {
			continue
		}
		if err := os.Remove(s.statePath(of.name, "lock")); !errors.Is(err, fs.ErrNotExist) {
			must(s.t, err)
		}
		w.tables, w.from = append(w.tables, of), append(w.from, of.now())
	}
	w.Process = victim.Start(s.t, s.dir, s.binary, slices.Concat(args, []string{"--json", "-c", s.reading.config})...)
	for _, of := range w.tables {
		w.until(func() bool {
			_, err := os.Stat(s.statePath(of.name, "lock"))
			return err == nil
		})
	}
	return w
}

func (w writer) until(reached func() bool) {
	limit := aimLimit
	if w.command() == "repair" { // it first reads the whole topic
		limit *= 3
	}
	for start := time.Now(); w.Alive() && !reached() && time.Since(start) < limit; {
		time.Sleep(time.Millisecond)
	}
}

// untilSent waits until the table's topic has got more than n further records.
func (w writer) untilSent(of *table, n int64) {
	from := of.now().records
	w.until(func() bool { return of.now().records > from+n })
}

// aim waits for some more records, for the next marker, for a commit, or blindly, which also hits capture, pruning and the file sink.
func (s *soak) aim(random *rand.Rand, w writer) {
	of := w.tables[random.IntN(len(w.tables))]
	switch choice, n := random.IntN(20), random.Int64N(60); {
	case s.leaderless(): // nothing will move, so hit it among its retries
		w.Wait(time.Duration(50+3*n) * time.Millisecond)
	case choice < 9: // on a quick machine, a run has only a few dozen changes
		w.untilSent(of, n/4)
	case choice < 12:
		w.untilSent(of, n)
	case choice < 15:
		markers := of.now().markers
		w.until(func() bool { return of.now().markers > markers })
	case choice < 17 && w.command() != "replay":
		last := s.lastCommit(of)
		w.until(func() bool { return s.lastCommit(of) != last })
	default:
		w.Wait(time.Duration(2*n) * time.Millisecond)
	}
}

// lastCommit changes as a writer begins to store a manifest of the table.
func (s *soak) lastCommit(of *table) int64 {
	info, err := os.Stat(s.statePath(of.name, "runs"))
	must(s.t, err)
	return info.ModTime().UnixNano()
}

func (s *soak) kill(w writer) {
	var before []sight
	for _, of := range w.tables {
		before = append(before, of.now())
	}
	if !w.Kill() {
		s.judge(w)
		return
	}
	s.counted[kills]++
	s.counted.note(groupKills, w.command() == "run" && w.reading.grouped)
	s.counted.note(partialKills, w.command() == "run" && w.reading.setting != readAll)
	s.counted.note(repairKills, w.command() == "repair")
	for i, of := range slices.Backward(w.tables) {
		// A delivery that has lain open and untouched since the writer started does not count.
		if seen, from := before[i], w.from[i]; seen.open < 0 || seen.records == from.records && seen.open == from.open {
			continue
		}
		if b, ok := of.witness(s.t.Context(), w.command(), before[i].open); ok {
			of.blows = append(of.blows, b)
		}
		return // a kill counts once
	}
}

// spare lets a writer end by itself. A run that is waiting for a broker does so beside the next rounds.
func (s *soak) spare(w writer) {
	if w.command() != "run" || w.Wait(aimLimit) {
		s.finish(w)
		return
	}
	if s.stragglers = append(s.stragglers, w); len(s.stragglers) > maxStragglers {
		s.finish(s.stragglers[0])
		s.stragglers = s.stragglers[1:]
	}
}

func (s *soak) finishStragglers() {
	for _, w := range s.stragglers {
		s.finish(w)
	}
	s.stragglers = nil
}

func (s *soak) finish(w writer) {
	if !w.Wait(hangLimit) {
		w.Kill()
	}
	s.judge(w)
}

// judge allows each table success, a failure that may pass, and losing to another writer.
func (s *soak) judge(w writer) {
	code, output := w.Result()
	s.exits[code]++
	codes := []int{code}
	if code == 3 {
		codes = tableCodes(output)
	}
	if len(codes) == 0 || slices.ContainsFunc(codes, func(c int) bool { return c != 0 && c != 1 && c != 11 }) {
		s.fail(w, code, output)
	} else if slices.Contains(codes, 1) {
		s.t.Logf("producer %s: exit %d: %s", strings.Join(w.Args(), " "), code, output)
	}
}

func tableCodes(output string) (codes []int) {
	for line := range strings.Lines(output) {
		var result struct{ Code int }
		if json.Unmarshal([]byte(line), &result) == nil { // the others are the log's
			codes = append(codes, result.Code)
		}
	}
	return codes
}

// succeed runs a command alone and undisturbed.
func (s *soak) succeed(args ...string) {
	w := s.start(args...)
	if !w.Wait(hangLimit) {
		w.Kill()
	}
	if code, output := w.Result(); code != 0 {
		s.fail(w, code, output)
	}
}

func (s *soak) fail(w writer, code int, output string) {
	if code == -1 {
		output = "it hung or was ended by a signal\n" + output
	}
	s.failures = append(s.failures, "producer "+strings.Join(w.Args(), " ")+": exit "+strconv.Itoa(code)+": "+output)
	s.t.Log(s.failures[len(s.failures)-1])
}
