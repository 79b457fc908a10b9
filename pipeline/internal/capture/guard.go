package capture

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fulldelta/fulldelta/comparer"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
	"github.com/fulldelta/fulldelta/pipeline/internal/rows"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// newColumnPercent limits the updates of a run that adds a column, since SAP fills new columns with ” or 0.
const newColumnPercent = 25

// guard watches a run's changes, and refuses those that look like a bad read.
type guard struct {
	settings           *config.Table
	allow              Allow
	edited, addsColumn bool // since the last run
	gates              []func(schemas.Change) error
	codec              *schemas.Codec

	schemas.Counts
	had, read int64 // rows
	samples   map[schemas.Op][]string
	largest   schemas.Change // a copy
}

func newGuard(settings *config.Table, allow Allow, last, run *state.Manifest, gates []func(schemas.Change) error) *guard {
	return &guard{settings: settings, allow: allow, gates: gates, codec: schemas.NewCodec(run.Table), samples: map[schemas.Op][]string{},
		edited:     last != nil && last.Source != "" && last.Source != run.Source,
		addsColumn: slices.ContainsFunc(differences(last, run.Table), func(d schemas.Difference) bool { return d.From == nil })}
}

func size(c schemas.Change) int { return 2*len(c.Key) + len(c.Before) + len(c.After) }

// passes refuses a change that a sink could not take.
func passes(gates []func(schemas.Change) error, c schemas.Change) error {
	for _, gate := range gates {
		if err := gate(c); err != nil {
			return err
		}
	}
	return nil
}

// compare passes the differences between base and the input through the guard to each.
func (g *guard) compare(ctx context.Context, base rows.Stream, in *input, each func(schemas.Change) error) error {
	changes := comparer.Diff(base, in.rows, in.rules)
	err := schemas.Each(ctx, changes, func(c schemas.Change) error {
		g.see(c)
		if err := passes(g.gates, c); err != nil {
			return err
		}
		return each(c)
	})
	g.had, g.read = changes.Rows()
	return in.explain(err)
}

func (g *guard) see(c schemas.Change) {
	op := c.Op()
	g.Add(op)
	if op != schemas.Insert && len(g.samples[op]) < rows.SampleKeys {
		g.samples[op] = append(g.samples[op], g.codec.KeyText(c.Image()))
	}
	if size(c) > size(g.largest) {
		g.largest = schemas.Change{Key: bytes.Clone(c.Key), Before: bytes.Clone(c.Before), After: bytes.Clone(c.After)}
	}
}

func (g *guard) tooMany(n int64, percent float64) bool {
	return n > g.settings.GuardMinRows && float64(n)*100 > percent*float64(g.had)
}

func (g *guard) judgeDeletes() error {
	switch limit := g.settings.MaxDeletePercent; {
	case g.allow.Deletes:
	case g.read == 0 && g.had > 0:
		return fault.Refused("the source is empty, but it had %d rows; if that is right, run again with --allow-deletes", g.had)
	case g.Deletes > 0 && g.edited:
		return g.refuse(schemas.Delete, g.Deletes, "and the source's table, where or query has been edited")
	case g.tooMany(g.Deletes, limit):
		return g.refuse(schemas.Delete, g.Deletes, fmt.Sprintf("more than max_delete_percent (%g)", limit))
	}
	return nil
}

func (g *guard) judgeUpdates() error {
	switch limit := g.settings.MaxUpdatePercent; {
	case g.allow.Updates:
	case limit != nil && g.tooMany(g.Updates, *limit):
		return g.refuse(schemas.Update, g.Updates, fmt.Sprintf("more than max_update_percent (%g)", *limit))
	case limit == nil && g.addsColumn && g.tooMany(g.Updates, newColumnPercent):
		return g.refuse(schemas.Update, g.Updates, `as it adds a column; a filler such as '' or 0 can be made NULL with "null_if" under "types", or passed over with "ignore"`)
	}
	return nil
}

func (g *guard) refuse(op schemas.Op, n int64, why string) error {
	verb, keys := "update", strings.Join(g.samples[op], ", ")
	if op == schemas.Delete {
		verb = "delete"
	}
	if n > rows.SampleKeys {
		keys += ", ..."
	}
	return fault.Refused("the run would %s %d of %d rows (%.1f%%; keys %s), %s; if that is right, run again with --allow-%[1]ss",
		verb, n, g.had, 100*float64(n)/float64(g.had), keys, why)
}
