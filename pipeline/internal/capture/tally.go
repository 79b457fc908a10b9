package capture

import (
	"context"

	"github.com/fulldelta/fulldelta/comparer"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/pipeline/internal/rows"
	"github.com/fulldelta/fulldelta/schemas"
)

// tally watches a run's changes, and refuses one that a sink could not take.
type tally struct {
	gates []func(schemas.Change) error
	codec *schemas.Codec

	sink.Difference
	read    int64 // rows
	largest sink.Largest
}

func passes(gates []func(schemas.Change) error, changes ...schemas.Change) error {
	for _, c := range changes {
		for _, gate := range gates {
			if err := gate(c); err != nil {
				return err
			}
		}
	}
	return nil
}

// compare passes the differences between base and the input to each.
func (t *tally) compare(ctx context.Context, base rows.Stream, in *input, each func(schemas.Change) error) error {
	changes := comparer.Diff(base, in.rows, in.rules)
	err := schemas.Each(ctx, changes, func(c schemas.Change) error {
		t.Note(t.codec, c)
		t.largest.Note(c)
		if err := passes(t.gates, c); err != nil {
			return err
		}
		return each(c)
	})
	t.Had, t.read = changes.Rows()
	return in.explain(err)
}
