// Package warehouse is the sink that applies runs to a table in a database, as a
// changelog, a mirror or a history. It knows no dialect of SQL, which a Session
// brings, nor whether the runs come from the state or from a topic.
package warehouse

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/schemas"
)

const (
	changelog = "changelog"
	mirror    = "mirror"
	history   = "history"
)

type tableSink struct {
	sink.Target
	sink.TargetOptions
	connect func(context.Context) (Session, error)
}

// New returns the sink for a table. It calls connect whenever it needs a session.
func New(t sink.Target, o sink.TargetOptions, connect func(context.Context) (Session, error)) sink.Sink {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	return &tableSink{Target: t, TargetOptions: o, connect: connect}
}

// with gives do a session, and a new one after each failure that may pass.
func (s *tableSink) with(ctx context.Context, do func(Session) error) error {
	return s.Retry.Do(ctx, func() error {
		db, err := s.connect(ctx)
		if err != nil {
			return err
		}
		defer db.Release()
		return do(db)
	})
}

func (s *tableSink) Position(ctx context.Context) (at sink.Position, err error) {
	err = s.with(ctx, func(db Session) error {
		found, err := s.inspect(ctx, db)
		at = sink.Position{Mark: found.Mark}
		if err != nil || !found.table.Exists || at.Run > 0 {
			return err
		}
		at.HasData, err = hasRows(ctx, db, found.table)
		if err != nil || !at.HasData {
			return err
		}
		// The rows may be those of a first run that has been committed since.
		found, err = s.inspect(ctx, db)
		if found.Run > 0 {
			at = sink.Position{Mark: found.Mark}
		}
		return err
	})
	return at, err
}

func (s *tableSink) Prepare(ctx context.Context, source *schemas.Table, dry bool) (limits sink.Limits, err error) {
	err = s.with(ctx, func(db Session) error {
		p, err := s.prepare(ctx, db, source, nil, dry)
		if err == nil {
			limits = p.limits
		}
		return err
	})
	return limits, err
}

func (s *tableSink) Deliver(ctx context.Context, d *sink.Delivery) error {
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
		if err := s.with(ctx, func(db Session) error { return s.transact(ctx, db, d.Mode, after, runs) }); err != nil {
			return err
		}
		after = sink.Position{Mark: runs[together-1].Mark()}
	}
	return nil
}

func (s *tableSink) lastRunOnly() bool { return s.Mode == changelog && s.Keep == "last_run" }
