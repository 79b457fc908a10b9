// Package check takes the steps of a run that need no rows and change nothing.
// It goes on past a problem, and tells each one once.
package check

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Finding is what the check of one table found.
type Finding struct {
	Table    string
	Note     string
	Problems []error  // its own
	lacks    []*Probe // what it needs, and has failed
}

// Err returns all that stands in the table's way.
func (f *Finding) Err() error {
	errs := slices.Clone(f.Problems)
	for _, lacking := range f.lacks {
		errs = append(errs, lacking.Failure())
	}
	return errors.Join(errs...)
}

// Needs names what has cut the check short, unless the table has problems of its own.
func (f *Finding) Needs() string {
	if len(f.Problems) > 0 || len(f.lacks) == 0 {
		return ""
	}
	return f.lacks[0].label()
}

// Summarize gives the tables' error a text that tells each problem once.
func Summarize(shared Probes, tables []*Finding, err error) error {
	if err == nil {
		return nil
	}
	var lines []string
	for _, one := range shared {
		if failure := one.Failure(); failure != nil {
			lines = append(lines, failure.Error())
		}
	}
	return checkError{strings.Join(append(lines, tableProblems(tables)...), "\n"), err}
}

// tableProblems joins the tables that have the same problem, as from a mistake in "defaults".
func tableProblems(tables []*Finding) []string {
	var lines []string
	names := map[string][]string{}
	for _, r := range tables {
		for _, problem := range r.Problems {
			for text := range strings.SplitSeq(problem.Error(), "\n") {
				if names[text] == nil {
					lines = append(lines, text)
				}
				names[text] = append(names[text], r.Table)
			}
		}
	}
	for i, text := range lines {
		who := slices.Compact(names[text])
		lines[i] = strings.Join(who, ", ") + ": " + text
		if len(who) > 3 {
			lines[i] = fmt.Sprintf("%s and %d more: %s", strings.Join(who[:2], ", "), len(who)-2, text)
		}
	}
	return lines
}

// checkError has its own text, and the tables' errors for the exit code.
type checkError struct {
	text   string
	tables error
}

func (e checkError) Error() string { return e.text }
func (e checkError) Unwrap() error { return e.tables }
