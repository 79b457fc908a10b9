package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/fulldelta/fulldelta/internal/console"
	"github.com/fulldelta/fulldelta/schemas"
)

// print prints a result. Line breaks stay, so data goes through console.OneLine first.
func (a *app) print(text string) error {
	if text == "" {
		return nil
	}
	_, err := io.WriteString(a.out, console.Printable(text))
	return err
}

// printOne prints a result as JSON, or else its text.
func printOne[T any](a *app, result T, text string) error {
	if !a.json {
		return a.print(text)
	}
	return printJSON(a, result)
}

func printJSON[T any](a *app, v T) error {
	line, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return a.print(string(line) + "\n")
}

// printAll prints a command's results, as JSON or by asText, and passes on the command's error.
func printAll[T any](a *app, results []T, err error, asText func([]T) string) error {
	if len(results) == 0 {
		return err
	} else if !a.json {
		return errors.Join(err, a.print(asText(results)))
	}
	for _, r := range results {
		if printErr := printJSON(a, r); printErr != nil {
			return errors.Join(err, printErr)
		}
	}
	return err
}

// tableOf returns an asText for printAll that gives each result a row.
func tableOf[T any](header string, row func(T) []string) func([]T) string {
	return func(results []T) string {
		var rows [][]string
		for _, r := range results {
			rows = append(rows, row(r))
		}
		return tableText(header, rows)
	}
}

// tableText aligns rows under a header.
func tableText(header string, rows [][]string) string {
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
	return padding.ReplaceAllString(text.String(), "\n")
}

var padding = regexp.MustCompile(` +\n`)

// countColumns are the ROWS, INSERTS, UPDATES and DELETES of a table's line.
func countColumns(rows int64, c schemas.Counts) []string {
	return []string{humanize.Comma(rows), humanize.Comma(c.Inserts), humanize.Comma(c.Updates), humanize.Comma(c.Deletes)}
}

// coverageText says in a few words what a run has read.
func coverageText(c *schemas.Coverage) string {
	text := strings.TrimSpace(fmt.Sprintf("%s %.80s", c.Read, strings.Join(c.Slice, " ")))
	if c.Missed != nil {
		text += fmt.Sprintf(", %s outside the window", english.Plural(int(*c.Missed), "change", ""))
	}
	return text
}
