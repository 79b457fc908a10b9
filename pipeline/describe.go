package pipeline

import (
	"context"

	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/schemas"
)

// describe returns the schema that the next run would have, without reading rows.
func (t *table) describe(ctx context.Context) (schema *schemas.Table, err error) {
	file := t.Source.File
	if t.dated() {
		if file, err = t.sampleFile(ctx); err != nil {
			return nil, err
		}
	}
	from, policy, err := t.source(file)
	if err != nil {
		return nil, err
	}
	err = policy.Do(ctx, func() error {
		// The scan is opened in full, since some faults show only once the columns are chosen.
		scan, err := from.Open(ctx, func(found source.Found) (*source.Layout, error) {
			layout, err := t.layout(ctx, found, Allow{})
			if err == nil {
				schema = layout.Table
			}
			return layout, err
		})
		if err == nil {
			scan.Close()
		}
		return err
	})
	return schema, err
}
