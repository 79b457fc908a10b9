package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/internal/console"
	"github.com/fulldelta/fulldelta/pipeline"
)

func planCommand(a *app) *cobra.Command {
	var o pipeline.PlanOptions
	var exitCode bool
	command := &cobra.Command{
		Use:   "plan [TABLE...]",
		Short: "Show what a run would publish, and change nothing",
		Example: `  producer plan
  producer plan orders --samples 20
  producer plan --exit-code          exits 6 if anything would change`,
		RunE: a.with(impatient, func(ctx context.Context, p *pipeline.Pipeline, args []string) error {
			o.Tables = args
			plans, err := p.Plan(ctx, o)
			err = printAll(a, plans, err, plansText)
			if err == nil && exitCode && slices.ContainsFunc(plans, changes) {
				return pipeline.ErrChanges
			}
			return err
		}),
	}
	allowFlags(command, &o.Allow)
	rereadFlag(command, &o.Reread)
	sliceFlags(command, &o.Full, &o.Only)
	command.Flags().IntVar(&o.Samples, "samples", 3, "show up to `n` inserts, updates and deletes of each table")
	command.Flags().BoolVar(&exitCode, "exit-code", false, "exit 6 if there are changes")
	return command
}

func changes(p pipeline.Plan) bool { return p.Total() > 0 || len(p.SchemaChanges) > 0 }

func plansText(plans []pipeline.Plan) string {
	var details strings.Builder
	var rows [][]string
	for _, p := range plans {
		counts := countColumns(p.Rows, p.Counts)
		if p.Run == 0 {
			counts = slices.Repeat([]string{"-"}, len(counts))
		}
		status := string(p.Status)
		if p.Covered != nil {
			status += " (" + coverageText(p.Covered) + ")"
		}
		rows = append(rows, slices.Concat([]string{p.Table}, counts, []string{status}))
		if changes(p) {
			for _, line := range planLines(p) {
				details.WriteString(console.OneLine(line) + "\n")
			}
		}
	}
	return details.String() + tableText("TABLE ROWS INSERTS UPDATES DELETES STATUS", rows)
}

var planSigns = map[string]string{"c": "+", "d": "-"}

func planLines(p pipeline.Plan) []string {
	lines := []string{fmt.Sprintf("%s, run %d:", p.Table, p.Run)}
	for _, change := range p.SchemaChanges {
		lines = append(lines, "  ! "+change)
	}
	for _, e := range p.Samples {
		key, details := eventParts(e)
		if e.Op != "u" {
			lines = append(lines, strings.TrimRight(fmt.Sprintf("  %s %s  %s", planSigns[e.Op], key, strings.Join(details, "  ")), " "))
			continue
		}
		lines = append(lines, "  ~ "+key)
		for _, detail := range details {
			lines = append(lines, "      "+detail)
		}
	}
	if more := p.Total() - int64(len(p.Samples)); more > 0 {
		lines = append(lines, fmt.Sprintf("  and %s more", humanize.Comma(more)))
	}
	var columns []string
	for _, c := range p.Columns {
		columns = append(columns, fmt.Sprintf("%s %s", console.OneLine(c.Column), humanize.Comma(c.Updates)))
	}
	if len(columns) > 0 {
		lines = append(lines, "  updates by column: "+strings.Join(columns, ", "))
	}
	return append(lines, "")
}
