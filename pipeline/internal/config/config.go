// Package config reads producer.yaml and refuses whatever can be seen to be
// wrong from the file alone. It opens no source, state or sink.
//
// A setting is a struct field with a yaml tag; setting.go lists the other tags.
package config

import (
	"time"

	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/schemas"
)

// Config is a checked file, with defaults filled in and all paths absolute.
type Config struct {
	Path          string
	Name          string                `yaml:"name" is:"required"`
	State         string                `yaml:"state" is:"path bucket" default:".producer"`
	S3            S3                    `yaml:"s3"`
	KeepRuns      int                   `yaml:"keep_runs" default:"100" min:"1"`
	KeepSnapshots int                   `yaml:"keep_snapshots" default:"3" min:"1"`
	Memory        int64                 `yaml:"memory" is:"size" default:"128MiB" min:"8MiB"`
	TempDir       string                `yaml:"temp_dir" is:"path"` // empty if not set
	Parallel      int                   `yaml:"parallel" default:"1" min:"1" max:"256"`
	Timeout       time.Duration         `yaml:"timeout" min:"0s"` // 0 for none
	RetryFor      time.Duration         `yaml:"retry_for" default:"2m" min:"0s"`
	LockWait      time.Duration         `yaml:"lock_wait" default:"1m" min:"0s"` // 0 for no limit
	Connections   map[string]Connection `yaml:"connections"`
	Kafka         *Kafka                `yaml:"kafka"`
	Files         *Files                `yaml:"files"`
	Metrics       Metrics               `yaml:"metrics"`
	Tables        []*Table              // in the file's order
	Groups        []*Group              // likewise
}

// IsBucket reports whether a place is an s3:// URL.
func IsBucket(place string) bool { return bucketURL.MatchString(place) }

// S3 says how to reach buckets. What is empty comes from AWS's usual variables, files and roles.
type S3 struct {
	Endpoint  string        `yaml:"endpoint" is:"secret"`
	Region    string        `yaml:"region"`
	AccessKey string        `yaml:"access_key_id" is:"secret"`
	SecretKey string        `yaml:"secret_access_key" is:"secret"`
	Timeout   time.Duration `yaml:"timeout" default:"30s" min:"1s"`
	Unset     error         // as in Connection
}

// Connection is a database.
type Connection struct {
	URL              string            `yaml:"url" is:"required short secret"`
	SessionVariables map[string]string `yaml:"session_variables"`

	// Unset names the environment variables that this part lacks. A command
	// that needs the part must return it; others carry on.
	Unset error
}

// Files is the sink that writes each run as a file.
type Files struct {
	Dir    string `yaml:"dir" is:"required short path bucket"`
	Format string `yaml:"format" default:"avro" oneof:"avro parquet"`
	Start  string `yaml:"start" oneof:"beginning snapshot now"`
}

// Metrics says where Prometheus metrics go.
type Metrics struct {
	File   string `yaml:"file" is:"path"`
	Listen string `yaml:"listen"`
}

// Table is one table, with what it takes from "defaults".
type Table struct {
	Name             string
	Group            *Group // nil if it is in none
	Topic            string `yaml:"topic"` // filled in, and set even without Kafka, since it is the Avro namespace
	Source           Source `yaml:"source" is:"merged"`
	Shape            source.Shape
	Deletes          bool       `yaml:"deletes" default:"true"`
	NewColumns       string     `yaml:"new_columns" default:"publish" oneof:"publish hold fail"`
	MaxDeletePercent float64    `yaml:"max_delete_percent" default:"25" min:"0" max:"100"`
	MaxUpdatePercent *float64   `yaml:"max_update_percent" min:"0" max:"100"` // nil if not set
	GuardMinRows     int64      `yaml:"guard_min_rows" default:"100" min:"0"`
	ReadParallel     int        `yaml:"read_parallel" default:"2" min:"1" max:"64"`
	Weight           int64      `yaml:"weight" min:"1" max:"1000000000000"` // 0 if not set
	SplitBy          string     `yaml:"split_by"`
	Window           *Window    `yaml:"window" is:"merged nullable"`
	Read             string     `yaml:"read" default:"all" oneof:"all changed"`
	FullEvery        *Interval  `yaml:"full_every"` // nil if not set
	CompareTo        *CompareTo `yaml:"compare_to" is:"merged"`
	Targets          []*Target  `yaml:"targets"`
}

// Group is tables that are captured at one moment, and stored together.
type Group struct {
	Name   string
	Tables []*Table // in the order of Config.Tables
}

// Source has exactly one of Table, Query, File and Program, or none and an Unset that says so.
type Source struct {
	Connection       string              `yaml:"connection" with:"table query"`
	Schema           string              `yaml:"schema" is:"blank" with:"table"`
	Table            string              `yaml:"table" not:"query file program"`
	Where            string              `yaml:"where" is:"blank" with:"table"`
	Query            string              `yaml:"query" not:"table file program"`
	File             string              `yaml:"file" is:"path bucket" not:"table query program"`
	Program          string              `yaml:"program" not:"table query file"`
	Format           string              `yaml:"format" oneof:"csv parquet xlsx" with:"file"` // empty to go by the name
	Ready            string              `yaml:"ready" with:"file"`
	Sheet            string              `yaml:"sheet" with:"file"`
	Header           []string            `yaml:"header" with:"file"`
	Trim             *bool               `yaml:"trim" with:"file"` // nil if not set
	SkipRows         map[string][]string `yaml:"skip_rows" is:"blank" with:"file"`
	Delimiter        string              `yaml:"delimiter" with:"file"` // one character, or empty
	Encoding         string              `yaml:"encoding" with:"file"`
	DecimalSeparator string              `yaml:"decimal_separator" oneof:". ," with:"file"`
	Inherited        []string            // those of a format's settings that are from "defaults"
	Unset            error               // as in Connection; covers the topic's name, but not the connection
}

// document is the whole file: a Config, and the settings that end up in it in another form.
type document struct {
	Config   `yaml:",inline"`
	Defaults *tableEntry            `yaml:"defaults" is:"partial"`
	Entries  map[string]*tableEntry `yaml:"tables" is:"required"`
	Members  map[string][]string    `yaml:"groups"`

	MaskSecret  string `yaml:"mask_secret" is:"secret" unset:"SecretUnset"`
	SecretUnset error
}

type tableEntry struct {
	Table   `yaml:",inline"`
	Key     []string             `yaml:"key"`
	Rename  map[string]string    `yaml:"rename" is:"merged"`
	Columns []string             `yaml:"columns"`
	Exclude []string             `yaml:"exclude" not:"columns"`
	Compare []string             `yaml:"compare"`
	Ignore  []string             `yaml:"ignore" not:"compare"`
	Types   map[string]typeEntry `yaml:"types" is:"merged"`
	Mask    map[string]maskEntry `yaml:"mask" is:"merged"`
	Keyless bool                 `yaml:"keyless" default:"false"`
}

type typeEntry struct {
	Type   *schemas.Type `yaml:"type" is:"short"`
	Format string        `yaml:"format"`
	NullIf []string      `yaml:"null_if" is:"blank"`
	Clamp  bool          `yaml:"clamp" default:"false"`

	ReplaceInvalid bool `yaml:"replace_invalid" default:"false"`
}
