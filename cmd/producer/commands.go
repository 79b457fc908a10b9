package main

import "github.com/spf13/cobra"

// commands lists the commands in the order of the help.
func (a *app) commands() []*cobra.Command {
	return a.completeTables([]*cobra.Command{a.demo(), a.init(), a.check(), a.plan(), a.run(), a.runs(), a.show(), a.tail(),
		a.load(), a.replay(), a.revert(), a.export(), a.verify(), a.recover(), a.prune(), a.version()})
}
