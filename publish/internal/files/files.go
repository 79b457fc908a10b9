// Package files is the sink that writes each run as an Avro or a Parquet file, in a
// folder or a bucket. It does not know what becomes of the files.
package files

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/store"
	"github.com/fulldelta/fulldelta/schemas"
)

// The names in a file's metadata.
const (
	runIDKey  = "fulldelta.run_id"
	repairKey = "fulldelta.repair"
)

func aboutRun(mode sink.Mode, run *sink.Run) map[string]string {
	about := map[string]string{runIDKey: run.ID}
	if mode.Repair {
		about[repairKey] = "true"
	}
	return about
}

// format is a kind of file.
type format struct {
	write    func(context.Context, io.Writer, sink.Mode, *sink.Run) error
	metadata func(*os.File) map[string]string // nil if it cannot be read
}

// formats are by the ends of their files' names.
var formats = map[string]format{"avro": {writeContainer, containerMetadata}, "parquet": {writeParquet, parquetMetadata}}

// place keeps one table's files and its position. All that it writes but the files starts with "_" or ".".
type place interface {
	fmt.Stringer
	names(ctx context.Context) ([]string, error)
	// someNames is names, or as many of them as the position needs.
	someNames(ctx context.Context) ([]string, error)
	// position returns false if there is none, not even the claim that comes before the first run.
	position(ctx context.Context, newest runFile) (at sink.Mark, found bool, err error)
	create(ctx context.Context) error
	// hold keeps other writers away, if they could do harm.
	hold() (release func(), err error)
	put(ctx context.Context, name string, write func(io.Writer) error) error
	move(ctx context.Context, to sink.Mark) error
}

type fileSink struct {
	place
	format string
}

// New returns the sink for the folder of one table.
func New(dir, format string) sink.Sink { return fileSink{folder{dir}, format} }

// InBucket returns the sink for the objects of one table. url is that of the place, for messages.
func InBucket(objects store.Place, url, table, format string) sink.Sink {
	return fileSink{bucket{objects, strings.TrimSuffix(url, "/") + "/" + table, table + "/"}, format}
}

// runFile is the file of a run, or the zero value for none.
type runFile struct {
	run    int64
	format string
}

func (f runFile) name() string { return fmt.Sprintf("%010d.%s", f.run, f.format) }

func parseRunFile(name string) (f runFile, ours bool) {
	number, ending, _ := strings.Cut(name, ".")
	run, _ := strconv.ParseInt(number, 10, 64) // 0 for a file that is not ours
	_, known := formats[ending]
	return runFile{run, ending}, known && len(number) >= 10 && run >= 1
}

// contents is what the names in a place say.
type contents struct {
	newest  runFile
	hasData bool
	foreign string // a run's file in the other format
}

func (s fileSink) contentsOf(names []string) (c contents) {
	for _, name := range names {
		c.hasData = c.hasData || strings.HasSuffix(name, "."+s.format)
		f, ours := parseRunFile(name)
		if !ours {
			continue
		}
		if f.format != s.format {
			c.foreign = name
		}
		if f.run > c.newest.run {
			c.newest = f
		}
	}
	return c
}

func (s fileSink) Position(ctx context.Context) (sink.Position, error) {
	names, err := s.someNames(ctx)
	if err != nil {
		return sink.Position{}, err
	}
	c := s.contentsOf(names)
	at, found, err := s.position(ctx, c.newest)
	if err == nil && c.foreign != "" {
		err = fault.Config(`%s holds %s, and "format" is %s, so no reader could take the whole folder; put "format" back, name another "dir", or move those files away`, s.place, c.foreign, s.format)
	}
	return sink.Position{Mark: at, HasData: !found && c.hasData}, err
}

// Trace goes by the name of the newest file.
func (s fileSink) Trace(ctx context.Context) (sink.Trace, error) {
	names, err := s.names(ctx)
	return sink.Trace{Run: s.contentsOf(names).newest.run}, err
}

func (s fileSink) Prepare(ctx context.Context, table *schemas.Table, dry bool) (sink.Limits, error) {
	if _, err := schemas.NewEventCodec(table, schemas.Envelope); err != nil || dry {
		return sink.Limits{}, err
	}
	return sink.Limits{}, s.create(ctx)
}

func (s fileSink) Deliver(ctx context.Context, d *sink.Delivery) error {
	release, err := s.hold()
	if err != nil {
		return err
	}
	defer release()
	at, err := s.Position(ctx)
	if err != nil {
		return err
	} else if at != d.After {
		return sink.ErrMoved
	}
	// Claim an empty place first, or a crash after the first file would leave data without a position.
	if at == (sink.Position{}) {
		if err := s.move(ctx, sink.Mark{}); err != nil {
			return err
		}
	}
	for i := range d.Runs {
		run := &d.Runs[i]
		if !d.Silent {
			write := func(w io.Writer) error { return formats[s.format].write(ctx, w, d.Mode, run) }
			if err := s.put(ctx, runFile{run.Number, s.format}.name(), write); err != nil {
				return err
			}
		}
		if err := s.move(ctx, run.Mark()); err != nil {
			return err
		}
	}
	return nil
}
