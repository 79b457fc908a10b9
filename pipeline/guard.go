package pipeline

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

const sampleKeys = 5

// guard watches a run's changes, and refuses those that look like a bad load.
type guard struct {
	table *table
	run   *state.Manifest
	allow Allow
	gates []func(schemas.Change) error
	codec *schemas.Codec

	schemas.Counts
	samples map[schemas.Op][]string
	largest schemas.Change // a copy, for limits that are known only once a sink is created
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

// judge decides on the run as a whole, from the rows that there were and the rows that were read.
func (g *guard) judge(had, read int64) error {
	t, last := g.table, g.table.history.Latest()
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
	if limit := t.MaxUpdatePercent; limit != nil && !g.allow.Updates && tooMany(g.Updates, *limit) {
		errs = append(errs, g.refuse(schemas.Update, g.Updates, had, fmt.Sprintf("more than max_update_percent (%g)", *limit)))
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

// checkSchema refuses a table that differs from the last run's.
func (t *table) checkSchema(schema *schemas.Table) error {
	last := t.history.Latest()
	if last == nil || last.Table.Equal(schema) {
		return nil
	}
	var found []string
	for _, d := range last.Table.Differences(schema) {
		found = append(found, d.String())
	}
	if len(found) == 0 {
		found = []string{"the key is another"}
	}
	return fault.Refused("the schema has changed since run %d: %s; undo the change, or give the table a new name", last.Number, strings.Join(found, ", "))
}
