package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/schemas"
)

// ErrRepair marks damage to a sink that "repair" mends. The pipeline adds that advice.
var ErrRepair = errors.New("the sink needs a repair")

// NeedsRepair reports such damage.
func NeedsRepair(format string, args ...any) error {
	return fault.Mark(ErrRepair, fault.Damaged(format, args...))
}

// SampleKeys is how many keys a message gives as examples.
const SampleKeys = 5

// Difference is what it takes to turn some rows into others.
type Difference struct {
	schemas.Counts
	Had     int64                   // rows before
	Samples map[schemas.Op][]string // up to SampleKeys of each, as Codec.KeyText gives them
	Strays  int64                   // surplus rows that may be someone else's, and so are not among the deletes
}

// Note counts a change of rows that the codec reads.
func (d *Difference) Note(codec *schemas.Codec, c schemas.Change) {
	op := c.Op()
	d.Add(op)
	count := d.Inserts
	switch op {
	case schemas.Update:
		count = d.Updates
	case schemas.Delete:
		count = d.Deletes
	}
	if count > SampleKeys {
		return
	}
	if d.Samples == nil {
		d.Samples = map[schemas.Op][]string{}
	}
	d.Samples[op] = append(d.Samples[op], codec.KeyText(c.Image()))
}

// String describes the rows that were found.
func (d Difference) String() string {
	keys := slices.Concat(d.Samples[schemas.Insert], d.Samples[schemas.Update], d.Samples[schemas.Delete])
	return fmt.Sprintf("%d rows are missing, %d differ and %d are surplus (keys such as %s)", d.Inserts, d.Updates, d.Deletes, strings.Join(keys, ", "))
}

// Comparable is a sink whose rows can be compared with a snapshot: a mirror, or a history's current versions.
type Comparable interface {
	// Compare changes nothing. It returns ErrMoved unless the sink is at r.After.
	Compare(ctx context.Context, r *Repair) (Difference, error)

	// Repair writes only the difference and moves the position to the snapshot's run, all
	// or nothing. An error from approve, which comes before any write, is returned as it is.
	Repair(ctx context.Context, r *Repair, approve func(Difference) error) (Difference, error)
}

// Repair is what a sink should hold.
type Repair struct {
	After      Position // where the sink is expected to be
	Snapshot   Run      // its Changes are inserts of all rows
	BeganEmpty bool     // the state says so, for a sink that has lost its own record of that
}

// Traceable is a sink that cannot be compared, but whose data may show how far it has got.
type Traceable interface {
	// Trace looks at the newest data. It returns the zero Trace if that does not tell.
	Trace(ctx context.Context) (Trace, error)
}

// Trace names the newest run that has left data in a sink, by its number or by its exact change time.
type Trace struct {
	Run  int64
	Time time.Time
}
