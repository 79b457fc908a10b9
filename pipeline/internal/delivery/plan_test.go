package delivery

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
)

// offerOf reads runs such as "1 2x 5b". After its number, x is a run whose changes are
// lacking, b a baseline, p one that is partial, i a repair, and s one that a topic holds as a snapshot.
func offerOf(text string) (o offer) {
	text, o.topic = strings.CutPrefix(text, "topic")
	for word := range strings.FieldsSeq(text) {
		n, _ := strconv.ParseInt(strings.TrimRight(word, "xbpsi"), 10, 64)
		has := func(letter string) bool { return strings.Contains(word, letter) }
		o.runs = append(o.runs, offered{Mark: at(n).Mark, lacking: has("x"), baseline: has("b"), partial: has("p"),
			idle: has("i") && !o.topic, mode: sink.Mode{Snapshot: has("s"), Repair: has("i") && o.topic}})
	}
	return o
}

func at(run int64) sink.Position {
	return sink.Position{Mark: sink.Mark{Run: run, ID: fmt.Sprint("id", run)}}
}

func describe(o offer, next step, err error) string {
	switch {
	case errors.Is(err, sink.ErrRepair):
		return "repair"
	case isAstray(err):
		return "astray"
	case err != nil:
		return fault.Kind(err).Error()
	case next.from == next.to:
		return "nothing"
	}
	next.mode.Repair = false
	text := map[sink.Mode]string{{}: "changes", {Snapshot: true}: "snapshot", {Silent: true}: "silent", {Replay: true}: "replay"}[next.mode]
	for _, r := range o.runs[next.from:next.to] {
		text += fmt.Sprint(" ", r.Run)
	}
	if next.warning != "" {
		text += ", warning"
	}
	return text
}

func TestPlan(t *testing.T) {
	data, stranger := sink.Position{HasData: true}, sink.Position{Mark: sink.Mark{Run: 2, ID: "other"}}
	open := func(mode sink.Mode, from, to int64) sink.Position {
		return sink.Position{Mark: at(1).Mark, Open: &sink.Unfinished{Mode: mode, From: from, To: at(to).Mark}}
	}
	for name, c := range map[string]struct {
		sink       Standing
		runs, want string
	}{
		"new, before any run":                {Standing{}, "", "nothing"},
		"new":                                {Standing{}, "1 2", "changes 1 2"},
		"new, after pruning":                 {Standing{}, "1x 2", "snapshot 2"},
		"new, start now":                     {Standing{Start: "now"}, "1 2", "silent 2"},
		"new, start snapshot":                {Standing{Start: "snapshot"}, "1 2", "snapshot 2"},
		"new, start beginning is pruned":     {Standing{Start: "beginning"}, "1x 2", fault.ErrConfig.Error()},
		"new, needs the whole table":         {Standing{WholeTable: true}, "1bp 2p", "snapshot 2"},
		"new, needs only changes":            {Standing{}, "1bp 2p", "changes 1 2"},
		"a new topic, over a baseline":       {Standing{Folds: true}, "1 2bp", "snapshot 2"},
		"a new topic, from a baseline":       {Standing{Folds: true}, "1bp 2p", "changes 1 2"},
		"a new topic, after lost state":      {Standing{Folds: true}, "7bp 8p", "snapshot 8"},
		"data but no position":               {Standing{At: data}, "1", fault.ErrDamaged.Error()},
		"data in a mirror":                   {Standing{At: data, WholeTable: true, Mirror: true}, "1p", "changes 1"},
		"up to date":                         {Standing{At: at(2)}, "1 2", "nothing"},
		"behind":                             {Standing{At: at(1)}, "1x 2 3", "changes 2 3"},
		"behind what is kept":                {Standing{At: at(1)}, "1x 2x 3", "repair"},
		"a mirror behind what is kept":       {Standing{At: at(1), Mirror: true}, "1x 2x 3", "snapshot 3"},
		"a baseline ends a break":            {Standing{At: at(1)}, "1x 2x 3b 4", "changes 3 4"},
		"a baseline skips nothing sound":     {Standing{At: at(1)}, "1 2 3b", "changes 2 3"},
		"no state":                           {Standing{At: at(1)}, "", "astray"},
		"ahead":                              {Standing{At: at(3), Mirror: true}, "1 2", "astray"},
		"from another history":               {Standing{At: stranger, Mirror: true}, "1 2 3", "astray"},
		"another history, then baseline":     {Standing{At: stranger}, "1 2 3 4b", "changes 4"},
		"open":                               {Standing{At: open(sink.Mode{}, 2, 2)}, "1 2 3", "changes 2"},
		"an open replay":                     {Standing{At: open(sink.Mode{Replay: true}, 1, 2)}, "1 2 3", "replay 1 2"},
		"open, and not stored":               {Standing{At: open(sink.Mode{}, 2, 2)}, "1", "astray"},
		"one mode at a time":                 {Standing{}, "topic 4s 5 6", "snapshot 4"},
		"after the topic's snapshot":         {Standing{At: at(4)}, "topic 4s 5 6", "changes 5 6"},
		"only one delivery is kept":          {Standing{LastRunOnly: true}, "topic 4s 5", "snapshot 5"},
		"a partial topic":                    {Standing{WholeTable: true}, "topic 1p", "changes 1, warning"},
		"a mirror before the topic":          {Standing{At: at(2), Mirror: true}, "topic 4s 5", "snapshot 5, warning"},
		"a history before the topic":         {Standing{At: at(2)}, "topic 4s 5", "repair"},
		"served, and empty":                  {Standing{Served: true, Start: "now", Obeyed: "now"}, "1 2", "changes 1 2"},
		"served and empty, after a baseline": {Standing{Served: true}, "1 2bp", "snapshot 2"},
		"served, with a lost position":       {Standing{At: data, Served: true, Start: "now", Obeyed: "now"}, "1 2", "repair"},
		"served, with a new start":           {Standing{At: data, Served: true, Start: "now"}, "1 2", "silent 2"},
		"open, and before what is stored":    {Standing{At: open(sink.Mode{}, 2, 2)}, "5x 6", "repair"},
		"another history, then pruned":       {Standing{At: stranger}, "1 2x 3x 4", "astray"},
		"only a repair keeps the last run":   {Standing{At: at(1), LastRunOnly: true}, "1 2i", "silent 2"},
		"a history at a repair's snapshot":   {Standing{At: at(2), WholeTable: true}, "topic 4si 5", "snapshot 4, warning"},
		"a changelog at a repair's snapshot": {Standing{At: at(2)}, "topic 4si 5", "repair"},
	} {
		o := offerOf(c.runs)
		next, err := plan(c.sink, o)
		if got := describe(o, next, err); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
