package warehouse

import (
	"cmp"
	"slices"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
)

var lastDay = time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)

// settings are those of a target's that its rows depend on. The notes keep them, so that an edit is noticed.
type settings struct {
	Mode         string `json:"mode"`
	Keep         string `json:"keep,omitempty"`
	OnDelete     string `json:"on_delete,omitempty"`
	Status       string `json:"status,omitempty"`
	ChangeType   string `json:"change_type,omitempty"`
	ChangeTime   string `json:"change_time,omitempty"`
	GeneratedKey string `json:"generated_key,omitempty"`
	Sequence     string `json:"sequence,omitempty"`
	ValidFrom    string `json:"valid_from,omitempty"`
	ValidTo      string `json:"valid_to,omitempty"`
	OpenEnd      string `json:"open_end,omitempty"` // "" for NULL
	CurrentFlag  string `json:"current_flag,omitempty"`
}

func settingsOf(d Dialect, t sink.Target) settings {
	name := d.ColumnName
	s := settings{Mode: t.Mode, Keep: t.Keep, OnDelete: t.OnDelete, Status: name(t.Status), ChangeType: name(t.ChangeType), ChangeTime: name(t.ChangeTime),
		GeneratedKey: name(t.GeneratedKey), Sequence: t.Sequence, ValidFrom: name(t.ValidFrom), ValidTo: name(t.ValidTo), CurrentFlag: name(t.CurrentFlag)}
	if t.OpenEnd != nil {
		s.OpenEnd = t.OpenEnd.UTC().Format(time.RFC3339Nano)
	}
	return s
}

func (s settings) names(column string) bool {
	return slices.Contains([]string{s.Status, s.ChangeType, s.ChangeTime, s.GeneratedKey, s.ValidFrom, s.ValidTo, s.CurrentFlag}, column)
}

// clock is the column in which a new row gets its run's time.
func (s settings) clock() string { return cmp.Or(s.ValidFrom, s.ChangeTime) }

// lastDay is the day on which current versions end.
func (s settings) lastDay() time.Time {
	end, err := time.Parse(time.RFC3339Nano, s.OpenEnd)
	if err != nil {
		return lastDay
	}
	return end.Truncate(Day)
}

// keepsMore reports whether a mirror has rows under s that it would not have, or would have marked, under next.
func (s settings) keepsMore(next settings) bool {
	return s.OnDelete == "keep" && next.OnDelete != "keep" || s.OnDelete == "mark" && next.OnDelete == "delete"
}

// formerSettings returns those under which the table was written, once the source's columns are placed.
// Without a record, it goes by the table's shape and by the default names of columns that nothing fills.
func formerSettings(at standing, p *placement, mapped bool) settings {
	if at.Settings != nil {
		return *at.Settings
	}
	spare := func(name string) bool {
		seen := slices.ContainsFunc(at.Columns, func(c seenColumn) bool { return c.Target == name })
		return at.table.Index(name) >= 0 && p.users[name] == "" && !p.now.names(name) && !seen
	}
	was, ours := p.now, at.Created || at.Empty
	unkeyed := was.Mode == mirror && !p.oneRowEach()
	switch {
	case was.Mode == changelog && at.Filled:
		was.Mode = mirror + " or " + history
	case mapped && !ours:
	case (unkeyed || was.Mode == history && at.Run > 0) && !at.Filled && spare("change_type") && spare("change_time"):
		was.Mode = changelog
	case unkeyed && spare("valid_from") && spare("valid_to"):
		was.Mode = history
	case unkeyed && at.Created && slices.ContainsFunc(at.table.columnNames(), spare):
		was.Mode = changelog + " or " + history
	}
	if ours && was.Status == "" && spare("record_status") {
		was.Status = "record_status"
	}
	if ours && was.Mode == history && spare("valid_from") {
		was.ValidFrom = "valid_from"
	}
	if ours && was.Mode == history && spare("valid_to") {
		was.ValidTo = "valid_to"
	}
	return was
}

// refuseEdit refuses settings under which the table's rows would be misread.
func refuseEdit(p *placement) error {
	if p.was.Mode != p.now.Mode {
		var otherwise string
		if p.notes.Settings == nil && p.now.Mode == mirror {
			otherwise = "; if it is a mirror after all, make its key its primary key"
		}
		return fault.Config(`%s has been written as a %s, and cannot go on as a %s; put "mode" back, name another table, or drop this one to have it filled again%s`,
			p.table, p.was.Mode, p.now.Mode, otherwise)
	}
	for _, edit := range [][3]string{{"valid_from", p.was.ValidFrom, p.now.ValidFrom}, {"valid_to", p.was.ValidTo, p.now.ValidTo}} {
		setting, was, now := edit[0], edit[1], edit[2]
		if was != now && p.found.Index(was) >= 0 {
			return fault.Config("the versions in %s have their times in column %q, not in %q; put %q back, or rename the column", p.table, was, now, setting)
		}
	}
	return nil
}

// needRepair reports what an edit has left for a repair, if anything.
func (n *notes) needRepair() error {
	switch {
	case len(n.Unfilled) > 0:
		return sink.NeedsRepair("it has taken its runs, but column %q has the source's values only in the rows that were written since it came into use", n.Unfilled[0])
	case n.Surplus:
		return sink.NeedsRepair(`it has taken its runs, but may still have rows that left the source before "on_delete" was edited`)
	}
	return nil
}

// awaitsRepair reports whether needRepair has something to tell, or will after the next run.
func (n notes) awaitsRepair(d Dialect, t sink.Target) bool {
	joins := func(c seenColumn) bool {
		name := t.Map[c.Name]
		if len(t.Map) == 0 {
			name = c.Name
		}
		return !c.Gone && name != "" && d.ColumnName(name) != c.Target
	}
	edited := slices.ContainsFunc(n.Columns, joins) || n.Settings != nil && n.Settings.keepsMore(settingsOf(d, t))
	return t.Mode != changelog && (edited || n.needRepair() != nil)
}
