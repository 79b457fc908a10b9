package hana

import (
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/schemas"
)

// share is what one view reads of all of a member's rows. It implements dbkit.Cursor, and is done with the view at their end.
type share struct {
	view    *view
	endTurn func(sound bool)
	where   condition
	rows    *cursor
	sure    bool // a count outside the view has agreed
}

// startWhole gives a scan all rows. Unless it fails, the scan ends the turn.
func (r reading) startWhole(scan *source.Scan, endTurn func(sound bool)) error {
	shares, err := r.split(&share{view: r.view, endTurn: endTurn})
	if err != nil {
		return err
	}
	var starting errgroup.Group
	for _, s := range shares {
		starting.Go(func() (err error) {
			s.rows, err = r.cursor(s.view, s.where, len(shares))
			return err
		})
	}
	if err := starting.Wait(); err != nil {
		giveUp(shares[1:])
		return err
	}
	var streams []schemas.Stream[schemas.Row]
	for _, s := range shares {
		streams = append(streams, dbkit.Stream(s))
		scan.Estimate += s.rows.counted
	}
	scan.Streams = slices.Clone(streams)
	scan.Doubtful = func() bool { return slices.ContainsFunc(shares, func(s *share) bool { return !s.sure }) }
	scan.Close = func() {
		for _, s := range streams {
			_ = s.Close()
		}
	}
	return nil
}

func (s *share) Next() (*schemas.Row, error) {
	row, err := s.rows.Next()
	if row == nil && err == nil && s.rows.counts {
		s.sure, err = s.countAgain()
	}
	return row, err
}

func (s *share) countAgain() (same bool, err error) {
	ctx := s.rows.ctx
	if !s.view.turns.Last() {
		return s.view.db.countBeside(ctx, s.rows.tally())
	}
	if err := s.view.conn.commit(); err != nil {
		return false, failure(ctx, err)
	}
	return countOn(ctx, s.view.conn, s.rows.tally())
}

func (s *share) Release() { s.leave(s.rows.close(!s.view.turns.Last())) }

func (s *share) leave(sound bool) {
	s.endTurn(sound)
	s.view.turns.Done()
}

// giveUp releases the views of shares that will not be read.
func giveUp(shares []*share) {
	for _, s := range shares {
		s.leave(false)
	}
}
