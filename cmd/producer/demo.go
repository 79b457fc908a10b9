package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/internal/demo"
	"github.com/fulldelta/fulldelta/pipeline"
)

func demoCommand(a *app) *cobra.Command {
	var keep bool
	command := &cobra.Command{
		Use:   "demo",
		Short: "Do the whole job on sample data, with no server",
		Long: `Runs the real pipeline three times on a table of sales orders, against a broker and a
schema registry inside this process, and prints the events as read back from the topic.`,
		Example: `  producer demo
  producer demo --keep      then try the other commands from a second terminal`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			site, err := demo.Start()
			if err != nil {
				return err
			}
			defer site.Stop(keep)
			story := a.out
			if a.json {
				story = a.errOut
			}
			err = site.Play(ctx, demo.Audience{
				Step:   func(text string) { fmt.Fprintf(story, "\n%s\n\n", text) },
				Result: func(r []pipeline.Result, err error) error { return printAll(a, r, err, resultsText) },
				Event:  a.printEvent,
			})
			if err != nil || !keep {
				return err
			}
			_, err = fmt.Fprintf(story, "\nThe broker runs until you press Ctrl-C, and the files stay. In a second terminal, edit %s, then:\n\n"+
				"  producer -c %[2]s run\n  producer -c %[2]s tail orders\n  producer -c %[2]s runs\n", site.Data, site.Config)
			<-ctx.Done()
			return cmp.Or(err, ctx.Err())
		},
	}
	command.Flags().BoolVar(&keep, "keep", false, "keep the broker running, and leave the configuration and files in place")
	return command
}
