package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/fulldelta/fulldelta/internal/console"
	"github.com/fulldelta/fulldelta/pipeline"
	"github.com/fulldelta/fulldelta/schemas"
)

var opNames = map[string]string{"c": "insert", "u": "update", "d": "delete", "r": "read", "": "tombstone"}

// printEvent prints an event on one line: an update with the columns that changed, any other with its row.
func (a *app) printEvent(e pipeline.Event) error {
	if a.json {
		return printJSON(a, e)
	}
	key, details := eventParts(e)
	if e.Replay {
		details = append(details, "(replayed)")
	}
	line := fmt.Sprintf("%-7s %-9s %s  %s", e.ID, opNames[e.Op], key, strings.Join(details, "  "))
	return a.print(console.OneLine(strings.TrimRight(line, " ")) + "\n")
}

func eventParts(e pipeline.Event) (keyText string, details []string) {
	image := e.After
	if image == nil {
		image = e.Before
	}
	var key []string
	inKey := map[string]bool{}
	for _, c := range e.Key {
		key, inKey[c.Column] = append(key, console.OneLine(c.Column)+"="+cellText(c)), true
	}
	for i, c := range image {
		switch {
		case inKey[c.Column]:
		case e.Before == nil || e.After == nil:
			details = append(details, console.OneLine(c.Column)+"="+cellText(c))
		case cellText(e.Before[i]) != cellText(c):
			details = append(details, fmt.Sprintf("%s: %s -> %s", console.OneLine(c.Column), cellText(e.Before[i]), cellText(c)))
		}
	}
	return strings.Join(key, " "), details
}

func cellText(c pipeline.Cell) string {
	switch {
	case c.Null:
		return "NULL"
	case c.Type.Kind == schemas.String:
		return strconv.Quote(c.Text)
	}
	return console.OneLine(c.Text)
}
