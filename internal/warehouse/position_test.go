package warehouse_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/retry"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/schemas"
)

func (f *feed) wantAt(want sink.Position) {
	f.t.Helper()
	if at := f.position(); at != want {
		f.t.Fatalf("position %+v, want %+v", at, want)
	}
}

func afterRun(n int64) sink.Position {
	return sink.Position{Mark: sink.Mark{Run: n, ID: fmt.Sprint("id", n)}}
}

func TestPosition(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		f := db.feed(t, changelog("c"), pair...)
		f.wantAt(sink.Position{})
		_, err := f.Prepare(t.Context(), f.table, true)
		must(t, err)
		db.want(t, db.pick("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", "SELECT TABLE_NAME FROM SYS.TABLES WHERE SCHEMA_NAME = CURRENT_SCHEMA"))

		f.send(">1|a")
		f.wantAt(afterRun(1))
		wantError(t, f.Deliver(t.Context(), &sink.Delivery{Runs: []sink.Run{f.run(">1|a")}}), sink.ErrMoved)
		db.feed(t, mirror("c"), pair...).wantAt(sink.Position{HasData: true})

		db.exec(t, `DROP TABLE "c"`)
		f.wantAt(sink.Position{})
		_, err = f.Prepare(t.Context(), f.table, false)
		must(t, err)
		f.wantAt(sink.Position{})
		f.send(">2|b")
		db.want(t, `SELECT "target", "feed", "format", "run", "run_id" FROM "fulldelta_position"`, "c|test/changelog|1|3|id3")

		db.exec(t, `UPDATE "fulldelta_position" SET "format" = 2`)
		_, err = f.Position(t.Context())
		wantError(t, err, fault.ErrDamaged, "newer version")
	})
}

func TestRacingDeliveries(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		f := db.feed(t, history("h"), pair...)
		runs := []sink.Run{f.run(">1|a"), f.run("1|a>1|b"), f.run("1|b>")}
		target := changelog("c")
		for _, s := range []sink.Sink{f, db.open(target, sink.TargetOptions{Feed: "race"})} {
			var racers errgroup.Group
			for range 4 {
				racers.Go(func() error {
					for {
						at, err := s.Position(t.Context())
						if err == nil {
							err = s.Deliver(t.Context(), &sink.Delivery{After: at, Runs: runs[at.Run:]})
						}
						if !errors.Is(err, sink.ErrMoved) {
							return err
						}
					}
				})
			}
			must(t, racers.Wait())
		}
		db.want(t, `SELECT * FROM "h"`, "1|a|01:00:00|02:00:00", "1|b|02:00:00|03:00:00")
		db.want(t, `SELECT "op" FROM "c"`, "I", "U", "D")
	})
}

// failing makes the run's changes end with an error the first times that they are read.
func failing(run sink.Run, times int, end error) sink.Run {
	open := run.Changes
	run.Changes = func(ctx context.Context) (schemas.Stream[schemas.Change], error) {
		changes, err := open(ctx)
		if times--; times >= 0 {
			changes.(*changeStream).end = end
		}
		return changes, err
	}
	return run
}

func TestFailedRunLeavesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		last := changelog("c")
		last.Keep = "last_run"
		for _, target := range []sink.Target{last, mirror("m")} {
			f := db.feed(t, target, pair...)
			f.Sink = db.open(target, sink.TargetOptions{Feed: "f", Retry: retry.Policy{For: time.Minute}})
			f.send(">0|kept")
			many := []string{"0|kept>"}
			for i := range 20_000 { // more than is sent at once
				many = append(many, fmt.Sprintf(">%d|x", i+1))
			}
			err := f.deliver(sink.Mode{}, failing(f.run(many...), 1, fault.Damaged("log: %w", io.EOF)))
			if wantError(t, err, fault.ErrDamaged); errors.Is(err, fault.ErrTransient) {
				t.Errorf("%v was taken for a lost connection", err)
			}
			f.wantAt(afterRun(1))
			db.want(t, `SELECT "id", "v" FROM "`+target.Table+`"`, "0|kept")

			must(t, f.deliver(sink.Mode{}, failing(f.run(">0|new"), 1, fault.Transient("away"))))
			db.want(t, `SELECT "id", "v" FROM "`+target.Table+`"`, "0|new")
		}
	})
}

func TestAnEmptiedMirrorIsRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		f := db.feed(t, mirror("m"), "id:int", "v:string")
		f.send(">1|a")
		f.send("1|a>")
		f.send(">2|b") // a run may empty it
		db.exec(t, `DELETE FROM "m"`)
		wantError(t, f.deliver(sink.Mode{}, f.run(">3|c")), sink.ErrRepair, "has been emptied since run 3")
		db.exec(t, `DELETE FROM "fulldelta_position"`)
		f.send(">2|b", ">3|c")
		db.want(t, `SELECT * FROM "m"`, "2|b", "3|c")
	})
}
