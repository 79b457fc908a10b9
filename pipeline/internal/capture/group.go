package capture

import (
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/fulldelta/fulldelta/internal/retry"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/pipeline/internal/together"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// Group captures its tables at one moment, and stores all of them or none. A table
// that is in no group is captured as a group of one, without a Name.
type Group struct {
	together.Tables
	Name    string
	Readers []*Reader
	Sinks   []Sinks
}

// Round is a job for each of a group's tables.
type Round []Job

// Captures is a capture of each of a group's tables. It must be closed.
type Captures []*Capture

// Close releases the rows, and deletes what was written unless it is committed.
func (all Captures) Close(ctx context.Context) {
	for _, c := range all {
		if c != nil {
			c.close(ctx)
		}
	}
}

// Prepare reads and compares each table, applies the guards, and then readies the sinks. Once it
// has passed, every sink can take its run, and only Commit is left.
func (g Group) Prepare(ctx context.Context, round Round) (Captures, error) {
	draw := func(ctx context.Context, _ int, c *Capture) error { return c.draw(ctx) }
	return g.read(ctx, round, draw, func(all Captures) error {
		return g.Each(ctx, func(ctx context.Context, i int) error { return all[i].ready(ctx) })
	})
}

// Commit stores prepared runs: all of them, or nothing.
func (g Group) Commit(ctx context.Context, all Captures) ([]*state.Manifest, error) {
	for _, c := range all {
		c.tally.largest = sink.Largest{} // its rows may be megabytes, and a rewrite needs the room
	}
	if g.Name == "" {
		stored, err := all[0].draft.Commit(ctx, all[0].Manifest)
		return []*state.Manifest{stored}, err
	}
	var members []state.Member
	for _, c := range all {
		members = append(members, state.Member{Draft: c.draft, Manifest: c.Manifest})
	}
	return state.CommitGroup(ctx, members, g.AtOnce)
}

// Read reads each table's rows, and has compare use them up, so that only some tables hold rows
// at a time. If a database's view is lost, all of them are read and compared again.
func (g Group) Read(ctx context.Context, round Round, compare func(ctx context.Context, i int, c *Capture) error) (Captures, error) {
	return g.read(ctx, round, compare, func(Captures) error { return nil })
}

// read is Read with a last step. If any step finds that a partial read will not do, all tables are read in full.
func (g Group) read(ctx context.Context, round Round, compare func(context.Context, int, *Capture) error, last func(Captures) error) (Captures, error) {
	manifests, err := g.manifests(ctx, round)
	if err != nil {
		return nil, err
	}
	round, err = g.scoped(round, manifests)
	if err != nil {
		return nil, err
	}
	a := attempt{Group: g, round: round, manifests: manifests, compare: compare}
	for {
		all, err := a.read(ctx)
		if err == nil {
			err = g.checkReferences(ctx, all)
		}
		if err == nil {
			err = last(all)
		}
		if err == nil {
			return all, nil
		}
		all.Close(ctx)
		whole, widens := errors.AsType[*source.NeedsWhole](err)
		again := widens && g.widen(round, whole.Cause) || errors.Is(err, source.ErrStartOver) // neither needs time for retries
		if !again || ctx.Err() != nil {
			return nil, err
		}
	}
}

func (a attempt) read(ctx context.Context) (Captures, error) {
	connection := a.Readers[0].Table.Source.Connection
	if a.Name == "" || connection == "" || a.round[0].Reverts > 0 {
		return a.readAll(ctx, nil)
	}
	database, policy, err := a.Readers[0].Database(connection)
	if err != nil {
		return nil, err
	}
	return outwaitLag(ctx, policy, func(policy retry.Policy, strict bool) (Captures, error) {
		return retry.Get(ctx, policy, func() (Captures, error) { return a.readInView(ctx, database, strict) })
	})
}

// manifests settles what is known of the runs before their rows are read.
func (g Group) manifests(ctx context.Context, round Round) ([]state.Manifest, error) {
	all := make([]state.Manifest, len(round))
	err := g.Each(ctx, func(_ context.Context, i int) (err error) {
		all[i], err = newManifest(round[i], g.Readers[i].Archive.Latest(), g.Sinks[i].Reached(), g.Readers[i].Log)
		return err
	})
	if err != nil || g.Name == "" {
		return all, err
	}
	moment := &schemas.Group{Name: g.Name, ID: uuid.NewString(), Members: slices.Sorted(slices.Values(g.Names))}
	for _, name := range moment.Members {
		moment.Topics = append(moment.Topics, g.Readers[slices.Index(g.Names, name)].Table.Topic)
	}
	latest := slices.MaxFunc(all, func(a, b state.Manifest) int { return a.Time.Compare(b.Time) }).Time
	for i, r := range g.Readers {
		moment.Run = max(moment.Run, all[i].Number)
		if last := r.Archive.Latest(); last != nil && last.Group != nil {
			moment.Run = max(moment.Run, last.Group.Run+1)
		}
		all[i].Time, all[i].Group = latest, moment
	}
	return all, nil
}

// IsNew reports whether the group has had no run with these tables.
func (g Group) IsNew() bool {
	return g.Name != "" && slices.ContainsFunc(g.Readers, func(r *Reader) bool {
		last := r.Archive.Latest()
		return last == nil || last.Group == nil || last.Group.Name != g.Name
	})
}
