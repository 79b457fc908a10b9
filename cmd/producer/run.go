package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/pipeline"
)

func runCommand(a *app) *cobra.Command {
	var o pipeline.RunOptions
	command := &cobra.Command{
		Use:   "run [TABLE...]",
		Short: "Publish what has changed since the last run",
		Long: `Reads each table, stores what differs from its last checkpoint as a new run,
and delivers that to every sink. Whatever an earlier run left undelivered goes first.
Naming a group, or one of its tables, runs all of them.`,
		Example: `  producer run
  producer run orders prices --json
  producer run orders --max-deletes 400      after a refusal, if the deletes are right
  producer run --batch 2026-03-01            safe for a scheduler to repeat
  producer run postings --only company=1000  reads and compares only that slice
  producer run --worker 0/4                  the first of four even shares of the tables`,
		RunE: a.with(patient, func(ctx context.Context, p *pipeline.Pipeline, args []string) error {
			o.Tables = args
			results, err := p.Run(ctx, o)
			return printAll(a, results, err, resultsText)
		}),
	}
	allowFlags(command, &o.Allow)
	flags := command.Flags()
	flags.StringVar(&o.Batch, "batch", "", "name the run; a table that already has this `id` only finishes its delivery, unless it has a new dated file")
	flags.BoolVar(&o.Baseline, "baseline", false, "store each table as it is now, and send no events")
	flags.BoolVar(&o.Compact, "compact", false, "rewrite the stored snapshot, so that its files hold no deleted or replaced row")
	rereadFlag(command, &o.Reread)
	sliceFlags(command, &o.Full, &o.Only)
	workerFlag(command, &o.Worker)
	timeFlag(command, &o.ChangeTime, "change-time", "the run's change `time`, in UTC unless it has an offset (default now)")
	return command
}

var resultsText = tableOf("TABLE RUN ROWS INSERTS UPDATES DELETES TIME STATUS", func(r pipeline.Result) []string {
	counts := slices.Concat([]string{fmt.Sprint(r.Run)}, countColumns(r.Rows, r.Counts))
	if r.Run == 0 {
		counts = slices.Repeat([]string{"-"}, len(counts))
	}
	status := string(r.Status)
	if r.Covered != nil {
		status += " (" + coverageText(r.Covered) + ")"
	}
	if r.Repeated {
		status += " (batch already stored)"
	}
	return slices.Concat([]string{r.Table}, counts, []string{fmt.Sprintf("%.1fs", r.Seconds), status})
})
