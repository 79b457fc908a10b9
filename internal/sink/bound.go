package sink

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/schemas"
)

// ErrUnfit marks the refusal of a row that a target cannot hold as it is.
var ErrUnfit = errors.New("a row does not fit the target")

// Unfit reports such a row.
func Unfit(format string, args ...any) error {
	return fault.Mark(ErrUnfit, fault.Refused(format, args...))
}

// Correction says what to do in the source about a change that is unfit.
func Correction(c schemas.Change) string {
	if c.Op() == schemas.Delete {
		return "put the deleted row back with a corrected value, run, and then delete it"
	}
	return "correct the value in the source"
}

// Bound says which values of a column a sink would round, cut or reject. A
// field that is zero sets no bound.
type Bound struct {
	Column string `json:"column"` // as the run names it
	Holder string `json:"holder"` // what the value goes into, for messages

	NotNull bool `json:"not_null,omitempty"`
	NoNUL   bool `json:"no_nul,omitempty"` // text has no U+0000
	Latin1  bool `json:"latin1,omitempty"` // text has nothing above U+00FF

	Enum *Enum `json:"enum,omitempty"`

	Length int  `json:"length,omitempty"` // of bytes, or of any other value's text form
	Unit   Unit `json:"unit,omitempty"`

	Range       *Range  `json:"range,omitempty"`       // of a number, which must then be whole
	Digits      *Digits `json:"digits,omitempty"`      // of a number
	Significant int     `json:"significant,omitempty"` // digits of a number, wherever its point is

	Tick int64 `json:"tick,omitempty"` // the microseconds that a time is a multiple of

	Single bool `json:"single,omitempty"` // a double fits 32 bits
	Finite bool `json:"finite,omitempty"` // neither NaN nor infinite
}

// Enum is the only texts that a column takes.
type Enum struct {
	Labels []string `json:"labels"`
}

// Range is the whole numbers from Least to Greatest, both included.
type Range struct {
	Least    int64 `json:"least"`
	Greatest int64 `json:"greatest"`
}

// Digits is the room in a decimal column, as SQL declares it.
type Digits struct {
	Precision int `json:"precision"`
	Scale     int `json:"scale"`
}

// Unit is what a length counts. The zero Unit is bytes.
type Unit string

// The units of text.
const (
	Characters Unit = "characters"
	UTF16      Unit = "UTF-16 units"
	CESU8      Unit = "CESU-8 bytes"
)

func (u Unit) count(text []byte) int {
	if u == "" {
		return len(text)
	}
	n := len(text)
	if u != CESU8 {
		n = utf8.RuneCount(text)
	}
	for _, c := range text {
		switch {
		case c < 0xf0: // only a character of four bytes becomes a surrogate pair
		case u == UTF16:
			n++
		case u == CESU8:
			n += 2
		}
	}
	return n
}

// cellChecks are the bounds of those columns that a table has.
type cellChecks struct {
	all         []cellCheck
	codec       *schemas.Codec
	deletedRows bool
}

func (l Limits) cellChecks(t *schemas.Table) *cellChecks {
	checks := &cellChecks{codec: schemas.NewCodec(t), deletedRows: l.DeletedRows}
	for _, b := range l.Columns {
		if i := t.Index(b.Column); i >= 0 {
			checks.all = append(checks.all, cellCheck{Bound: b, at: i, key: t.IsKey(i), of: t.Columns[i].Type, labels: b.Enum.set()})
		}
	}
	return checks
}

// decode returns the cells of a change's image, if they are within their bounds.
func (s *cellChecks) decode(c *schemas.Change) ([]schemas.Value, error) {
	cells, err := s.codec.Decode(c.Image())
	if err != nil {
		return nil, err
	}
	whole := s.deletedRows || len(c.After) > 0
	for i := range s.all {
		if check := &s.all[i]; whole || check.key {
			if cause := check.misfit(&cells[check.at]); cause != "" {
				return nil, s.codec.CellError(cells, check.at, Unfit("%s cannot hold the value: %s; alter that column, or %s", check.Holder, cause, Correction(*c)))
			}
		}
	}
	return cells, nil
}

