//go:build unix

package operators

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// A command is a line for the shell.
type command struct {
	line       string
	back       *run                     // the run that a revert goes to
	mayDecline bool                     // exit 4 is an answer: what it asks for may be pruned
	kill       func(time.Duration) bool // says when to kill it, given the time since its start
}

func (c command) verb() string {
	for word := range strings.FieldsSeq(c.line) {
		if strings.Contains(" run load repair verify recover revert replay prune ", " "+word+" ") {
			return word
		}
	}
	return ""
}

func (c command) has(flag string) bool { return strings.Contains(c.line+" ", " "+flag+" ") }

// An outcome is how a command ended.
type outcome struct {
	command
	code     int    // -1 after a kill
	errors   string // what it printed to stderr, without the log
	warnings string
	output   string
	stored   []*run

	Remedy []string
	Would  *struct{ Updates, Deletes int }
}

// shell runs commands in the feed's folder, and keeps a diary for a failure's report.
type shell struct {
	bin, dir string
	counts   *tally
	diary    []string
	took     map[string]time.Duration // by verb, the last time
}

func (s *shell) say(format string, args ...any) {
	s.diary = append(s.diary, fmt.Sprintf(format, args...))
}

func (s *shell) execute(c command) outcome {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	process := exec.CommandContext(ctx, "sh", "-c", "exec "+c.line)
	process.Dir, process.Stdout, process.Stderr = s.dir, &stdout, &stderr
	// With so few rows, idle threads and the collector would be much of a command's time.
	process.Env = append(os.Environ(), "PATH="+s.bin+":"+os.Getenv("PATH"), "GOMAXPROCS=1", "GOGC=800")
	began := time.Now()
	check(process.Start())
	if c.kill != nil {
		go func() {
			for ctx.Err() == nil && !c.kill(time.Since(began)) {
				time.Sleep(500 * time.Microsecond)
			}
			cancel()
		}()
	}
	_ = process.Wait() // ProcessState tells how it ended
	o := outcome{command: c, code: process.ProcessState.ExitCode(), output: stdout.String()}
	if o.code == 0 {
		s.took[c.verb()] = time.Since(began)
	}
	s.report(&o, stderr.String())
	if o.code < 0 && c.kill == nil {
		fail(stuck, "%s did not end within a minute", c.line)
	}
	return o
}

func (s *shell) report(o *outcome, stderr string) {
	ending := fmt.Sprint("exit ", o.code)
	if o.code < 0 {
		ending = "killed"
	}
	s.counts.add("commands", o.verb()+": "+ending)
	s.say("  $ %s  # %s", o.line, ending)
	for line := range strings.Lines(stderr) {
		switch {
		case !strings.Contains(line, " WARN ") && !strings.Contains(line, " INFO "):
			o.errors += line
		case strings.Contains(line, " WARN ") && !strings.Contains(line, "trying again") && !strings.Contains(line, "waiting for"):
			o.warnings += line
		}
		s.say("      %s", strings.TrimSpace(line))
	}
	if o.verb() == "repair" && o.output != "" {
		s.say("      %s", strings.ReplaceAll(strings.TrimSpace(o.output), "\n", "\n      "))
	}
	if o.has("--json") && o.code > 0 && o.output != "" {
		check(json.NewDecoder(strings.NewReader(o.output)).Decode(o))
	}
}
