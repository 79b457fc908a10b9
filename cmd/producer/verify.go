package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/pipeline"
)

func verifyCommand(a *app) *cobra.Command {
	var o pipeline.VerifyOptions
	command := &cobra.Command{
		Use:   "verify [TABLE...]",
		Short: "Check the stored state, and that the topic and the targets agree with it",
		Example: `  producer verify
  producer verify orders --topic --targets`,
		RunE: a.with(patient, func(ctx context.Context, p *pipeline.Pipeline, args []string) error {
			o.Tables = args
			results, err := p.Verify(ctx, o)
			return printAll(a, results, err, func(results []pipeline.Verified) string { return verifiedText(results) + targetsText(results) })
		}),
	}
	command.Flags().BoolVar(&o.Topic, "topic", false, "also read the whole topic, and compare what it adds up to with the snapshot")
	command.Flags().BoolVar(&o.Targets, "targets", false, "also compare each mirror, and each history's current versions, with the snapshot")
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

func targetsText(results []pipeline.Verified) string {
	var rows [][]string
	for _, r := range results {
		if r.Targets == nil {
			continue
		}
		for _, t := range *r.Targets {
			rows = append(rows, slices.Concat([]string{r.Table, t.Target, fmt.Sprint(t.Run)}, countColumns(0, t.Counts)[1:], []string{t.Note}))
		}
	}
	if len(rows) == 0 {
		return ""
	}
	return "\n" + tableText("TABLE TARGET RUN MISSING DIFFERENT SURPLUS NOTE", rows)
}
