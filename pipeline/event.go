package pipeline

import (
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/fulldelta/fulldelta/schemas"
)

// Event is a change, decoded for reading.
type Event struct {
	ID        string    `json:"id"`
	Op        string    `json:"op,omitempty"` // c, u, d or r; none for a tombstone
	Run       int64     `json:"run,omitempty"`
	Time      time.Time `json:"time,omitzero"`
	Key       Cells     `json:"key"`
	Before    Cells     `json:"before"`
	After     Cells     `json:"after"`
	Tombstone bool      `json:"tombstone,omitempty"`
	Replay    bool      `json:"replay,omitempty"`
	*Place              // nil for an event that was not read from a topic
}

// Place is where a record is in its topic.
type Place struct {
	Partition int   `json:"partition"`
	Offset    int64 `json:"offset"`
}

// Cell is one column's value, in the text form of schemas.Type.Append.
type Cell struct {
	Column string
	Type   schemas.Type
	Null   bool
	Text   string
	finite bool
}

// Cells is a row or a key. In JSON it is an object, or null, in which booleans,
// integers and finite floats stand bare and all else is a string.
type Cells []Cell

// MarshalJSON keeps the order of the columns.
func (cells Cells) MarshalJSON() ([]byte, error) {
	if cells == nil {
		return []byte("null"), nil
	}
	out := []byte{'{'}
	for i, c := range cells {
		if i > 0 {
			out = append(out, ',')
		}
		name, _ := json.Marshal(c.Column)
		value, _ := json.Marshal(c.Text)
		switch k := c.Type.Kind; {
		case c.Null:
			value = []byte("null")
		case k == schemas.Boolean, k == schemas.Int, k == schemas.Long, (k == schemas.Float || k == schemas.Double) && c.finite:
			value = []byte(c.Text)
		}
		out = append(append(append(out, name...), ':'), value...)
	}
	return append(out, '}'), nil
}

func cellOf(column schemas.Column, v *schemas.Value) Cell {
	c := Cell{Column: column.Name, Type: column.Type, Null: v.Null, finite: !math.IsNaN(v.Float) && !math.IsInf(v.Float, 0)}
	if !v.Null {
		c.Text = string(column.Type.Append(nil, v))
	}
	return c
}

func rowCells(t *schemas.Table, values []schemas.Value) (cells Cells) {
	for i := range values {
		cells = append(cells, cellOf(t.Columns[i], &values[i]))
	}
	return cells
}

func keyCells(t *schemas.Table, values []schemas.Value) (cells Cells) {
	for _, i := range t.Key {
		cells = append(cells, cellOf(t.Columns[i], &values[i]))
	}
	return cells
}

// decodeChange returns the event that a consumer gets for a run's change.
func decodeChange(codec *schemas.EventCodec, run *schemas.Run, seq int64, op schemas.Op, c schemas.Change) (Event, error) {
	return decodeEvent(run.Table, codec, codec.Events(run).Append(nil, seq, op, &c))
}

// decodeEvent decodes an event's Avro binary.
func decodeEvent(t *schemas.Table, codec *schemas.EventCodec, value []byte) (Event, error) {
	e, err := codec.Decode(value)
	if err != nil {
		return Event{}, err
	}
	image := e.After
	if image == nil {
		image = e.Before
	}
	id := fmt.Sprint(e.Run, ":", e.Seq)
	if e.Op == schemas.Read {
		id = fmt.Sprint(e.Run, ":s:", e.Seq)
	}
	return Event{ID: id, Op: e.Op.String(), Run: e.Run, Time: e.Time, Key: keyCells(t, image), Before: rowCells(t, e.Before), After: rowCells(t, e.After)}, nil
}
