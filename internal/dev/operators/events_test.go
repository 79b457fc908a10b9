//go:build unix

package operators

import (
	"fmt"
	"slices"
	"time"
)

// An event is a record of the topic or a file, or a row of a changelog.
type event struct {
	op            string // c, u, d or r
	key           int
	time          time.Time
	before, after row // an update may come without its before
	replay        bool
}

func (e event) String() string {
	return fmt.Sprintf("%s of key %d, from %v to %v", e.op, e.key, e.before, e.after)
}

// receive judges an event, and adds it to the ledger.
func receive(s *sink, e event) {
	r := s.known.at(e.time)
	if r == nil {
		fail(falseEvent, "%s got %s at %s, which is no run's time", s.name, e, e.time)
	}
	object := func(broken rule, why string) {
		fail(broken, "%s got %s in run %d, but %s; it held %v, and the run has %v", s.name, e, r.Number, why, s.held[e.key].row, r.rows[e.key])
	}
	at := stamp{e.key, e.time.UnixMilli()}
	again := e.replay || s.repeats || e.op == "r" && s.refill
	switch {
	case !same(e.after, r.rows[e.key], s.written(r)) || (e.op == "d") != (e.after == nil):
		object(falseEvent, "the source was not so")
	case again:
	case s.seen[at]:
		object(repeatedEvent, "it had that already")
	case e.time.Before(s.held[e.key].time):
		object(repeatedEvent, "it had a later run's")
	case s.mode == "topic" && r.Base != "repair" && e.op != "r" && !isChangeOf(r, e):
		object(falseEvent, "that is not the run's change")
	case (s.loose || s.excused[e.key]) && (s.mode != "topic" || r.Base != "repair"):
	default:
		if broken, why := followsOn(s, r, e); broken != "" {
			object(broken, why)
		}
	}
	s.held[e.key], s.seen[at] = entry{e.after, e.time}, true
	delete(s.excused, e.key)
}

func isChangeOf(r *run, e event) bool {
	was := r.before(e.key)
	return !same(was, e.after, r.columns) && (e.op == "c") == (was == nil) && (e.before == nil || same(e.before, was, r.columns))
}

// followsOn says what is wrong with an event, given what the sink holds.
func followsOn(s *sink, r *run, e event) (rule, string) {
	held, columns := s.held[e.key], s.written(r)
	// Without the row before, "load" cannot tell that an update left the mapped columns alone.
	blind := s.loaded() && s.settings["map"] != "" && s.known.flat
	switch {
	case (e.op == "c" || e.op == "r") && held.row != nil:
		return repeatedEvent, "it has that key"
	case e.op == "d" && held.row == nil && (!s.opaque || !s.known.bare):
		return repeatedEvent, "that key was gone"
	case e.op == "u" && held.row == nil:
		return falseEvent, "it lacks that key"
	case e.op == "u" && !blind && held.isSurely(e.after, r, columns):
		return repeatedEvent, "that changes nothing"
	case e.before != nil && !held.is(e.before, r, columns) && !s.opaque:
		return falseEvent, "that is not the row before"
	}
	return "", ""
}

// judgeComplete fails if a sink that was only behind has passed over a change, even one that a later run undid.
func judgeComplete(s *sink, head *run) {
	var owed []*run
	for r := head; r != s.owed; r = r.parent {
		if r == nil || r.Base == "baseline" || r.Base == "recovered" {
			return
		}
		owed = append(owed, r)
	}
	if s.owed == nil || s.mode == "mirror" || s.warned || s.loose {
		return
	}
	for _, r := range slices.Backward(owed) {
		for _, key := range r.changed(s.written(r)) {
			purged := s.settings["on_delete"] == "purge"
			if !s.seen[stamp{key, r.Time.UnixMilli()}] && !purged && !s.excused[key] {
				fail(lostEvent, "%s never got the change of key %d in run %d", s.name, key, r.Number)
			}
		}
	}
}
