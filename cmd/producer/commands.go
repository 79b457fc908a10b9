package main

import "github.com/spf13/cobra"

// commands lists the commands in the order of the help.
func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{a.demo(), a.plan(), a.run(), a.runs(), a.show(), a.tail(), a.load(), a.replay(), a.revert(), a.verify(), a.recover(), a.prune(), a.version()}
}
