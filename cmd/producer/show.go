package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/pipeline"
)

func showCommand(a *app) *cobra.Command {
	var o pipeline.ShowOptions
	command := &cobra.Command{
		Use:   "show TABLE",
		Short: "Print a stored run's changes, or one row's through all runs",
		Example: `  producer show orders                  the newest run
  producer show orders --run 17
  producer show orders --key 100,A7     one row, by the values of its key`,
		Args: oneTable,
		RunE: a.with(impatient, func(ctx context.Context, p *pipeline.Pipeline, args []string) error {
			o.Table = args[0]
			shown := false
			err := p.Show(ctx, o, func(e pipeline.Event) error {
				shown = true
				return a.printEvent(e)
			})
			if err == nil && !shown {
				a.log.Info("no such change is stored", "table", o.Table)
			}
			return err
		}),
	}
	runFlag(command, &o.Run, "run", "the `run` to show (default the newest, or all with --key)")
	command.Flags().StringArrayVar(&o.Key, "key", nil, "the key's `value`; for several columns, repeat it or join them with commas")
	return command
}
