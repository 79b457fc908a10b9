package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/pipeline"
)

func verifyCommand(a *app) *cobra.Command {
	var o pipeline.VerifyOptions
	command := &cobra.Command{
		Use:   "verify [TABLE...]",
		Short: "Check the stored state, and that the topic agrees with it",
		Example: `  producer verify
  producer verify orders --topic`,
		RunE: a.with(patient, func(ctx context.Context, p *pipeline.Pipeline, args []string) error {
			o.Tables = args
			results, err := p.Verify(ctx, o)
			return printAll(a, results, err, verifiedText)
		}),
	}
	command.Flags().BoolVar(&o.Topic, "topic", false, "also read the whole topic, and compare what it adds up to with the snapshot")
	skipForeignFlag(command, &o.SkipForeign)
	return command
}

var verifiedText = tableOf("TABLE RUNS LOGS SNAPSHOTS STATUS TOPIC", func(r pipeline.Verified) []string {
	topic := r.Note
	if r.TopicRun > 0 {
		topic = fmt.Sprint("equals run ", r.TopicRun)
	}
	return []string{r.Table, fmt.Sprint(r.Runs), fmt.Sprint(r.Logs), fmt.Sprint(r.Snapshots), string(r.Status), topic}
})
