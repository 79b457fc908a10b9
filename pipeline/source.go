package pipeline

import (
	"context"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/program"
	"github.com/fulldelta/fulldelta/schemas"
)

// Source is a table that the embedding program reads itself.
type Source struct {
	Columns []Column
	Key     []string // the columns that identify a row, unless the configuration names others

	// Read calls add once for each row, in any order but never concurrently, with a
	// value for each column: anything that database/sql takes as a parameter, or its
	// text. It must return an error unless it gave every row, since a row that is
	// missing is a delete.
	Read func(ctx context.Context, add func(values ...any) error) error
}

// Column is a column of a Source.
type Column struct {
	Name string
	Type string // as under "types" in a configuration, such as "long" or "decimal(10,2)"
}

func (p *Pipeline) programSource(name string) (source.Source, error) {
	s := p.sources[name]
	if s.Read == nil {
		return nil, fault.Config(`this program has no source %q; run the table with the Go program that lists it in Options.Sources`, name)
	}
	found := source.Found{PrimaryKey: s.Key}
	for _, c := range s.Columns {
		t, err := schemas.ParseType(c.Type)
		if err != nil {
			return nil, fault.Config("source %q, column %q: %w", name, c.Name, err)
		}
		found.Columns = append(found.Columns, source.Column{Name: c.Name, Type: t})
	}
	return &program.Source{Name: name, Found: found, Read: s.Read}, nil
}
