package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/pflag"

	"github.com/fulldelta/fulldelta/internal/console"
	"github.com/fulldelta/fulldelta/pipeline"
)

func (a *app) logFormatFlag(flags *pflag.FlagSet) {
	flags.Func("log-format", "the `format` of all that goes to stderr: text or json (default text)", func(format string) error {
		if format != "text" && format != "json" {
			return errors.New("write text or json")
		}
		a.jsonLog = format == "json"
		return nil
	})
}

// newApp reads --log-format ahead of the other arguments, so that it holds for a mistake in them too.
func newApp(args []string) *app {
	a := &app{screen: console.NewScreen(os.Stderr)}
	early := pflag.NewFlagSet("", pflag.ContinueOnError)
	early.SetOutput(io.Discard)
	early.ParseErrorsAllowlist.UnknownFlags = true
	a.logFormatFlag(early)
	_ = early.Parse(args) // the real parse reports it

	a.out, a.errOut = a.screen.Above(os.Stdout), a.screen.Above(os.Stderr)
	a.log = console.TextLog(a.errOut)
	if a.jsonLog {
		a.log = console.JSONLog(a.errOut)
		a.errOut = console.Logged{Log: a.log}
	}
	slog.SetDefault(a.log) // for what drivers log
	return a
}

// report prints the error that a command ended with, a message for each cause.
func (a *app) report(err error) {
	if err == nil {
		return
	}
	messages := console.Messages(err)
	if errors.Is(err, context.Canceled) {
		messages = []string{"interrupted"}
	}
	for _, message := range messages {
		if a.jsonLog {
			a.log.Error(message, "exit_code", pipeline.ExitCode(err))
		} else {
			fmt.Fprintln(a.errOut, console.Indented(message))
		}
	}
}
