package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/pipeline"
)

func replayCommand(a *app) *cobra.Command {
	var o pipeline.ReplayOptions
	command := &cobra.Command{
		Use:   "replay TABLE",
		Short: "Send stored runs, or a whole snapshot, to Kafka again",
		Long: `Sends the same events again, with their ids and the header fulldelta.replay. It needs
no source. A replay that stops short of the newest run needs a topic of its own.`,
		Example: `  producer replay orders --from 17
  producer replay orders --since 2026-03-01
  producer replay orders --from 2 --to 3 --topic orders.again
  producer replay orders --snapshot --as-of 2 --topic orders.march`,
		Args: cobra.MatchAll(oneTable, func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("as-of") && !o.Snapshot {
				return errors.New("--as-of goes with --snapshot")
			}
			return nil
		}),
		RunE: a.with(patient, func(ctx context.Context, p *pipeline.Pipeline, args []string) error {
			o.Table = args[0]
			r, err := p.Replay(ctx, o)
			switch {
			case err != nil:
				return err
			case o.Snapshot:
				return printOne(a, r, fmt.Sprintf("%s: sent the %d rows of run %d to %s\n", r.Table, r.Reads, r.To, r.Topic))
			}
			return printOne(a, r, fmt.Sprintf("%s: sent runs %d to %d to %s: %d inserts, %d updates, %d deletes\n", r.Table, r.From, r.To, r.Topic, r.Inserts, r.Updates, r.Deletes))
		}),
	}
	runFlag(command, &o.From, "from", "the first `run` to send")
	timeFlag(command, &o.Since, "since", "send the runs from this change `time` on, in UTC unless it has an offset")
	runFlag(command, &o.To, "to", "the last `run` to send (default the newest)")
	command.Flags().BoolVar(&o.Snapshot, "snapshot", false, "send every row, with op r")
	runFlag(command, &o.To, "as-of", "the `run` whose snapshot to send (default the newest)")
	command.Flags().StringVar(&o.Topic, "topic", "", "send to this topic, which is created if need be")
	command.MarkFlagsMutuallyExclusive("from", "since", "snapshot")
	command.MarkFlagsMutuallyExclusive("to", "snapshot")
	return command
}
