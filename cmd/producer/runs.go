package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/internal/console"
	"github.com/fulldelta/fulldelta/pipeline"
)

func (a *app) runs() *cobra.Command {
	var o pipeline.RunsOptions
	command := &cobra.Command{
		Use:   "runs [TABLE...]",
		Short: "List the stored runs, and what each sink has received",
		Example: `  producer runs
  producer runs orders --last 0
  producer runs orders --offsets      where each run starts, to reset a consumer group`,
		RunE: a.with(impatient, func(ctx context.Context, p *pipeline.Pipeline, args []string) error {
			o.Tables = args
			histories, err := p.Runs(ctx, o)
			return printAll(a, histories, err, func(histories []pipeline.History) (err error) {
				for i, h := range histories {
					if i > 0 {
						err = errors.Join(err, a.printf("\n"))
					}
					err = errors.Join(err, a.printHistory(h, o.Offsets))
				}
				return err
			})
		}),
	}
	command.Flags().IntVar(&o.Last, "last", 20, "list only the newest `n` runs; 0 lists all")
	command.Flags().BoolVar(&o.Offsets, "offsets", false, "show each run's first offset in each partition")
	return command
}

func (a *app) printHistory(h pipeline.History, offsets bool) error {
	header, rows := "RUN TIME ROWS INSERTS UPDATES DELETES BATCH NOTE", [][]string(nil)
	if offsets {
		header += " PARTITION:OFFSET"
	}
	for _, r := range h.Runs {
		note := ""
		if r.Base != "parent" {
			note = r.Base
		} else if !r.Retained {
			note = "pruned"
		}
		var starts []string
		for partition, offset := range r.Offsets {
			starts = append(starts, fmt.Sprintf("%d:%d", partition, offset))
		}
		rows = append(rows, slices.Concat([]string{fmt.Sprint(r.Run), r.Time.Format(time.RFC3339)}, countColumns(r.Rows, r.Counts),
			[]string{r.Batch, note, strings.Join(starts, " ")}))
	}
	err := a.printf("%s\n", h.Table)
	if len(rows) > 0 {
		err = errors.Join(err, a.printTable(header, rows))
	} else if h.Status == pipeline.OK {
		err = errors.Join(err, a.printf("no runs yet\n"))
	}
	for _, s := range h.Sinks {
		err = errors.Join(err, a.printf("%s: %s\n", console.OneLine(s.Sink), sinkText(s)))
	}
	return err
}

func sinkText(s pipeline.SinkStatus) string {
	text := fmt.Sprintf("at run %d, %d pending", s.Run, s.Pending)
	switch {
	case s.Error != "":
		return "see the error below"
	case s.Open:
		return text + ", a delivery is open"
	case s.Pending == 0:
		return fmt.Sprintf("at run %d, up to date", s.Run)
	}
	return text
}
