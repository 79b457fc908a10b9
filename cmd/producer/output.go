package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/fulldelta/fulldelta/internal/console"
	"github.com/fulldelta/fulldelta/pipeline"
	"github.com/fulldelta/fulldelta/schemas"
)

// printf prints a result. Line breaks stay, so data goes through console.OneLine first.
func (a *app) printf(format string, args ...any) error {
	_, err := fmt.Fprint(a.out, console.Printable(fmt.Sprintf(format, args...)))
	return err
}

func printJSON[T any](a *app, v T) error {
	line, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return a.printf("%s\n", line)
}

// printAll prints a command's results, as JSON or by asText, and passes on the command's error.
func printAll[T any](a *app, results []T, err error, asText func([]T) error) error {
	if len(results) == 0 {
		return err
	} else if !a.json {
		return errors.Join(err, asText(results))
	}
	for _, r := range results {
		if printErr := printJSON(a, r); printErr != nil {
			return errors.Join(err, printErr)
		}
	}
	return err
}

// printTable aligns rows under a header.
func (a *app) printTable(header string, rows [][]string) error {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.ReplaceAll(header, " ", "\t"))
	for _, row := range rows {
		for i := range row {
			row[i] = console.OneLine(row[i])
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush() // to memory
	var out strings.Builder
	for line := range strings.Lines(text.String()) {
		out.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return a.printf("%s", out.String())
}

// countColumns are the ROWS, INSERTS, UPDATES and DELETES of a table's line.
func countColumns(rows int64, c schemas.Counts) []string {
	return []string{humanize.Comma(rows), humanize.Comma(c.Inserts), humanize.Comma(c.Updates), humanize.Comma(c.Deletes)}
}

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
	return a.printf("%s\n", console.OneLine(strings.TrimRight(line, " ")))
}

func eventParts(e pipeline.Event) (keyText string, details []string) {
	image := e.After
	if image == nil {
		image = e.Before
	}
	var key []string
	inKey := map[string]bool{}
	for _, c := range e.Key {
		key, inKey[c.Column] = append(key, columnName(c)+"="+cellText(c)), true
	}
	for i, c := range image {
		switch {
		case inKey[c.Column]:
		case e.Before == nil || e.After == nil:
			details = append(details, columnName(c)+"="+cellText(c))
		case cellText(e.Before[i]) != cellText(c):
			details = append(details, fmt.Sprintf("%s: %s -> %s", columnName(c), cellText(e.Before[i]), cellText(c)))
		}
	}
	return strings.Join(key, " "), details
}

func columnName(c pipeline.Cell) string { return console.OneLine(c.Column) }

func cellText(c pipeline.Cell) string {
	switch {
	case c.Null:
		return "NULL"
	case c.Type.Kind == schemas.String:
		return strconv.Quote(c.Text)
	}
	return console.OneLine(c.Text)
}
