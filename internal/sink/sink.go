// Package sink says what a sink is: a place that takes stored runs exactly
// once and remembers, by itself, how far it has got. It also has the settings of
// the sinks, which package publish opens. It knows no manifest and no source.
package sink

import (
	"context"
	"errors"

	"github.com/fulldelta/fulldelta/schemas"
)

// ErrMoved says that a sink is no longer where a Delivery expected it, because
// another process wrote to it. Ask for its position again.
var ErrMoved = errors.New("another process has written to the sink")

// ErrTopic marks an error of a topic's Position that will last and concerns that topic
// alone, such as a missing ACL or damaged markers. Other topics of the cluster may be well.
var ErrTopic = errors.New("a lasting fault of one topic")

// Sink is a destination for one table's runs.
type Sink interface {
	// Position says how far the sink has got. It changes nothing.
	Position(ctx context.Context) (Position, error)

	// Prepare checks that the sink can take rows of this table. Unless dry, it
	// also creates what is missing; a dry call may then know fewer limits.
	Prepare(ctx context.Context, table *schemas.Table, dry bool) (Limits, error)

	// Deliver writes what the sink does not yet have of d. After a failure, or
	// a crash at any point, the sink's Position says what is left to do.
	Deliver(ctx context.Context, d *Delivery) error
}

// Mark names a run. The zero Mark stands before the first.
type Mark struct {
	Run int64  `json:"run"`
	ID  string `json:"run_id"`
}

// Position is what a sink holds.
type Position struct {
	Mark                // the last run that it has in full
	HasData bool        // it holds data, though it has no Mark
	Open    *Unfinished // must be finished before any other delivery

	// Started is the "start" that a target without a Mark has obeyed before, as
	// TargetOptions.Start gave it, or "" if it has not, or does not know. One whose
	// position is an old copy gives its present "start" or "none", as it has been served.
	Started string
}

// Mode is the way in which runs are sent. The zero Mode sends their changes
// and moves the position.
type Mode struct {
	Snapshot bool // every row of one run's snapshot, as reads
	Replay   bool // the position stays where it is
	Silent   bool // the position moves, and nothing is sent
	Repair   bool // the changes are a repair's, and for this sink alone
}

// Unfinished is a delivery that was begun, of the runs From to To.
type Unfinished struct {
	Mode
	From int64
	To   Mark
}

// Delivery is one or more consecutive runs on their way to a sink.
type Delivery struct {
	Mode
	After Position // where the sink is expected to be
	Runs  []Run
}

// Source is what a run's manifest says of its read. A topic keeps it, for "load" and in case the state is lost.
type Source struct {
	Definition string `json:"source,omitempty"`
	Witness    string `json:"witness,omitempty"`
	Baseline   bool   `json:"baseline,omitempty"` // rows may have changed, though the run has no changes
}

// Run is a stored run.
type Run struct {
	schemas.Run
	Source Source

	// NoBefore says that an update's old row is not known; its Before is a copy of After.
	NoBefore bool

	// Changes opens the same changes, in the same order, each time. In a
	// snapshot they are inserts of all rows.
	Changes func(ctx context.Context) (schemas.Stream[schemas.Change], error)
}

// Mark returns the position of a sink that has just taken r.
func (r *Run) Mark() Mark { return MarkOf(r.Run) }

// MarkOf is Mark for a run without its changes.
func MarkOf(run schemas.Run) Mark { return Mark{Run: run.Number, ID: run.ID} }

// Each calls do for every event that the mode sends of run; seq counts from 1.
func (m Mode) Each(ctx context.Context, run *Run, do func(seq int64, op schemas.Op, c schemas.Change) error) error {
	if m.Silent {
		return nil
	}
	changes, err := run.Changes(ctx)
	if err != nil {
		return err
	}
	var seq int64
	return schemas.Each(ctx, changes, func(c schemas.Change) error {
		seq++
		if m.Snapshot {
			return do(seq, schemas.Read, c)
		}
		return do(seq, c.Op(), c)
	})
}
