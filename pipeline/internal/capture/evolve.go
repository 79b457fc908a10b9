package capture

import (
	"context"
	"slices"
	"strings"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// layout applies the table's settings to a source's columns, and refuses a
// change since the last run that consumers may not be ready for.
func (r *Reader) layout(ctx context.Context, found source.Found, allow Allow, published *schemas.Table) (*source.Layout, error) {
	last, shape := r.Archive.Schema(), r.Table.Shape
	prev := inherited(last, published)
	layout, err := shape.Layout(found, r.Table.Topic, prev)
	if err != nil || last == nil || last.Equal(layout.Table) {
		return layout, err
	}
	if err := checkKey(last, layout.Table); err != nil {
		return nil, err
	}
	var held, refused []string
	for _, d := range last.Differences(layout.Table) {
		unasked := d.From == nil && !slices.Contains(shape.Columns, d.Column) && !slices.Contains(shape.Compare, d.Column)
		switch {
		case d.Reinterprets() && r.ByFingerprint:
			return nil, ambiguous(d)
		case allow.SchemaChange:
		case unasked && r.Table.NewColumns == "hold":
			held = append(held, d.Column)
		case unasked && r.Table.NewColumns == "fail", !d.Compatible():
			refused = append(refused, d.String())
		}
	}
	if len(refused) > 0 {
		return nil, fault.Refused("the schema has changed since run %d: %s; if consumers are ready for that, run again with --allow-schema-change",
			r.Archive.Latest().Number, strings.Join(refused, ", "))
	}
	if len(held) > 0 {
		r.Log.Warn(`holding back new columns; publish them with --allow-schema-change, or list them under "exclude"`, "columns", strings.Join(held, ", "))
		shape.Exclude = slices.Concat(shape.Exclude, held)
		layout, err = shape.Layout(found, r.Table.Topic, prev)
		if err != nil {
			return nil, err
		}
	}
	return layout, r.checkFingerprint(ctx, layout.Table)
}

// inherited returns the schema that a new one takes its names, its order and its key's types from. If the state
// is lost or stale, the topic knows better: its keys must keep their bytes, whatever has been renamed or widened.
func inherited(last, published *schemas.Table) *schemas.Table {
	if published != nil && (last == nil || last.KeySchema().Text != published.KeySchema().Text) {
		return published
	}
	return last
}

// checkKey refuses any other key, since that would be other records in other partitions.
func checkKey(last, now *schemas.Table) error {
	const remedy = "give the table a new name, which starts a new topic"
	if !slices.Equal(last.KeyNames(), now.KeyNames()) {
		return fault.Refused("the key was (%s) and is now (%s); put it back, or %s", strings.Join(last.KeyNames(), ", "), strings.Join(now.KeyNames(), ", "), remedy)
	}
	for _, d := range last.Differences(now) {
		if slices.Contains(last.KeyNames(), d.Column) {
			return fault.Refused(`the key's %s; keep it %s under "types", or %s`, d, d.From, remedy)
		}
	}
	return nil
}

func ambiguous(d schemas.Difference) error {
	return fault.Refused(`%s, which consumers cannot see without a schema registry; keep it %s under "types", or give it a new name with "rename"`, d, d.From)
}

// checkFingerprint looks back over all runs for a column that was dropped and now returns with another meaning.
func (r *Reader) checkFingerprint(ctx context.Context, schema *schemas.Table) error {
	if !r.ByFingerprint || schema.Equal(r.Archive.Schema()) {
		return nil
	}
	runs, err := r.Archive.After(ctx, 0)
	for i, m := range runs {
		if i > 0 && m.Table.Equal(runs[i-1].Table) {
			continue
		}
		for _, d := range m.Table.Differences(schema) {
			if d.Reinterprets() {
				return ambiguous(d)
			}
		}
	}
	return err
}

// differences says how a schema differs from the last run's, if there is one.
func differences(last *state.Manifest, schema *schemas.Table) []schemas.Difference {
	if last == nil {
		return nil
	}
	return last.Table.Differences(schema)
}
