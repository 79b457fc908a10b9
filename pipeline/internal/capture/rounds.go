package capture

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source/file"
	"github.com/fulldelta/fulldelta/state"
)

// Rounds returns the runs to do: one, or one for each new date of which all tables have a file that is ready.
func (g Group) Rounds(ctx context.Context, j Job) ([]Round, error) {
	wanted := slices.Repeat(Round{j}, len(g.Readers))
	if g.Name == "" || !file.IsSeries(g.Readers[0].Table.Source.File) {
		return g.rounds(ctx, wanted)
	}
	back, err := g.sharedLookback(ctx, j)
	if err != nil {
		return nil, err
	}
	series := make([][]file.Dated, len(g.Readers))
	err = g.Each(ctx, func(ctx context.Context, i int) (err error) {
		series[i], err = g.Readers[i].Schedule().series(ctx, back[i].since, g.Readers[i].Archive.Latest() == nil)
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, files := range series {
		last, message := g.Readers[i].Archive.Latest(), "leaving a file until its group has all of that date"
		shared := []file.Dated{}
		for _, f := range slices.Backward(files) {
			lacking := slices.IndexFunc(series, func(other []file.Dated) bool { return !hasDate(other, f.Date) })
			if lacking < 0 {
				shared = append(shared, f)
				message = "passing over a file whose date its group does not have in full, as it has a later one"
			} else if last == nil || f.Date.After(last.Time) {
				g.Readers[i].Log.Warn(message, "file", f.String(), "lacking", g.Names[lacking])
			}
		}
		slices.Reverse(shared)
		wanted[i].shared, wanted[i].lookback = shared, back[i]
	}
	return g.rounds(ctx, wanted)
}

func hasDate(files []file.Dated, date time.Time) bool {
	_, found := slices.BinarySearchFunc(files, date, func(f file.Dated, date time.Time) int { return f.Date.Compare(date) })
	return found
}

// rounds lines up the tables' own schedules. They end alike, and one that has just joined may start earlier.
func (g Group) rounds(ctx context.Context, wanted Round) ([]Round, error) {
	jobs := make([][]Job, len(wanted))
	err := g.Each(ctx, func(ctx context.Context, i int) (err error) {
		jobs[i], err = g.Readers[i].Schedule().Jobs(ctx, wanted[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	rounds := make([]Round, len(slices.MinFunc(jobs, func(a, b []Job) int { return cmp.Compare(len(a), len(b)) })))
	for _, own := range jobs {
		for n, j := range own[len(own)-len(rounds):] {
			rounds[n] = append(rounds[n], j)
		}
	}
	return rounds, nil
}

// Reversal returns the round that takes all tables back to the moment of j.Reverts, a run of the named one.
func (g Group) Reversal(ctx context.Context, j Job, named int) ([]Round, error) {
	wanted := slices.Repeat(Round{j}, len(g.Readers))
	if g.Name == "" {
		return g.rounds(ctx, wanted)
	}
	to, err := g.Readers[named].Archive.Find(ctx, j.Reverts)
	if err != nil {
		return nil, g.Blame(named, err)
	}
	for i, r := range g.Readers {
		if i == named {
			continue
		}
		runs, err := r.Archive.After(ctx, 0)
		if err != nil {
			return nil, g.Blame(i, err)
		}
		at := slices.IndexFunc(runs, func(m *state.Manifest) bool { return m.Group != nil && to.Group != nil && m.Group.ID == to.Group.ID })
		if at < 0 {
			return nil, g.Blame(named, fault.Config(`%s has no run of the same moment as run %d; choose one that all of group %s have had, which "producer runs" shows by the group's run`,
				g.Names[i], to.Number, g.Name))
		}
		wanted[i].Reverts = runs[at].Number
	}
	return g.rounds(ctx, wanted)
}

// Done returns the runs that have the round's batch, if every table has one among its last.
func (g Group) Done(ctx context.Context, round Round, among int) ([]*state.Manifest, error) {
	runs := make([]*state.Manifest, len(round))
	err := g.Each(ctx, func(ctx context.Context, i int) (err error) {
		runs[i], err = g.Readers[i].Schedule().Done(ctx, round[i], among)
		return err
	})
	if err != nil || slices.Contains(runs, nil) {
		return nil, err
	}
	return runs, nil
}
