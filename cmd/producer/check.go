package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/pipeline"
)

func checkCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "check [TABLE...]",
		Short: "Try connections, tables, sinks and state, and change nothing",
		Long: `Takes the steps of a run that need no rows, and reports every problem with its remedy.
What only the rows can show, such as a key that appears twice, is for "producer plan".`,
		Example: `  producer check
  producer check orders --json`,
		RunE: a.with(impatient, func(ctx context.Context, p *pipeline.Pipeline, args []string) error {
			results, err := p.Check(ctx, args)
			return printAll(a, results, err, checkedText)
		}),
	}
}

var checkedText = tableOf("CHECK NAME STATUS NOTE", func(r pipeline.Checked) []string {
	return []string{r.Kind, r.Name, string(r.Status), r.Note}
})
