package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/pipeline"
)

func recoverCommand(a *app) *cobra.Command {
	var o pipeline.RecoverOptions
	command := &cobra.Command{
		Use:   "recover TABLE",
		Short: "Rebuild lost state from the topic",
		Long: `Reads the whole topic and stores what it adds up to, so that the next run sends only
true changes. Damaged state is moved aside, not deleted. Stop all runs of the table first.`,
		Example: "  producer recover orders",
		Args:    oneTable,
		RunE: a.with(patient, func(ctx context.Context, p *pipeline.Pipeline, args []string) error {
			o.Table = args[0]
			r, err := p.Recover(ctx, o)
			if r.SetAside != "" {
				a.log.Info("the old state has been moved", "to", r.SetAside)
			}
			switch {
			case err != nil:
				return err
			case r.Intact:
				return printOne(a, r, r.Table+": the state is sound and agrees with the topic; nothing was changed\n")
			}
			return printOne(a, r, fmt.Sprintf("%s: recovered run %d, with %d rows\n", r.Table, r.Run, r.Rows))
		}),
	}
	skipForeignFlag(command, &o.SkipForeign)
	return command
}
