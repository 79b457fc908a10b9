package pipeline

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/publish"
)

// ExportOptions say what to export, and where.
type ExportOptions struct {
	Dir    string
	Tables []string // empty for all
}

// Exported is what Export wrote for one table.
type Exported struct {
	Table   string   `json:"table"`
	Topic   string   `json:"topic"`
	Schemas []string `json:"schemas,omitempty"` // paths; none for a table without a source
	Outcome
}

func (r *Exported) finish(table string, o Outcome) { r.Table, r.Outcome = table, o }

// Export writes what the cluster and the registry must have for the next run:
// schemas, topic settings and ACLs. It asks the sources for their columns,
// contacts neither Kafka nor the registry, and changes nothing outside Dir.
func (p *Pipeline) Export(ctx context.Context, o ExportOptions) ([]Exported, error) {
	selected, err := p.config.Select(o.Tables)
	if err == nil {
		err = p.checkDefaultMasks(ctx, selected)
	}
	if err != nil {
		return nil, err
	}
	cluster, err := p.pool.KafkaOptions()
	if err != nil {
		return nil, err
	}
	for _, t := range selected {
		cluster.Topics = append(cluster.Topics, t.Topic)
	}
	if err := os.MkdirAll(filepath.Join(o.Dir, "schemas"), 0o700); err != nil {
		return nil, fault.Config("cannot make the folder to export to: %w", err)
	}
	if err := exportNeeds(o.Dir, publish.Needs(cluster)); err != nil {
		return nil, err
	}
	return eachTable(ctx, p, o.Tables, func(ctx context.Context, t *table, r *Exported) error {
		r.Topic = t.Topic
		if !t.hasSource() {
			return nil
		}
		if err := t.archive.Read(ctx); err != nil {
			return err
		}
		schema, err := t.reader.Describe(ctx)
		if err != nil {
			return err
		}
		subjects := filepath.Join(o.Dir, "schemas", t.Topic)
		r.Schemas = []string{subjects + "-key.avsc", subjects + "-value.avsc"}
		return errors.Join(os.WriteFile(r.Schemas[0], []byte(schema.KeySchema().Text), 0o600),
			os.WriteFile(r.Schemas[1], []byte(schema.ValueSchema(cluster.Format).Text), 0o600))
	})
}
