package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/pipeline"
)

func (a *app) verify() *cobra.Command {
	var o pipeline.VerifyOptions
	command := &cobra.Command{
		Use:   "verify [TABLE...]",
		Short: "Check the stored state, and that the topic agrees with it",
		Example: `  producer verify
  producer verify orders --topic`,
		RunE: a.with(patient, func(ctx context.Context, p *pipeline.Pipeline, args []string) error {
			o.Tables = args
			results, err := p.Verify(ctx, o)
			return printAll(a, results, err, a.printVerified)
		}),
	}
	command.Flags().BoolVar(&o.Topic, "topic", false, "also read the whole topic, and compare what it adds up to with the snapshot")
	skipForeignFlag(command, &o.SkipForeign)
	return command
}

func (a *app) printVerified(results []pipeline.Verified) error {
	var rows [][]string
	for _, r := range results {
		topic := r.Note
		if r.TopicRun > 0 {
			topic = fmt.Sprint("equals run ", r.TopicRun)
		}
		rows = append(rows, []string{r.Table, fmt.Sprint(r.Runs), fmt.Sprint(r.Logs), fmt.Sprint(r.Snapshots), string(r.Status), topic})
	}
	return a.printTable("TABLE RUNS LOGS SNAPSHOTS STATUS TOPIC", rows)
}
