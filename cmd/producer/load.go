package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/internal/console"
	"github.com/fulldelta/fulldelta/pipeline"
)

func (a *app) load() *cobra.Command {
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
			o.Each = func(r pipeline.Loaded) { _ = printAll(a, []pipeline.Loaded{r}, nil, a.printApplied) }
			results, err := p.Load(ctx, o)
			return printAll(a, results, err, a.printLoaded)
		}),
	}
	command.Flags().BoolVarP(&o.Follow, "follow", "f", false, "keep going, also through restarts of brokers and databases")
	skipForeignFlag(command, &o.SkipForeign)
	return command
}

func (a *app) printLoaded(results []pipeline.Loaded) error {
	var rows [][]string
	for _, r := range results {
		if len(r.Targets) == 0 {
			rows = append(rows, []string{r.Table, "-", "-", "-", "-", string(r.Status)})
		}
		for _, t := range r.Targets {
			rows = append(rows, []string{r.Table, t.Target, fmt.Sprint(t.Run), fmt.Sprint(t.Applied), fmt.Sprint(t.Pending), string(r.Status)})
		}
	}
	return a.printTable("TABLE TARGET RUN APPLIED PENDING STATUS", rows)
}

func (a *app) printApplied(results []pipeline.Loaded) error {
	for _, r := range results {
		for _, t := range r.Targets {
			if t.Applied == 0 {
				continue
			}
			if err := a.printf("%s: %s is at run %d\n", r.Table, console.OneLine(t.Target), t.Run); err != nil {
				return err
			}
		}
	}
	return nil
}