type cellCheck struct {
	Bound
	at   int
	key  bool
	of   schemas.Type
	text []byte

	labels map[string]bool
}

func (e *Enum) set() map[string]bool {
	if e == nil {
		return nil
	}
	set := map[string]bool{}
	for _, label := range e.Labels {
		set[label] = true
	}
	return set
}

// beyondLatin1 returns the first character of text that is above U+00FF, or 0.
func beyondLatin1(text []byte) rune {
	for i, c := range text {
		if c > 0xc3 { // only such a character begins so
			r, _ := utf8.DecodeRune(text[i:])
			return r
		}
	}
	return 0
}

// misfit says why v is out of bounds, or returns "".
func (c *cellCheck) misfit(v *schemas.Value) string {
	switch {
	case v.Null && c.NotNull:
		return "it is NULL"
	case v.Null:
		return ""
	case c.NoNUL && bytes.IndexByte(v.Bytes, 0) >= 0:
		return "it has a NUL character"
	case c.Latin1 && beyondLatin1(v.Bytes) != 0:
		return fmt.Sprintf("it has %q, which the database's encoding, LATIN1, lacks", beyondLatin1(v.Bytes))
	case c.labels != nil && !c.labels[string(v.Bytes)]:
		return fmt.Sprintf("%.60q is none of its labels", v.Bytes)
	case c.Tick > 0 && v.Int%c.Tick != 0:
		return fmt.Sprintf("%s would be rounded", c.form(v))
	case c.Finite && (math.IsNaN(v.Float) || math.IsInf(v.Float, 0)):
		return fmt.Sprintf("it is %s", c.form(v))
	case c.Single && float64(float32(v.Float)) != v.Float && !math.IsNaN(v.Float):
		return fmt.Sprintf("%s would be rounded", c.form(v))
	case c.Length > 0:
		if text := c.form(v); 2*len(text) > c.Length && c.Unit.count(text) > c.Length {
			return fmt.Sprintf("it has %d %s", c.Unit.count(text), cmp.Or(c.Unit, "bytes"))
		}
	case c.Range != nil && (c.of.Kind == schemas.Int || c.of.Kind == schemas.Long) && v.Int >= c.Range.Least && v.Int <= c.Range.Greatest:
	case c.Range != nil || c.Digits != nil || c.Significant > 0:
		if text := c.form(v); !c.holdsNumber(text) {
			return fmt.Sprintf("%.60s would be rounded or is out of range", text)
		}
	}
	return ""
}

func (c *cellCheck) form(v *schemas.Value) []byte {
	if c.of.Kind == schemas.String || c.of.Kind == schemas.Bytes {
		return v.Bytes
	}
	c.text = c.of.Append(c.text[:0], v)
	return c.text
}

// holdsNumber takes a number in plain notation.
func (b *Bound) holdsNumber(text []byte) bool {
	signed, fraction, _ := bytes.Cut(text, []byte("."))
	whole, fraction := bytes.TrimLeft(signed, "-0"), bytes.TrimRight(fraction, "0")
	if b.Range != nil {
		n, err := strconv.ParseInt(string(signed), 10, 64)
		return err == nil && len(fraction) == 0 && n >= b.Range.Least && n <= b.Range.Greatest
	}
	// The places before the point of the first digit, and after it of the last. Either can be negative.
	before, after := len(whole), len(fraction)
	switch {
	case before == 0 && after == 0:
		return true
	case before == 0:
		before = len(bytes.TrimLeft(fraction, "0")) - len(fraction)
	case after == 0:
		after = len(bytes.TrimRight(whole, "0")) - len(whole)
	}
	if b.Digits != nil {
		return after <= b.Digits.Scale && before <= b.Digits.Precision-b.Digits.Scale
	}
	return before+after <= b.Significant
}
