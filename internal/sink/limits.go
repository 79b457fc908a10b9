package sink

import (
	"bytes"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/schemas"
)

// Limits is what a sink cannot take. A run stores each sink's limits, so that
// the next run can be checked against them while the sink is down.
type Limits struct {
	EventBytes int  `json:"event_bytes,omitempty"` // 0 for no limit
	OneImage   bool `json:"one_image,omitempty"`   // an update's event has no before image

	Columns     []Bound `json:"columns,omitempty"`
	DeletedRows bool    `json:"deleted_rows,omitempty"` // a delete's whole row is written, not only its key

	// Passed, if not nil, is kept up by the gate. It can spare the sink's Try a second look at the run.
	Passed *Extent `json:"-"`
}

// Extent is the number of some changes, and the bytes of their largest key and row.
type Extent struct {
	Changes  int64
	Key, Row int
}

// Upper bounds on what is sent beside the rows: the batch and record headers,
// framing and envelope of an event and its tombstone, and what a key column
// can take in Avro beyond its sort key.
const (
	eventOverhead     = 400
	keyColumnOverhead = 21
)

// weight is the part of an event's size that differs between the changes of one run.
func weight(c *schemas.Change, oneImage bool) int {
	if oneImage && len(c.After) > 0 {
		return 2*len(c.Key) + len(c.After)
	}
	return 2*len(c.Key) + len(c.Before) + len(c.After)
}

// Largest keeps copies of those of a run's changes that make the largest event, one for
// each format. Limits that are learnt later fit all of the changes if they fit these.
type Largest [2]schemas.Change

// Note looks at a change.
func (l *Largest) Note(c schemas.Change) {
	both, one := weight(&c, false) > weight(&l[0], false), weight(&c, true) > weight(&l[1], true)
	if !both && !one {
		return
	}
	kept := schemas.Change{Key: bytes.Clone(c.Key), Before: bytes.Clone(c.Before), After: bytes.Clone(c.After)}
	if both {
		l[0] = kept
	}
	if one {
		l[1] = kept
	}
}

// Gate returns a check of run's changes against the limits. It is not safe for
// concurrent use, and its errors name the key.
func (l Limits) Gate(run *schemas.Run) func(schemas.Change) error {
	size, cells := l.sizeCheck(run), l.cellChecks(run.Table)
	return func(c schemas.Change) error {
		if err := size.check(&c); err != nil || len(cells.all) == 0 {
			return err
		}
		_, err := cells.decode(&c)
		return err
	}
}

// Decoder is Gate for a caller that needs the cells of each change's image. They are valid until its next call.
func (l Limits) Decoder(run *schemas.Run) func(schemas.Change) ([]schemas.Value, error) {
	size, cells := l.sizeCheck(run), l.cellChecks(run.Table)
	return func(c schemas.Change) ([]schemas.Value, error) {
		if err := size.check(&c); err != nil {
			return nil, err
		}
		return cells.decode(&c)
	}
}

// sizeCheck is the part of a gate that looks at no cell.
type sizeCheck struct {
	Limits
	table *schemas.Table
	fixed int // the bytes that all of a run's events have
}

func (l Limits) sizeCheck(run *schemas.Run) *sizeCheck {
	o := run.Origin
	fixed := eventOverhead + 2*keyColumnOverhead*len(run.Table.Key) + len(o.Version+o.Connector+o.Name+o.DB+o.Schema+o.Table)
	return &sizeCheck{l, run.Table, fixed}
}

func (s *sizeCheck) check(c *schemas.Change) error {
	if size := s.fixed + weight(c, s.OneImage); s.EventBytes > 0 && size > s.EventBytes {
		return fault.Refused(`the event for key %s needs %d bytes, and the topic takes %d; raise the topic's max.message.bytes, or leave large columns out with "exclude"`,
			schemas.NewCodec(s.table).KeyText(c.Image()), size, s.EventBytes)
	}
	if e := s.Passed; e != nil {
		e.Changes, e.Key, e.Row = e.Changes+1, max(e.Key, len(c.Key)), max(e.Row, len(c.Image()))
	}
	return nil
}
