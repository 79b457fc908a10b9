package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/fulldelta/fulldelta/internal/shell"
	"github.com/fulldelta/fulldelta/pipeline"
)

func initCommand(a *app) *cobra.Command {
	var o pipeline.InitOptions
	var jsonSchema bool
	command := &cobra.Command{
		Use:   "init SOURCE",
		Short: "Write a first configuration for a database or a CSV file",
		Long: `Lists a database's tables with their keys, or reads a file for its key and types, and
writes the file named by -c. A password is never written: the URL then comes from a variable.`,
		Example: `  producer init postgres://reader@localhost/shop --brokers localhost:9092
  producer init "$SHOP_URL" --mirror "$DWH_URL"
  producer init "$HANA_URL" --schema SAPHANADB --tables 'VBAK,VBAP,Z*'
  producer init prices.csv
  producer init --json-schema > producer.schema.json`,
		Args: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("mirror") && o.Mirror == "" {
				return errors.New("--mirror is empty, as when a variable is not set; give it a database's URL")
			}
			if jsonSchema && len(args) > 0 {
				return errors.New("--json-schema takes no source")
			} else if !jsonSchema && len(args) != 1 {
				return fmt.Errorf("name one database URL or CSV file, not %d", len(args))
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			if jsonSchema {
				text, err := pipeline.ConfigSchema()
				return errors.Join(err, a.print(string(text)))
			}
			o.Source = args[0]
			r, err := pipeline.Init(command.Context(), a.config, o)
			if err != nil {
				return err
			}
			return printOne(a, r, initializedText(r, command.Flags().Changed("config"), len(o.Brokers) > 0))
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.Schema, "schema", "", "take only this `schema` (default all in PostgreSQL, else the connection's own)")
	flags.StringSliceVar(&o.Tables, "tables", nil, "take only these `tables`; * stands for any text")
	flags.StringVar(&o.Encoding, "encoding", "", "the file's `encoding`, such as windows-1252 (default utf-8)")
	flags.StringSliceVar(&o.Header, "header", nil, "the `names` of the columns, for a file that has no header")
	flags.StringVar(&o.Delimiter, "delimiter", "", "the `character` between a file's cells, or tab (default the likeliest)")
	flags.StringVar(&o.Sheet, "sheet", "", "a workbook's `sheet`, if several hold data")
	flags.StringVar(&o.Name, "name", "", "the `name` that topics start with (default the database's)")
	flags.StringSliceVar(&o.Brokers, "brokers", nil, "publish to Kafka at these `addresses` (default to Avro files, unless there is a mirror)")
	flags.StringVar(&o.Mirror, "mirror", "", "keep a copy of each table in the database at this `URL`")
	flags.StringVar(&o.MirrorSchema, "mirror-schema", "", "put the copies in this `schema` (default that of each table)")
	flags.BoolVar(&o.Force, "force", false, "replace the configuration if it exists")
	flags.BoolVar(&jsonSchema, "json-schema", false, "only print the JSON Schema of the configuration, for editors")
	return command
}

func initializedText(r pipeline.Initialized, namesFile, toKafka bool) string {
	var notes, steps string
	ready, look := 0, "show"
	if toKafka {
		look = "tail"
	}
	for _, t := range r.Tables {
		if t.LeftOut != "" {
			notes += fmt.Sprintf("  %s is commented out: %s\n", t.Table, t.LeftOut)
			continue
		}
		ready++
		if t.Keyless {
			notes += fmt.Sprintf("  %s is keyless: %s\n", t.Table, t.Note)
		} else if t.Note != "" {
			notes += fmt.Sprintf("  %s has the key (%s): %s\n", t.Table, strings.Join(t.Key, ", "), t.Note)
		}
	}
	first := slices.IndexFunc(r.Tables, func(t pipeline.ProposedTable) bool { return t.LeftOut == "" })
	producer := "producer"
	if namesFile {
		producer += " -c " + shell.Word(r.File)
	}
	if ready == 0 {
		steps += fmt.Sprintf("  # edit %s, which needs at least one table\n", r.File)
	}
	if r.Export != "" {
		steps += fmt.Sprintf("  export %s='...'    # the whole URL that you gave; its password is not in the file\n", r.Export)
	}
	if r.Mirror != nil {
		notes, steps = notes+mirrorNotes(r.Mirror), steps+mirrorSteps(r.Mirror)
	}
	return fmt.Sprintf("Wrote %s with %s.\n%s\nNext:\n%s"+
		"  %[5]s check    # tries connections, keys and rights\n"+
		"  %[5]s plan     # shows what a run would send\n"+
		"  %[5]s run      # sends every row the first time, and then only changes\n"+
		"  %[5]s %[6]s %[7]s\n", r.File, english.Plural(ready, "table", ""), notes, steps, producer, look, r.Tables[max(first, 0)].Table)
}

func mirrorNotes(m *pipeline.ProposedMirror) (notes string) {
	for _, name := range slices.Sorted(maps.Keys(m.Groups)) {
		notes += fmt.Sprintf("  foreign keys make %s the group %s\n", english.WordSeries(m.Groups[name], "and"), name)
	}
	for _, warning := range m.Warnings {
		notes += "  " + warning + "\n"
	}
	return notes
}

func mirrorSteps(m *pipeline.ProposedMirror) (steps string) {
	if m.Export != "" {
		steps += fmt.Sprintf("  export %s='...'    # the whole URL that you gave with --mirror; its password is not in the file\n", m.Export)
	}
	for _, schema := range m.MissingSchemas {
		steps += fmt.Sprintf("  # create the schema %q in the mirror\n", schema)
	}
	return steps
}
