package pipeline

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/fulldelta/fulldelta/comparer"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

const (
	sampleKeys = 5

	// newColumnPercent limits the updates of a run that adds a column, since SAP fills new columns with '' or 0.
	newColumnPercent = 25
)

// guard watches a run's changes, and refuses those that look like a bad load.
type guard struct {
	table *table
	run   *state.Manifest
	allow Allow
	gates []func(schemas.Change) error
	codec *schemas.Codec

	schemas.Counts
	had, read int64 // rows
	samples   map[schemas.Op][]string
	largest   schemas.Change // a copy, for limits that are known only once a sink is created
}

func (t *table) newGuard(run *state.Manifest, allow Allow) *guard {
	g := &guard{table: t, run: run, allow: allow, codec: schemas.NewCodec(run.Table), samples: map[schemas.Op][]string{}}
	for _, s := range t.sinks {
		g.gates = append(g.gates, s.limits.Gate(&run.Run))
	}
	return g
}

func size(c schemas.Change) int { return 2*len(c.Key) + len(c.Before) + len(c.After) }

// see takes note of a change, and refuses one that a sink could not take.
func (g *guard) see(c schemas.Change) error {
	op := c.Op()
	if g.Add(op); op != schemas.Insert && len(g.samples[op]) < sampleKeys {
		g.samples[op] = append(g.samples[op], g.codec.KeyText(c.Image()))
	}
	if size(c) > size(g.largest) {
		g.largest = schemas.Change{Key: bytes.Clone(c.Key), Before: bytes.Clone(c.Before), After: bytes.Clone(c.After)}
	}
	for _, gate := range g.gates {
		if err := gate(c); err != nil {
			return err
		}
	}
	return nil
}

// compare passes the differences between base and the load through the guard to each.
func (g *guard) compare(ctx context.Context, base rowStream, l *load, each func(schemas.Change) error) error {
	changes := comparer.Diff(base, l.rows, l.rules)
	err := schemas.Each(ctx, changes, func(c schemas.Change) error {
		if err := g.see(c); err != nil {
			return err
		}
		return each(c)
	})
	g.had, g.read = changes.Rows()
	return l.explain(err)
}

// judge decides on the run as a whole, once it has been compared.
func (g *guard) judge() error {
	t, last, had, read := g.table, g.table.history.Latest(), g.had, g.read
	tooMany := func(n int64, percent float64) bool {
		return n > t.GuardMinRows && float64(n)*100 > percent*float64(had)
	}
	var errs []error
	switch {
	case g.allow.Deletes:
	case read == 0 && had > 0:
		errs = append(errs, fault.Refused("the source is empty, but it had %d rows; if that is right, run again with --allow-deletes", had))
	case g.Deletes > 0 && last != nil && last.Source != "" && last.Source != g.run.Source:
		errs = append(errs, g.refuse(schemas.Delete, g.Deletes, had, "and the source's table, where or query has been edited"))
	case tooMany(g.Deletes, t.MaxDeletePercent):
		errs = append(errs, g.refuse(schemas.Delete, g.Deletes, had, fmt.Sprintf("more than max_delete_percent (%g)", t.MaxDeletePercent)))
	}
	switch _, addsColumn := t.schemaChanges(g.run.Table); {
	case g.allow.Updates:
	case t.MaxUpdatePercent != nil && tooMany(g.Updates, *t.MaxUpdatePercent):
		errs = append(errs, g.refuse(schemas.Update, g.Updates, had, fmt.Sprintf("more than max_update_percent (%g)", *t.MaxUpdatePercent)))
	case t.MaxUpdatePercent == nil && addsColumn && tooMany(g.Updates, newColumnPercent):
		errs = append(errs, g.refuse(schemas.Update, g.Updates, had,
			`as it adds a column; a filler such as '' or 0 can be made NULL with "null_if" under "types", or passed over with "ignore"`))
	}
	return errors.Join(errs...)
}

func (g *guard) refuse(op schemas.Op, n, of int64, why string) error {
	verb, keys := "update", strings.Join(g.samples[op], ", ")
	if op == schemas.Delete {
		verb = "delete"
	}
	if n > sampleKeys {
		keys += ", ..."
	}
	return fault.Refused("the run would %s %d of %d rows (%.1f%%; keys %s), %s; if that is right, run again with --allow-%[1]ss",
		verb, n, of, 100*float64(n)/float64(of), keys, why)
}
