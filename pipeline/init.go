package pipeline

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
	"github.com/fulldelta/fulldelta/pipeline/internal/scaffold"
)

// InitOptions are the choices for one call of Init.
type InitOptions struct {
	Source   string   // a database's URL, or files as "source.file" names them
	Schema   string   // empty for all of PostgreSQL's, or the current one of another database
	Tables   []string // names, with * for any text; empty for all
	Encoding string   // of a file; empty for UTF-8
	Name     string   // empty to take the database's
	Brokers  []string // without these or a mirror, changes go to Avro files
	Force    bool     // replace a file that exists

	Header    []string // the names of a file's columns, if it has no header
	Delimiter string   // of a CSV file; empty to find it
	Sheet     string   // of a workbook; empty for the one with data

	Mirror       string // the URL of a database that is to get a copy of each table; empty for none
	MirrorSchema string // empty for each source's own
}

// Initialized describes a new configuration.
type Initialized struct {
	File   string          `json:"file"`
	Tables []ProposedTable `json:"tables"`

	// Export is the environment variable that has yet to be set to the URL, if any.
	Export string `json:"export,omitempty"`

	Mirror *ProposedMirror `json:"mirror,omitempty"` // nil without InitOptions.Mirror
}

// ProposedMirror is what a new configuration's mirror needs, and how its tables are grouped.
type ProposedMirror struct {
	Export         string              `json:"export,omitempty"`          // as in Initialized, for the mirror's URL
	MissingSchemas []string            `json:"missing_schemas,omitempty"` // to create before the first run
	Groups         map[string][]string `json:"groups,omitempty"`
	Warnings       []string            `json:"warnings,omitempty"` // of foreign keys from or to tables that are not mirrored
}

// ProposedTable is a table in a new configuration.
type ProposedTable struct {
	Table   string   `json:"table"`
	Key     []string `json:"key,omitempty"`
	Keyless bool     `json:"keyless,omitempty"`
	Note    string   `json:"note,omitempty"`     // what to confirm about the key
	LeftOut string   `json:"left_out,omitempty"` // why it is commented out, and what to do
}

// ConfigSchema returns a JSON Schema of the configuration file.
func ConfigSchema() ([]byte, error) { return config.JSONSchema() }

// Init writes a first configuration, which never holds a password, to path.
func Init(ctx context.Context, path string, o InitOptions) (Initialized, error) {
	r := Initialized{File: path}
	if existing, err := os.Stat(path); err == nil && !o.Force {
		return r, fault.Config("%s exists; name another file with -c, or replace it with --force", path)
	} else if source, _ := os.Stat(o.Source); err == nil && os.SameFile(existing, source) {
		return r, fault.Config("%s is the source itself; name another file with -c", path)
	}
	proposal, err := o.propose(ctx, path)
	if err != nil {
		return r, cmp.Or(ctx.Err(), err)
	}
	proposal.Brokers = o.Brokers
	if err := validate(*proposal); err != nil {
		return r, err
	}
	for _, t := range proposal.Tables {
		r.Tables = append(r.Tables, ProposedTable{Table: t.Name, Key: t.Key, Keyless: t.Keyless, Note: t.Note, LeftOut: t.Left})
	}
	r.Export, r.Mirror = proposal.Source.Export(), proposedMirror(proposal.Mirror)
	return r, writeConfig(path, proposal.YAML(), o.Force)
}

func proposedMirror(m *scaffold.Mirroring) *ProposedMirror {
	if m == nil {
		return nil
	}
	groups := map[string][]string{}
	for _, g := range m.Groups {
		groups[g.Name] = g.Tables
	}
	return &ProposedMirror{Export: m.Connection.Export(), MissingSchemas: m.MissingSchemas, Groups: groups, Warnings: m.Warnings}
}

// validate checks a proposal, so that a bad name or broker is refused by the rules of every other command.
func validate(p scaffold.Proposal) error {
	p.Tables = slices.Clone(p.Tables)
	if !slices.ContainsFunc(p.Tables, func(t scaffold.Table) bool { return t.Left == "" }) {
		p.Tables[0].Left, p.Tables[0].Key = "", []string{"id"} // a config needs a table
	}
	return config.Check(p.YAML(), "nothing was written")
}

func writeConfig(path, text string, replace bool) error {
	flags := os.O_WRONLY | os.O_CREATE | os.O_EXCL
	if replace {
		flags = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	}
	f, err := os.OpenFile(path, flags, 0o644)
	if err != nil {
		return fault.Config("%w; name a file that can be written with -c", err)
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
