// Package pipeline is Fulldelta for Go programs: Open a configuration, and Run it.
// It holds the order of steps in each use case. It prints nothing and reads no flags.
//
// A run belongs to one table. Capture reads the source, compares it with the
// last snapshot and stores the changes; delivery sends stored runs to the sinks.
package pipeline

import (
	"log/slog"
	"time"

	"github.com/fulldelta/fulldelta/internal/retry"
	"github.com/fulldelta/fulldelta/internal/shell"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
	"github.com/fulldelta/fulldelta/pipeline/internal/connect"
)

// Options are what a program decides, beside the configuration file.
type Options struct {
	Log *slog.Logger // for warnings and retries; nil discards them

	// Sources are what tables name in "source: {program: NAME}".
	Sources map[string]Source

	// Impatient cuts retries short, for commands that someone is waiting for.
	Impatient bool

	// Progress is called as work on a table starts, and the done that it returns as that
	// ends. In between, any goroutine may call now. Tables call it at the same time.
	Progress func(now func() Progress) (done func())
}

const impatientRetry = 2 * time.Second

// Pipeline is a loaded configuration with its connections, which are opened
// as they are needed.
type Pipeline struct {
	config *config.Config
	log    *slog.Logger
	pool   *connect.Pool

	configFlag string // for the commands in advice
	sources    map[string]Source
	progress   func(func() Progress) func()
}

// Open reads a configuration file.
func Open(path string, o Options) (*Pipeline, error) {
	c, err := config.Read(path)
	if err != nil {
		return nil, err
	}
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	policy := retry.Policy{For: c.RetryFor, Log: o.Log}
	if o.Impatient {
		policy.For = min(policy.For, impatientRetry)
	}
	return &Pipeline{config: c, log: o.Log, pool: connect.New(c, policy), configFlag: configFlag(path), sources: o.Sources, progress: o.Progress}, nil
}

// configFlag names a configuration on a command line, quoted for a POSIX shell.
func configFlag(path string) string {
	if path == "producer.yaml" {
		return ""
	}
	return " -c " + shell.Word(path)
}

// Close closes the connections.
func (p *Pipeline) Close() { p.pool.Close() }

// Memory returns the bytes that the configuration allows for buffers.
func (p *Pipeline) Memory() int64 { return p.config.Memory }
