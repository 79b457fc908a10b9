//go:build unix

package operators

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A sink is what the judge knows of the topic, the folder or a target.
type sink struct {
	name     string // as messages have it
	mode     string // "topic", "folder", or a target's
	settings settings
	look     func() // reads what is new, and judges it
	known    *chronicle

	out     bool // of the config
	blocked bool // by an obstacle
	doubts
	ledger
}

// doubts are what has happened to a sink since all was last well with it.
type doubts struct {
	disturbed bool // anything at all: it may make a command fail
	hidden    bool // damage that only verify can see
	warned    bool // a warning has named it
	chosen    bool // it may stay wrong: the user has chosen so, or nobody can know
	loose     bool // its next events need not follow on from what it holds
	repeats   bool // the user has asked for events again
	refill    bool // it may get rows that it holds, with op r
	opaque    bool // it holds records whose schema the product no longer knows
	forked    bool // it may be ahead of the state, or from another history

	unplaced, newStart bool // with both, "start" is obeyed
}

// A ledger is what a consumer of one sink has seen.
type ledger struct {
	held    map[int]entry
	seen    map[stamp]bool
	excused map[int]bool // keys that were rightly left wrong
	settled time.Time    // of the run at which all was last well
	owed    *run         // it must get every change after this run; nil if it need not
}

// An entry is a key's last event. Its row is nil after a delete.
type entry struct {
	row  row
	time time.Time
}

type stamp struct {
	key  int
	time int64
}

func newLedger() ledger {
	return ledger{held: map[int]entry{}, seen: map[stamp]bool{}, excused: map[int]bool{}}
}

func (l ledger) clone() ledger {
	return ledger{held: maps.Clone(l.held), seen: maps.Clone(l.seen), excused: maps.Clone(l.excused), settled: l.settled}
}

// in returns the row as a consumer has it at a run: NULL in a column that has been dropped since.
func (e entry) in(r *run) row { return e.keeping(r, r.since) }

func (e entry) keeping(r *run, since map[string]time.Time) row {
	if e.row == nil {
		return nil
	}
	return e.row.only(slices.DeleteFunc(slices.Clone(r.columns), func(c string) bool { return e.time.Before(since[c]) }))
}

// views returns the row as a consumer has it that keeps dropped columns, one that forgets
// them, and one that has also seen them dropped in runs that the state has lost.
func (e entry) views(r *run) []row { return []row{e.row, e.in(r), e.keeping(r, r.unbroken)} }

// is reports whether the entry is that row for some consumer.
func (e entry) is(other row, r *run, columns []string) bool {
	return slices.ContainsFunc(e.views(r), func(view row) bool { return same(view, other, columns) })
}

// isSurely reports whether it is for all of them.
func (e entry) isSurely(other row, r *run, columns []string) bool {
	return !slices.ContainsFunc(e.views(r), func(view row) bool { return !same(view, other, columns) })
}

func (l ledger) rows(r *run) map[int]row {
	rows := map[int]row{}
	for key, e := range l.held {
		if e.row != nil {
			rows[key] = e.in(r)
		}
	}
	return rows
}

func newSink(name, mode string, s settings, known *chronicle) *sink {
	return &sink{name: name, mode: mode, settings: s, known: known, ledger: newLedger(), doubts: doubts{unplaced: true, newStart: true}}
}

func (s *sink) loaded() bool     { return s.settings["via"] != "" }
func (s *sink) comparable() bool { return s.mode != "changelog" && s.mode != "folder" }
func (s *sink) healthy() bool    { return !s.disturbed && !s.blocked && !s.forked }

func (s *sink) namedIn(text string) bool {
	text = strings.NewReplacer(`via: kafka`, "", `"files"`, "").Replace(text)
	return strings.Contains(text, s.name) && regexp.MustCompile(`\b`+s.name+`\b`).MatchString(text)
}

// written returns the columns of a run that the sink gets.
func (s *sink) written(r *run) []string {
	if s.settings["map"] == "" {
		return r.columns
	}
	return slices.DeleteFunc(slices.Clone(r.columns), func(c string) bool { return c != "id" && !strings.Contains(s.settings["map"], c+":") })
}

// keepsDeleted reports whether rows that leave the source are meant to stay.
func (s *sink) keepsDeleted() bool {
	return s.mode == "mirror" && (s.settings["on_delete"] == "keep" || s.settings["on_delete"] == "" && s.settings["map"] != "")
}

// differing returns the keys in which the sink is not as the run has it.
func (s *sink) differing(r *run) []int {
	columns := s.written(r)
	return slices.DeleteFunc(keysOf(r.rows, s.rows(r)), func(key int) bool {
		return s.held[key].is(r.rows[key], r, columns) || r.rows[key] == nil && s.keepsDeleted()
	})
}

// disturb notes that a sink may need more than its next runs, and may not get each of them.
func (s *sink) disturb() { s.disturbed, s.owed = true, nil }

// empty notes that it has lost both its content and its position, and so begins again.
func (s *sink) empty() {
	s.ledger, s.disturbed, s.unplaced = newLedger(), true, true
}

// obeyStart allows for what a "start" does, if the product is to obey it now.
func (s *sink) obeyStart() {
	switch {
	case !s.unplaced || !s.newStart || s.settings["start"] == "":
	case s.settings["start"] == "now":
		s.chosen, s.loose = true, true
	default: // which adds rows, and removes none
		s.repeats, s.loose = true, true
		s.chosen = s.chosen || len(s.held) > 0 && !s.comparable()
		s.hidden = s.hidden || len(s.held) > 0
	}
}
