package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/internal/console"
	"github.com/fulldelta/fulldelta/pipeline"
)

func loadCommand(a *app) *cobra.Command {
	var o pipeline.LoadOptions
	command := &cobra.Command{
		Use:   "load [TABLE...]",
		Short: "Apply runs from Kafka to warehouse tables",
		Long: `Reads complete runs from each table's topic, and applies them to its targets with
"via: kafka", each in one transaction and exactly once. It needs no state and no source.`,
		Example: `  producer load
  producer load orders --follow`,
		RunE: a.with(patient, func(ctx context.Context, p *pipeline.Pipeline, args []string) error {
			o.Tables = args
			o.Each = func(r pipeline.Loaded) { _ = printAll(a, []pipeline.Loaded{r}, nil, appliedText) }
			results, err := p.Load(ctx, o)
			return printAll(a, results, err, loadedText)
		}),
	}
	command.Flags().BoolVarP(&o.Follow, "follow", "f", false, "keep going, also through restarts of brokers and databases")
	skipForeignFlag(command, &o.SkipForeign)
	return command
}

func loadedText(results []pipeline.Loaded) string {
	var rows [][]string
	for _, r := range results {
		if len(r.Targets) == 0 {
			rows = append(rows, []string{r.Table, "-", "-", "-", "-", string(r.Status)})
		}
		for _, t := range r.Targets {
			rows = append(rows, []string{r.Table, t.Target, fmt.Sprint(t.Run), fmt.Sprint(t.Applied), fmt.Sprint(t.Pending), string(r.Status)})
		}
	}
	return tableText("TABLE TARGET RUN APPLIED PENDING STATUS", rows)
}

func appliedText(results []pipeline.Loaded) (text string) {
	for _, r := range results {
		for _, t := range r.Targets {
			if t.Applied != 0 {
				text += fmt.Sprintf("%s: %s is at run %d\n", r.Table, console.OneLine(t.Target), t.Run)
			}
		}
	}
	return text
}
