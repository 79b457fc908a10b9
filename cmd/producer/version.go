package main

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/pipeline"
)

func (a *app) version() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  producer version --json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			if a.json {
				return printJSON(a, map[string]string{"version": pipeline.Version(), "go": runtime.Version(), "platform": platform})
			}
			return a.printf("fulldelta %s (%s, %s)\n", pipeline.Version(), runtime.Version(), platform)
		},
	}
}
