package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/pipeline"
)

func tailCommand(a *app) *cobra.Command {
	var o pipeline.TailOptions
	command := &cobra.Command{
		Use:   "tail TABLE",
		Short: "Print a table's events, decoded from its topic",
		Example: `  producer tail orders
  producer tail orders --from 17 --json
  producer tail orders --follow`,
		Args: oneTable,
		RunE: func(command *cobra.Command, args []string) error {
			return a.with(patience(o.Follow), func(ctx context.Context, p *pipeline.Pipeline, args []string) error {
				o.Table = args[0]
				return p.Tail(ctx, o, a.printEvent)
			})(command, args)
		},
	}
	runFlag(command, &o.From, "from", "start at this `run`")
	command.Flags().BoolVarP(&o.Follow, "follow", "f", false, "wait for more events")
	return command
}
