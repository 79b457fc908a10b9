package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"producer": main})
}

// TestScripts runs the transcripts in testdata. Each has a topic name of its own in $NAME.
func TestScripts(t *testing.T) {
	brokers := strings.Join(testenv.Kafka(t), ",")
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("BROKERS", brokers)
			env.Setenv("NAME", testenv.Name(t))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "rows": rows},
	})
}

// exits runs a program and expects an exit code: exits CODE PROGRAM ARGS...
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if failure, ok := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...)); ok {
		code = failure.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// rows writes a CSV file with the keys from 0, of which the first few have a new value: rows FILE COUNT CHANGED
func rows(ts *testscript.TestScript, _ bool, args []string) {
	var count, changed int
	_, err := fmt.Sscan(args[1]+" "+args[2], &count, &changed)
	ts.Check(err)
	text := []byte("id,v\n")
	for id := range count {
		value := "old"
		if id < changed {
			value = "new"
		}
		text = fmt.Appendf(text, "%d,%s\n", id, value)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), text, 0o600))
}
