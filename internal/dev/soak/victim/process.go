//go:build unix

package victim

import (
	"bytes"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// Process is a started command. Its methods are safe for concurrent use.
type Process struct {
	cmd    *exec.Cmd
	output bytes.Buffer
	ended  chan struct{}
}

// Start runs a program in dir. It is killed when the test ends, if not before.
func Start(t testing.TB, dir, program string, args ...string) *Process {
	t.Helper()
	p := &Process{cmd: exec.Command(program, args...), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = dir, &p.output, &p.output
	if err := p.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // ProcessState tells how it ended
		close(p.ended)
	}()
	t.Cleanup(func() { p.Kill() })
	return p
}

// Args returns the arguments that the program was given.
func (p *Process) Args() []string { return p.cmd.Args[1:] }

// Alive reports whether the process has yet to end. A paused one is alive.
func (p *Process) Alive() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// Kill is kill -9. It waits for the end, and reports whether the signal caused it.
func (p *Process) Kill() bool {
	sent := p.cmd.Process.Kill() == nil
	<-p.ended
	return sent && p.cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
}

// Pause freezes the process for as long as meanwhile takes, and reports whether it was alive throughout.
func (p *Process) Pause(meanwhile func()) bool {
	if p.cmd.Process.Signal(syscall.SIGSTOP) != nil {
		return false
	}
	meanwhile()
	return p.Alive() && p.cmd.Process.Signal(syscall.SIGCONT) == nil
}

// Wait reports whether the process ends within the limit.
func (p *Process) Wait(limit time.Duration) bool {
	select {
	case <-p.ended:
		return true
	case <-time.After(limit):
		return false
	}
}

// Result waits for the end. It returns the exit code, which is -1 after a signal, and all that was printed.
func (p *Process) Result() (code int, output string) {
	<-p.ended
	return p.cmd.ProcessState.ExitCode(), p.output.String()
}
