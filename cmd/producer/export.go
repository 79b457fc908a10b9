package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/pipeline"
)

func exportCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "export DIR [TABLE...]",
		Short: "Write the schemas, topic settings and ACLs that Kafka must have",
		Long: `For sites that create these by ticket. It asks the sources for their columns, contacts
neither Kafka nor the registry, and writes only into DIR:

  schemas/SUBJECT.avsc     the exact schemas of the next run
  topics.json, topics.sh   the topics, and the kafka-topics commands for them
  acls.json                the ACLs, and the kafka-acls commands for them:
  acls-producer.sh           for every command
  acls-reader.sh             for a host that runs only load or tail`,
		Example: "  producer export ticket",
		Args:    cobra.MinimumNArgs(1),
		RunE: a.with(impatient, func(ctx context.Context, p *pipeline.Pipeline, args []string) error {
			results, err := p.Export(ctx, pipeline.ExportOptions{Dir: args[0], Tables: args[1:]})
			return printAll(a, results, err, func(results []pipeline.Exported) string {
				return exportedText(results) + "\nThe schemas, topic settings and ACLs are in " + args[0] + ".\n"
			})
		}),
	}
}

var exportedText = tableOf("TABLE TOPIC SCHEMAS STATUS", func(r pipeline.Exported) []string {
	return []string{r.Table, r.Topic, strconv.Itoa(len(r.Schemas)), string(r.Status)}
})
