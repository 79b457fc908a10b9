package progress

import (
	"context"
	"testing"

	"github.com/fulldelta/fulldelta/schemas"
)

type rowStream = schemas.Stream[schemas.Row]

func TestComparingBeginsWithTheFirstRow(t *testing.T) {
	tracker := Track("t", nil)
	rows := tracker.Comparing(endlessRows{}, 1000)
	if at := tracker.Now(); at.Phase != "work" {
		t.Errorf("before the first row: %+v", at)
	}
	for range countEvery + 1 {
		_, _, _ = rows.Next(t.Context())
	}
	if at := tracker.Now(); at.Table != "t" || at.Phase != "compare" || at.Rows != 256 || at.Total != 1000 {
		t.Errorf("got %+v, want compare 256/1000", at)
	}
}

type endlessRows struct{ rowStream }

func (endlessRows) Next(context.Context) (schemas.Row, bool, error) { return schemas.Row{}, true, nil }

// BenchmarkMeter shows what counting adds to a row, with streams in parallel.
func BenchmarkMeter(b *testing.B) {
	p := Track("t", nil).Begin("read", "", 0)
	for name, open := range map[string]func() rowStream{
		"plain":   func() rowStream { return endlessRows{} },
		"metered": func() rowStream { return Meter(p, rowStream(endlessRows{})) },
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
