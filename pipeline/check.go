package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Skipped is the status of a check that another one's failure has cut short.
const Skipped Status = "skipped"

// Checked is what a check found of one thing.
type Checked struct {
	Kind string `json:"check"` // connection, kafka, registry, state, temp_dir, files or table
	Name string `json:"name"`
	Note string `json:"note,omitempty"`
	Outcome

	problems []error  // a table's own
	lacks    []*probe // what it needs, and has failed
}

func (c *Checked) finish(table string, o Outcome) { c.Kind, c.Name, c.Outcome = "table", table, o }

// Tables returns the names of the configuration's tables.
func (p *Pipeline) Tables() (names []string) {
	for _, t := range p.config.Tables {
		names = append(names, t.Name)
	}
	return names
}

// Check takes the steps of a run that need no rows and change nothing, for the
// named tables or for all. It goes on past a problem. Its error tells each one
// once, and has the exit code that a run would have.
func (p *Pipeline) Check(ctx context.Context, names []string) ([]Checked, error) {
	selected, err := p.config.Select(names)
	if err != nil {
		return nil, err
	}
	shared := p.probeShared(ctx, selected)
	tables, err := eachTable(ctx, p, names, func(t *table, ctx context.Context, r *Checked) error {
		(&tableCheck{table: t, shared: shared, result: r}).check(ctx)
		if ctx.Err() != nil {
			r.problems = []error{context.Cause(ctx)}
		}
		errs := slices.Clone(r.problems)
		for _, lacking := range r.lacks {
			errs = append(errs, lacking.failure())
		}
		return errors.Join(errs...)
	})
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	var results []Checked
	var lines []string
	for _, one := range shared {
		if results = append(results, one.checked()); one.err != nil {
			lines = append(lines, one.failure().Error())
		}
	}
	for i, r := range tables {
		if len(r.problems) == 0 && len(r.lacks) > 0 {
			tables[i].Status, tables[i].Note = Skipped, "needs "+r.lacks[0].label()
		}
	}
	if err != nil {
		err = checkError{strings.Join(append(lines, tableProblems(tables)...), "\n"), err}
	}
	return append(results, tables...), err
}

// tableProblems joins the tables that have the same problem, as from a mistake in "defaults".
func tableProblems(tables []Checked) []string {
	var lines []string
	names := map[string][]string{}
	for _, r := range tables {
		for _, problem := range r.problems {
			for text := range strings.SplitSeq(problem.Error(), "\n") {
				if names[text] == nil {
					lines = append(lines, text)
				}
				names[text] = append(names[text], r.Name)
			}
		}
	}
	for i, text := range lines {
		who := slices.Compact(names[text])
		if lines[i] = strings.Join(who, ", ") + ": " + text; len(who) > 3 {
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
