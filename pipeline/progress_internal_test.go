package pipeline

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
	"github.com/fulldelta/fulldelta/schemas"
)

// peekingSink reads each delivery twice, as a retry does, and calls peek after each.
type peekingSink struct {
	sink.Sink
	peek func()
}

func (s peekingSink) Deliver(ctx context.Context, d *sink.Delivery) error {
	for range 2 {
		for i := range d.Runs {
			if err := d.Each(ctx, &d.Runs[i], func(int64, schemas.Op, schemas.Change) error { return nil }); err != nil {
				return err
			}
		}
		s.peek()
	}
	return nil
}

func TestProgressFollowsThePhases(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	put := func(name, text string) { must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	put("producer.yaml", "name: erp\nstate: state\nfiles: out\ntables:\n  t: {source: {file: t.csv}, key: id}\n")
	var now func() Progress
	p, err := Open(filepath.Join(dir, "producer.yaml"), Options{Progress: func(f func() Progress) func() {
		now = f
		return func() { now = nil }
	}})
	must(err)
	defer p.Close()
	for _, rows := range []int{600, 1000} {
		var text strings.Builder
		for i := range rows {
			fmt.Fprintln(&text, i)
		}
		put("t.csv", "id\n"+text.String())
		_, err = p.Run(t.Context(), RunOptions{})
		must(err)
	}

	var seen []string
	peek := func() {
		at := now()
		seen = append(seen, fmt.Sprintf("%s %s%s %d/%d", at.Table, at.Phase, at.Sink, at.Rows, at.Total))
	}
	ctx := t.Context()
	must(p.oneTable(ctx, "t", func(table *table) error {
		must(table.readHistory(ctx))
		stored, err := table.snapshot(ctx, table.history.Latest())
		must(err)
		streams, _ := table.reading([]rowStream{stored}, 0)
		must(schemas.Each(ctx, streams[0], func(schemas.Row) error { return nil }))
		peek()

		_, l, err := table.startRun(ctx, job{file: table.Source.File})
		must(err)
		defer l.rows.Close()
		for range countEvery + 1 {
			_, _, err = l.rows.Next(ctx)
			must(err)
		}
		peek()

		runs, err := table.history.After(ctx, 0)
		must(err)
		defer peek()
		return table.send(ctx, &tableSink{Sink: peekingSink{peek: peek}, name: ":s"}, *table.delivery(sink.Mode{}, sink.Position{}, runs...))
	}))
	want := []string{"t read 1000/1000", "t compare 256/1000", "t deliver:s 1000/1000", "t deliver:s 1000/1000", "t work 0/0"}
	if !slices.Equal(seen, want) || now != nil {
		t.Errorf("saw %q, want %q, and then the end", seen, want)
	}
}

type endlessRows struct{ rowStream }

func (endlessRows) Next(context.Context) (schemas.Row, bool, error) { return schemas.Row{}, true, nil }

// BenchmarkMeter shows what counting adds to a row, with streams in parallel.
func BenchmarkMeter(b *testing.B) {
	p := (&table{Table: &config.Table{}, phase: new(atomic.Pointer[phase])}).begin("read", "", 0)
	for name, open := range map[string]func() rowStream{
		"plain":   func() rowStream { return endlessRows{} },
		"metered": func() rowStream { return metered(p, rowStream(endlessRows{})) },
	} {
		b.Run(name, func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				for rows, ctx := open(), b.Context(); pb.Next(); {
					_, _, _ = rows.Next(ctx)
				}
			})
		})
	}
}
