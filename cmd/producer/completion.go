package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/pipeline"
)

// tableNames has the shell offer the configuration's tables.
func (a *app) tableNames(command *cobra.Command, args []string, start string) ([]string, cobra.ShellCompDirective) {
	if strings.Contains(command.Use, " DIR") && len(args) == 0 {
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	takesMore := strings.Contains(command.Use, "TABLE...") || len(args) == 0
	p, err := pipeline.Open(a.config, pipeline.Options{})
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer p.Close()
	return slices.DeleteFunc(p.Tables(), func(name string) bool {
		return !takesMore || !strings.HasPrefix(name, start) || slices.Contains(args, name)
	}), cobra.ShellCompDirectiveNoFileComp
}
