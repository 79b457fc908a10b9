package schemas

import (
	"fmt"
	"time"
)

// Event is a decoded event. Before and After have a cell for each column of
// the table, or are nil. A flat event has no Origin, and a Before only for a delete.
type Event struct {
	Op            Op
	Run, Seq      int64
	Time          time.Time
	Origin        Origin
	Before, After []Value
}

// record is goavro's form of an Avro record, and of a union that is not null.
type record = map[string]any

// Decode decodes a whole event with goavro, as any consumer would.
func (c *EventCodec) Decode(value []byte) (Event, error) {
	native, rest, err := c.avro.NativeFromBinary(value)
	if err != nil || len(rest) > 0 {
		return Event{}, fmt.Errorf("decoding an event: %w", errMalformed)
	}
	var e Event
	var op string
	top := native.(record)
	if c.format == Flat {
		op, e.After = top["__op"].(string), c.cells(top)
		e.Run, e.Seq, e.Time = top["__run"].(int64), top["__seq"].(int64), time.UnixMilli(top["__ts_ms"].(int64)).UTC()
		if op == Delete.String() {
			e.Before, e.After = e.After, nil
		}
	} else {
		s := top["source"].(record)
		op, e.Before, e.After = top["op"].(string), c.cells(branch(top["before"])), c.cells(branch(top["after"]))
		e.Run, e.Seq, e.Time = s["run"].(int64), s["seq"].(int64), time.UnixMilli(top["ts_ms"].(int64)).UTC()
		e.Origin = Origin{s["version"].(string), s["connector"].(string), s["name"].(string),
			s["db"].(string), s["schema"].(string), s["table"].(string)}
	}
	if len(op) != 1 || e.Before == nil && e.After == nil {
		return Event{}, fmt.Errorf("decoding an event: %w", errMalformed)
	}
	e.Op = Op(op[0])
	return e, nil
}

func branch(native any) any {
	if union, ok := native.(record); ok {
		for _, v := range union {
			return v
		}
	}
	return native
}

func (c *EventCodec) cells(native any) []Value {
	row, ok := native.(record)
	if !ok {
		return nil
	}
	cells := make([]Value, len(c.rows.fields))
	for i, column := range c.rows.table.Columns {
		switch v := branch(row[column.Field]).(type) {
		case nil:
			cells[i].Null = true
		case bool:
			if v {
				cells[i].Int = 1
			}
		case int32:
			cells[i].Int = int64(v)
		case int64:
			cells[i].Int = v
		case float32:
			cells[i].Float = float64(v)
		case float64:
			cells[i].Float = v
		case string:
			cells[i].Bytes = []byte(v)
		case []byte:
			cells[i].Bytes = append([]byte{}, v...)
		}
	}
	return cells
}
