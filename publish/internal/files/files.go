// Package files is the sink that writes each run as an Avro container file. It
// does not know what becomes of the files.
package files

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/internal/store"
	"github.com/fulldelta/fulldelta/schemas"
)

const (
	positionName  = "_position.json"
	pendingName   = ".pending" // one name, so a delivery overwrites what a killed one left
	formatVersion = 1
)

type positionFile struct {
	Format int `json:"format"`
	sink.Mark
}

// valid reports whether the file names a run in full, or is the claim that comes before the first.
func (p positionFile) valid() bool { return p.Run >= 0 && (p.Run == 0) == (p.ID == "") }

type folder struct{ dir string }

// New returns the sink for the folder of one table.
func New(dir string) sink.Sink { return folder{dir} }

func (s folder) Position(ctx context.Context) (sink.Position, error) {
	path := filepath.Join(s.dir, positionName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s.unclaimed()
	} else if err != nil {
		return sink.Position{}, err
	}
	var p positionFile
	if err := json.Unmarshal(text, &p); err != nil || p.Format < 1 || p.Format == formatVersion && !p.valid() {
		return sink.Position{}, fault.Damaged(`%s is damaged; restore it or delete it, and then run "producer repair"`, path)
	} else if p.Format > formatVersion {
		return sink.Position{}, fault.Damaged("%s has format %d, from a newer version; upgrade the producer", path, p.Format)
	}
	// After a crash, the next run's file is simply written again. That must not happen to
	// one that a repair has filled, or to any later one: the position is then an old copy.
	newest, err := s.Trace(ctx)
	if newest.Run > p.Run && p.Run > 0 {
		about := metadataOf(filepath.Join(s.dir, fileName(newest.Run)))
		if id := string(about[runIDKey]); id != "" && (newest.Run > p.Run+1 || about[repairKey] != nil) {
			p.Mark = sink.Mark{Run: newest.Run, ID: id}
		}
	}
	return sink.Position{Mark: p.Mark}, err
}

func fileName(run int64) string { return fmt.Sprintf("%010d.avro", run) }

// unclaimed describes a folder that has no position.
func (s folder) unclaimed() (sink.Position, error) {
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return sink.Position{}, nil
	}
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".avro") {
			return sink.Position{HasData: true}, nil
		}
	}
	return sink.Position{}, err
}

// Trace goes by the name of the newest file.
func (s folder) Trace(context.Context) (trace sink.Trace, err error) {
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return trace, nil
	}
	for _, e := range entries {
		if number, ok := strings.CutSuffix(e.Name(), ".avro"); ok && len(number) >= 10 {
			run, _ := strconv.ParseInt(number, 10, 64) // 0 for a file that is not ours
			trace.Run = max(trace.Run, run)
		}
	}
	return trace, err
}

func (s folder) Prepare(_ context.Context, table *schemas.Table, dry bool) (sink.Limits, error) {
	if _, err := schemas.NewEventCodec(table, schemas.Envelope); err != nil || dry {
		return sink.Limits{}, err
	}
	return sink.Limits{}, os.MkdirAll(s.dir, 0o700)
}

func (s folder) Deliver(ctx context.Context, d *sink.Delivery) error {
	unlock, err := store.Lock(s.dir)
	if err != nil {
		return err
	}
	defer unlock()
	at, err := s.Position(ctx)
	if err != nil {
		return err
	} else if at != d.After {
		return sink.ErrMoved
	}
	// Claim an empty folder first, or a crash after the first file would leave data without a position.
	if at == (sink.Position{}) {
		if err := s.move(sink.Mark{}); err != nil {
			return err
		}
	}
	for i := range d.Runs {
		run := &d.Runs[i]
		if !d.Silent {
			write := func(w io.Writer) error { return writeContainer(ctx, w, d.Mode, run) }
			if err := s.replace(fileName(run.Number), write); err != nil {
				return err
			}
		}
		if err := s.move(run.Mark()); err != nil {
			return err
		}
	}
	return nil
}

func (s folder) move(to sink.Mark) error {
	return s.replace(positionName, func(w io.Writer) error { return json.NewEncoder(w).Encode(positionFile{formatVersion, to}) })
}

// replace makes a file appear whole and durably, or not at all.
func (s folder) replace(name string, write func(io.Writer) error) error {
	pending := filepath.Join(s.dir, pendingName)
	f, err := os.OpenFile(pending, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = write(f)
	if err == nil {
		err = f.Sync()
	}
	err = errors.Join(err, f.Close())
	if err == nil {
		err = os.Rename(pending, filepath.Join(s.dir, name))
	}
	if err != nil {
		_ = os.Remove(pending)
		return fmt.Errorf("writing %s: %w", name, err)
	}
	return store.SyncDir(s.dir)
}
