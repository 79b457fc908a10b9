package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fulldelta/fulldelta/comparer"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/nearest"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/stream"
	"github.com/fulldelta/fulldelta/schemas"
	"github.com/fulldelta/fulldelta/state"
)

// comparesWithTable reports whether the next run of the source is compared with "compare_to".
func (t *table) comparesWithTable() bool {
	return t.CompareTo != nil && (t.CompareTo.When == "always" || t.history.Latest() == nil)
}

// comparisonTable makes the comparison table's current rows the draft's base, and returns them.
func (t *table) comparisonTable(ctx context.Context, draft *state.Draft, schema *schemas.Table) (rowStream, error) {
	rows, err := t.comparisonRows(ctx, schema)
	if err == nil {
		err = draft.Rebase(ctx, rows)
	}
	if err != nil {
		return nil, err
	}
	return draft.Base(ctx)
}

func (t *table) comparisonRows(ctx context.Context, schema *schemas.Table) (rowStream, error) {
	c := t.CompareTo
	db, err := t.pipeline.database(c.Connection)
	if err != nil {
		return nil, err
	}
	from := db.Source(source.Relation{Schema: c.Schema, Table: c.Table, Where: c.Where, Parallel: t.ReadParallel})
	l, err := t.readSorted(ctx, from, db.retry, func(found source.Found) (*source.Layout, error) { return t.comparisonLayout(found, schema) })
	explain := func(err error) error {
		if twice, ok := errors.AsType[*comparer.DuplicateError](err); ok {
			key := schemas.NewCodec(l.schema).KeyText(twice.Row.Value)
			if err = fault.Refused(`key %s has two current rows; choose one with "where" or "latest_by"`, key); c.LatestBy != "" {
				err = fault.Refused(`two rows have the same key and "latest_by", %s; name a column that tells them apart`, key)
			}
		}
		return fmt.Errorf("compare_to %s: %w", c.Table, err)
	}
	if err != nil {
		return nil, explain(err)
	}
	// "latest_by" is the key's last part, so the last of each key's rows is the current one.
	return comparer.Last(converted(stream.Explain(comparer.Unique(l.rows), explain), l.schema, schema)), nil
}

// comparisonLayout reads a comparison table in the source's types. It must have
// the key and the compared columns; any other that it lacks is NULL.
func (t *table) comparisonLayout(found source.Found, schema *schemas.Table) (*source.Layout, error) {
	names := make([]string, len(found.Columns))
	for i, c := range found.Columns {
		names[i] = c.Name
	}
	read := &schemas.Table{Namespace: schema.Namespace, Columns: slices.Clone(schema.Columns), Key: slices.Clone(schema.Key)}
	if by := t.CompareTo.LatestBy; by != "" {
		at := slices.Index(names, by)
		if at < 0 {
			return nil, fault.Config(`"latest_by" names %q, which is not a column%s`, by, nearest.Hint(by, names))
		} else if read.Index(by) < 0 {
			read.Columns = append(read.Columns, schemas.Column{Name: by, Type: found.Columns[at].Type})
		}
		if read.IsKey(read.Index(by)) {
			return nil, fault.Config(`"latest_by" names the key column %q; name the column that orders the rows of one key`, by)
		}
		read.Key = append(read.Key, read.Index(by))
	}
	layout, compared := &source.Layout{Table: read}, t.Shape.Compared(schema)
	var errs []error
	for i, c := range read.Columns {
		field := source.Field{From: slices.Index(names, c.Name)}
		switch {
		case field.From >= 0:
			field.Spelling = t.comparisonSpelling(c, found.Columns[field.From].Type)
		case read.IsKey(i):
			errs = append(errs, fault.Config(`it has no key column %q; give the source's column its name with "rename"%s`, c.Name, nearest.Hint(c.Name, names)))
		case compared == nil || slices.Contains(compared, i):
			errs = append(errs, fault.Config(`it has no column %q; give the source's column its name with "rename", or list it under "ignore" or "exclude"%s`, c.Name, nearest.Hint(c.Name, names)))
		}
		layout.Fields = append(layout.Fields, field)
	}
	return layout, errors.Join(errs...)
}

// comparisonSpelling applies "types" too, except for a format where the table does not hold text.
func (t *table) comparisonSpelling(c schemas.Column, has schemas.Type) *source.Spelling {
	override, overridden := t.Shape.Types[c.Name]
	if !overridden && has == c.Type {
		return nil
	}
	if has.Kind != schemas.String {
		override.Format = ""
	}
	return override.Rules()
}
