package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/pipeline"
)

func versionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  producer version --json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			platform := runtime.GOOS + "/" + runtime.GOARCH
			return printOne(a, map[string]string{"version": pipeline.Version(), "go": runtime.Version(), "platform": platform},
				fmt.Sprintf("fulldelta %s (%s, %s)\n", pipeline.Version(), runtime.Version(), platform))
		},
	}
}
