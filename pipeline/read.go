package pipeline

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/fulldelta/fulldelta/comparer"
	"github.com/fulldelta/fulldelta/internal/retry"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/file/csv"
	"github.com/fulldelta/fulldelta/schemas"
)

// readSource reads the table's source. All that can be refused without its
// rows is refused before they are read.
func (t *table) readSource(ctx context.Context, j job) (*load, error) {
	from, policy, err := t.source(j.file)
	if err != nil {
		return nil, err
	}
	l, err := t.readSorted(ctx, from, policy, func(found source.Found) (*source.Layout, error) {
		layout, err := t.layout(ctx, found, j.Allow)
		if err == nil {
			err = t.checkSinks(ctx, layout.Table)
		}
		return layout, err
	})
	if err != nil {
		return nil, err
	}
	l.rows = t.comparing(l.rows, l.count)
	l.origin.Version, l.origin.Name = Version(), t.pipeline.config.Name
	l.definition, l.rules.KeepMissing, l.withTable = t.definition(), !t.Deletes, t.comparesWithTable() && !j.Baseline
	if compared := t.Shape.Compared(l.schema); compared != nil {
		l.rules.Same = l.schema.Matcher(compared)
	}
	return l, nil
}

// readSorted reads a source to its end. A read that is retried starts over.
func (t *table) readSorted(ctx context.Context, from source.Source, policy retry.Policy, plan source.Planner) (*load, error) {
	return retry.Get(ctx, policy, func() (*load, error) {
		l := new(load)
		scan, err := from.Open(ctx, func(found source.Found) (*source.Layout, error) {
			layout, err := plan(found)
			if err == nil {
				l.schema = layout.Table
			}
			return layout, err
		})
		if err != nil {
			return nil, err
		}
		defer scan.Close()
		l.origin = scan.Origin
		streams, phase := t.reading(scan.Streams, scan.Estimate)
		defer phase.end()
		l.rows, err = comparer.Sort(ctx, streams, t.sorting())
		l.count = phase.rows.Load()
		return l, err
	})
}

// requireSource refuses a table that is only there for "load". Having no state
// either, it would otherwise pass for one that has lost it.
func (t *table) requireSource() error {
	if t.Source.Table+t.Source.Query+t.Source.File+t.Source.Program == "" {
		return t.Source.Unset
	}
	return nil
}

// source returns the table's source; file is the one to read, if it is a file.
func (t *table) source(file string) (source.Source, retry.Policy, error) {
	s := t.Source
	if s.Unset != nil {
		return nil, retry.Policy{}, s.Unset
	}
	if s.Program != "" {
		from, err := t.pipeline.programSource(s.Program)
		return from, retry.Policy{}, err
	}
	if s.File != "" {
		key, known := t.Shape.SourceNames()
		if last := t.lastSchema(); last != nil {
			for _, c := range last.Columns {
				known = append(known, c.Name)
			}
		}
		return &csv.Source{Path: file, Delimiter: s.Delimiter, Encoding: s.Encoding, DecimalSeparator: s.DecimalSeparator,
			Parallel: t.ReadParallel, Key: key, Known: known}, retry.Policy{}, nil
	}
	db, err := t.pipeline.database(s.Connection)
	if err != nil {
		return nil, retry.Policy{}, err
	}
	return db.Source(source.Relation{Schema: s.Schema, Table: s.Table, Where: s.Where, Query: s.Query, Parallel: t.ReadParallel}), db.retry, nil
}

func (t *table) lastSchema() *schemas.Table {
	if last := t.history.Latest(); last != nil {
		return last.Table
	}
	return nil
}

// definition is a fingerprint of the settings that decide which rows there are.
// Indenting or wrapping the SQL in another way is no edit.
func (t *table) definition() string {
	s := t.Source
	if s.Program != "" {
		s.Query = "program:" + s.Program // which is no SQL
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", s.Schema, s.Table, strings.Fields(s.Where), strings.Fields(s.Query)))
	return fmt.Sprintf("%x", sum[:16])
}
