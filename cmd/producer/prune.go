package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/pipeline"
)

func pruneCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "prune [TABLE...]",
		Short: "Delete what keep_runs and keep_snapshots do not keep",
		Long: `Applies retention, as every run also does. Whatever a sink may still need is kept,
and so is the list of all runs.`,
		Example: "  producer prune",
		RunE: a.with(impatient, func(ctx context.Context, p *pipeline.Pipeline, args []string) error {
			results, err := p.Prune(ctx, args)
			return printAll(a, results, err, prunedText)
		}),
	}
}

var prunedText = tableOf("TABLE REMOVED STATUS", func(r pipeline.Pruned) []string {
	return []string{r.Table, fmt.Sprint(r.Removed), string(r.Status)}
})
