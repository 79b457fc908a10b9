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
	"strings"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/store"
	"github.com/fulldelta/fulldelta/publish"
	"github.com/fulldelta/fulldelta/schemas"
)

const (
	positionName  = "_position.json"
	pendingName   = ".pending" // one name, so a delivery overwrites what a killed one left
	formatVersion = 1
)

type positionFile struct {
	Format int `json:"format"`
	publish.Mark
}

// valid reports whether the file names a run in full, or is the claim that comes before the first.
func (p positionFile) valid() bool { return p.Run >= 0 && (p.Run == 0) == (p.ID == "") }

type sink struct{ dir string }

// New returns the sink for the folder of one table.
func New(dir string) publish.Sink { return sink{dir} }

func (s sink) Position(context.Context) (publish.Position, error) {
	path := filepath.Join(s.dir, positionName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return s.unclaimed()
	} else if err != nil {
		return publish.Position{}, err
	}
	var p positionFile
	if err := json.Unmarshal(text, &p); err != nil || p.Format < 1 || p.Format == formatVersion && !p.valid() {
		return publish.Position{}, fault.Damaged(`%s is damaged; restore it, or delete it and set "start" under "files"`, path)
	} else if p.Format > formatVersion {
		return publish.Position{}, fault.Damaged("%s has format %d, from a newer version; upgrade the producer", path, p.Format)
	}
	return publish.Position{Mark: p.Mark}, nil
}

// unclaimed describes a folder that has no position.
func (s sink) unclaimed() (publish.Position, error) {
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return publish.Position{}, nil
	}
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".avro") {
			return publish.Position{HasData: true}, nil
		}
	}
	return publish.Position{}, err
}

func (s sink) Prepare(_ context.Context, table *schemas.Table, dry bool) (publish.Limits, error) {
	if _, err := schemas.NewEventCodec(table, schemas.Envelope); err != nil || dry {
		return publish.Limits{}, err
	}
	return publish.Limits{}, os.MkdirAll(s.dir, 0o700)
}

func (s sink) Deliver(ctx context.Context, d *publish.Delivery) error {
	unlock, err := store.Lock(s.dir)
	if err != nil {
		return err
	}
	defer unlock()
	at, err := s.Position(ctx)
	if err != nil {
		return err
	} else if at != d.After {
		return publish.ErrMoved
	}
	// Claim an empty folder first, or a crash after the first file would leave data without a position.
	if at == (publish.Position{}) {
		if err := s.move(publish.Mark{}); err != nil {
			return err
		}
	}
	for i := range d.Runs {
		run := &d.Runs[i]
		if !d.Silent {
			write := func(w io.Writer) error { return writeContainer(ctx, w, d.Mode, run) }
			if err := s.replace(fmt.Sprintf("%010d.avro", run.Number), write); err != nil {
				return err
			}
		}
		if err := s.move(run.Mark()); err != nil {
			return err
		}
	}
	return nil
}

func (s sink) move(to publish.Mark) error {
	return s.replace(positionName, func(w io.Writer) error { return json.NewEncoder(w).Encode(positionFile{formatVersion, to}) })
}

// replace makes a file appear whole and durably, or not at all.
func (s sink) replace(name string, write func(io.Writer) error) error {
	pending := filepath.Join(s.dir, pendingName)
	f, err := os.OpenFile(pending, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err = write(f); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(pending, filepath.Join(s.dir, name))
	}
	if err != nil {
		_ = os.Remove(pending)
		return fmt.Errorf("writing %s: %w", name, err)
	}
	return store.SyncDir(s.dir)
}
