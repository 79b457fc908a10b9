// Package warehouse is the sink that applies runs to a table in PostgreSQL or
// HANA, as a changelog, a mirror or a history. It does not know whether the runs
// come from the state or from a topic.
package warehouse

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/retry"
	"github.com/fulldelta/fulldelta/publish"
	"github.com/fulldelta/fulldelta/schemas"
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

const (
	changelog = "changelog"
	mirror    = "mirror"
	history   = "history"
)

// Options is what a sink needs beside its target.
type Options struct {
	Feed  string // NAME/TABLE; each feed of a target has its own position
	Retry retry.Policy
	Log   *slog.Logger // may be nil
}

type sink struct {
	Target
	Options
	connect func(context.Context) (session, error)
}

func newSink(t Target, o Options, connect func(context.Context) (session, error)) *sink {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	return &sink{Target: t, Options: o, connect: connect}
}

// with gives do a session, and a new one after each failure that may pass.
func (s *sink) with(ctx context.Context, do func(session) error) error {
	return s.Retry.Do(ctx, func() error {
		db, err := s.connect(ctx)
		if err != nil {
			return err
		}
		defer db.release()
		return do(db)
	})
}

func (s *sink) Position(ctx context.Context) (at publish.Position, err error) {
	err = s.with(ctx, func(db session) error {
		found, err := s.inspect(ctx, db)
		if at = (publish.Position{Mark: found.Mark}); err != nil || !found.table.exists || at.Run > 0 {
			return err
		}
		if at.HasData, err = hasRows(ctx, db, found.table); err != nil || !at.HasData {
			return err
		}
		// The rows may be those of a first run that has been committed since.
		if found, err = s.inspect(ctx, db); found.Run > 0 {
			at = publish.Position{Mark: found.Mark}
		}
		return err
	})
	return at, err
}

func (s *sink) Prepare(ctx context.Context, source *schemas.Table, dry bool) (limits publish.Limits, err error) {
	err = s.with(ctx, func(db session) error {
		l, err := s.prepare(ctx, db, source, dry)
		if err == nil {
			limits = l.limits
		}
		return err
	})
	return limits, err
}

func (s *sink) Deliver(ctx context.Context, d *publish.Delivery) error {
	if d.Replay {
		return fault.Config("a target takes each run once, so nothing can be replayed to it; drop its table to have it filled again")
	}
	together := 1
	if s.lastRunOnly() {
		together = len(d.Runs)
	}
	after := d.After
	for rest := d.Runs; len(rest) > 0; rest = rest[together:] {
		runs := rest[:together]
		if err := s.with(ctx, func(db session) error { return s.transact(ctx, db, d.Mode, after, runs) }); err != nil {
			return err
		}
		after = publish.Position{Mark: runs[together-1].Mark()}
	}
	return nil
}

func (t *Target) lastRunOnly() bool { return t.Mode == changelog && t.Keep == "last_run" }
