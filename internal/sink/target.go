package sink

import (
	"log/slog"
	"time"

	"github.com/fulldelta/fulldelta/internal/retry"
)

// Target is a table and the way in which it is kept. It has no defaults: a
// column whose name is "" is not written.
type Target struct {
	Schema, Table string
	Mode          string            // "changelog", "mirror" or "history"
	Map           map[string]string // from the run's column to the target's; if set, only these and the key are written

	ChangeType, ChangeTime string
	Keep                   string // of a changelog: "all" or "last_run"
	GeneratedKey, Sequence string

	OnDelete   string         // of a mirror: "delete", "mark" or "keep"; of a history: "close", "mark" or "purge"
	Status     string         // goes with "mark"
	PurgeAfter *time.Duration // how long a mirror keeps a marked row, going by ChangeTime

	ValidFrom, ValidTo string
	OpenEnd            *time.Time // the current version's ValidTo; nil for NULL
	EndOffset          time.Duration
	CurrentFlag        string
}

// TargetOptions is what a sink needs beside its target.
type TargetOptions struct {
	Feed     string        // NAME/TABLE; each feed of a target has its own position
	Shared   []string      // the columns that other feeds fill
	Start    string        // the "start" of a target that no state keeps a record of, for Position.Started
	LockWait time.Duration // how long to wait for a lock; 0 for ever
	Retry    retry.Policy
	Log      *slog.Logger // may be nil
}
