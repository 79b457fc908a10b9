package schemas

import (
	"bytes"
	"fmt"
)

// Difference is one column in which two runs' tables differ. From is nil for
// an added column and To for a dropped one.
type Difference struct {
	Column   string
	From, To *Type
}

// Compatible reports whether a reader with the new schema can read old events
// and loses nothing: the column was added or widened.
func (d Difference) Compatible() bool {
	return d.From == nil || d.To != nil && d.From.widensTo(*d.To)
}

// Reinterprets reports whether the column's bytes get another meaning while its
// Avro type, and so the schema's fingerprint, stays the same.
func (d Difference) Reinterprets() bool {
	if d.From == nil || d.To == nil || d.From.Kind.primitive() != d.To.Kind.primitive() {
		return false
	}
	return d.From.Kind.primitive() != "string" && (d.From.Kind != d.To.Kind || d.From.Scale != d.To.Scale)
}

// String describes the difference for a message.
func (d Difference) String() string {
	switch {
	case d.From == nil:
		return fmt.Sprintf("column %q (%s) is new", d.Column, d.To)
	case d.To == nil:
		return fmt.Sprintf("column %q is gone", d.Column)
	}
	return fmt.Sprintf("column %q changes from %s to %s", d.Column, d.From, d.To)
}

func (t Type) widensTo(u Type) bool {
	return t.Kind == Int && u.Kind == Long || t.Kind == Float && u.Kind == Double ||
		t.Kind == Decimal && u.Kind == Decimal && t.Scale == u.Scale && t.Precision < u.Precision
}

// Differences lists how next differs from t, matching columns by name.
func (t *Table) Differences(next *Table) (list []Difference) {
	for _, old := range t.Columns {
		if i := next.Index(old.Name); i < 0 {
			list = append(list, Difference{old.Name, &old.Type, nil})
		} else if next.Columns[i].Type != old.Type {
			list = append(list, Difference{old.Name, &old.Type, new(next.Columns[i].Type)})
		}
	}
	for _, c := range next.Columns {
		if t.Index(c.Name) < 0 {
			list = append(list, Difference{c.Name, nil, &c.Type})
		}
	}
	return list
}

// Converter returns a function that rewrites a row's Value from t to next. New
// columns are NULL, and a value that its new type cannot hold exactly is an
// error. A result is valid until the next call.
func (t *Table) Converter(next *Table) func(value []byte) (Row, error) {
	in, out := NewCodec(t), NewCodec(next)
	from := make([]int, len(next.Columns))
	for i, c := range next.Columns {
		from[i] = t.Index(c.Name)
	}
	cells, texts := make([]Value, len(from)), make([][]byte, len(from))
	return func(value []byte) (Row, error) {
		old, err := in.Decode(value)
		if err != nil {
			return Row{}, err
		}
		for i, at := range from {
			if at < 0 || old[at].Null {
				cells[i].Null = true
				continue
			}
			was, now := t.Columns[at].Type, next.Columns[i].Type
			if was == now || was.widensTo(now) {
				cells[i] = old[at]
				continue
			}
			texts[i] = was.Append(texts[i][:0], &old[at])
			if err := now.convert(&cells[i], was, texts[i]); err != nil {
				return Row{}, in.CellError(old, at, err)
			}
		}
		return out.Encode(cells)
	}
}

// convert sets v from the text of a value of another type, if nothing is lost.
func (t Type) convert(v *Value, from Type, text []byte) error {
	switch {
	case from.Kind == String && t.Kind == Bytes && !bytes.HasPrefix(text, []byte(`\x`)):
		v.Null, v.Bytes = false, text
		return nil
	case from.Kind == Date && t.Kind == Timestamp:
		text = append(text, "T00:00:00"...)
	case from.Kind == Timestamp && t.Kind == Date:
		text = bytes.TrimSuffix(text, []byte("T00:00:00"))
	case from.Kind != String && (t.Kind == Int || t.Kind == Long):
		var space [48]byte
		if d, ok := scanDecimal(space[:0], text); ok {
			text = d.appendPlain(text[:0])
		}
	}
	if err := t.Parse(v, text); err != nil {
		return err
	}
	var space [48]byte
	if from.Kind != String && (t.Kind == Float || t.Kind == Double) && !sameNumber(text, t.Append(space[:0], v)) {
		return t.rangeError()
	}
	return nil
}
