package pipeline

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/fulldelta/fulldelta/internal/db"
	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source/file"
	"github.com/fulldelta/fulldelta/internal/source/file/csv"
	"github.com/fulldelta/fulldelta/internal/source/file/formats"
	"github.com/fulldelta/fulldelta/internal/source/file/parts"
	"github.com/fulldelta/fulldelta/internal/store"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
	"github.com/fulldelta/fulldelta/pipeline/internal/scaffold"
)

var connectionString = regexp.MustCompile(`(?i)://|@|=|:.*:`)

func (o InitOptions) propose(ctx context.Context, path string) (*scaffold.Proposal, error) {
	if o.MirrorSchema != "" && o.Mirror == "" {
		return nil, fault.Config("--mirror-schema needs --mirror, the URL of the database that has it")
	}
	if url := strings.TrimSpace(o.Source); db.Knows(url) {
		return o.proposeDatabase(ctx, url)
	}
	forms := "give a file, or a URL such as postgres://user:password@host:5432/database that starts with " + english.WordSeries(db.Schemes(), "or")
	_, err := os.Stat(o.Source)
	if config.IsBucket(o.Source) || isPattern(o.Source) {
		err = nil
	}
	switch {
	case o.Source == "":
		return nil, fault.Config("the source is empty, as when a variable is not set; %s", forms)
	case err != nil && connectionString.MatchString(o.Source):
		return nil, fault.Config("the source (not shown, as it may hold a password) is no file and no known URL; %s", forms)
	case err != nil:
		return nil, fault.Config("%w; %s", err, forms)
	case o.Schema != "" || len(o.Tables) > 0:
		return nil, fault.Config("--schema and --tables are for a database, not a file")
	case o.Mirror != "":
		return nil, fault.Config(`--mirror is for a database; leave it out, and add "targets" to the file's table`)
	}
	written, err := seenFrom(filepath.Dir(path), o.Source)
	if err != nil {
		return nil, err
	}
	proposal, err := o.proposeFile(ctx, written)
	if errors.Is(err, csv.ErrEncoding) { // here the setting is a flag
		return nil, fault.Config("%s", strings.ReplaceAll(err.Error(), csv.ErrEncoding.Error(), "--encoding"))
	}
	return proposal, err
}

func (o InitOptions) proposeDatabase(ctx context.Context, url string) (*scaffold.Proposal, error) {
	if o.Encoding != "" {
		return nil, fault.Config("--encoding is for a file, not a database")
	}
	if len(o.Header) > 0 || o.Delimiter != "" {
		return nil, fault.Config("--header and --delimiter are for a file, not a database")
	}
	if o.Sheet != "" {
		return nil, fault.Config("--sheet is for a workbook, not a database")
	}
	server, err := db.Open(url, dbkit.Options{MaxConns: 1})
	if err != nil {
		return nil, err
	}
	defer server.Close()
	d := scaffold.Database{Catalogue: server, URL: url, Name: o.Name, Schema: o.Schema, Tables: o.Tables}
	if o.Mirror == "" {
		return d.Propose(ctx)
	}
	if !db.Knows(o.Mirror) {
		return nil, fault.Config("--mirror takes a URL that starts with %s", english.WordSeries(db.Schemes(), "or"))
	}
	if err := db.CheckWritable(o.Mirror); err != nil {
		return nil, fmt.Errorf("--mirror: %w", err)
	}
	mirror, err := db.Open(o.Mirror, dbkit.Options{MaxConns: 1})
	if err != nil {
		return nil, fmt.Errorf("--mirror: %w", err)
	}
	defer mirror.Close()
	d.Mirror = &scaffold.Mirror{Catalogue: mirror, URL: strings.TrimSpace(o.Mirror), Schema: o.MirrorSchema}
	return d.Propose(ctx)
}

// isPattern tells a pattern from a connection string with a * in its password, which no message may show.
func isPattern(source string) bool {
	glob := strings.NewReplacer(file.Date, "*", file.Timestamp, "*").Replace(source)
	matches, _ := filepath.Glob(glob) // one that is malformed has none
	return strings.Contains(glob, "*") && (len(matches) > 0 || !connectionString.MatchString(source))
}

// proposeFile names the source as written in the configuration.
func (o InitOptions) proposeFile(ctx context.Context, written string) (*scaffold.Proposal, error) {
	files := file.Pattern{Path: o.Source, Buckets: func(url string) (*store.Objects, error) {
		return store.NewObjects(store.BucketOptions{URL: url, Setting: "file"})
	}}
	if err := files.Check(); err != nil {
		return nil, err
	}
	survey, err := parts.Source{Files: files, Settings: formats.Settings{Encoding: o.Encoding, Header: o.Header, Delimiter: o.Delimiter, Sheet: o.Sheet}}.Survey(ctx)
	if err != nil {
		return nil, err
	}
	return scaffold.File{Survey: survey, Name: o.Name, Path: written, Encoding: o.Encoding, Header: o.Header, Delimiter: o.Delimiter, Sheet: o.Sheet}.Propose(ctx)
}

// seenFrom returns a relative path as a configuration in dir has to write it.
func seenFrom(dir, path string) (string, error) {
	if filepath.IsAbs(path) || config.IsBucket(path) {
		return path, nil
	}
	dir, dirErr := filepath.Abs(dir)
	path, err := filepath.Abs(path)
	if relative, err := filepath.Rel(dir, path); err == nil {
		path = relative
	}
	return path, errors.Join(dirErr, err)
}
