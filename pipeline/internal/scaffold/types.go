package scaffold

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/cell"
	"github.com/fulldelta/fulldelta/schemas"
)

// reading is a type that a column may have: every cell must have its form, and be parsed by a run.
type reading struct {
	kind   schemas.Kind
	format string
	form   *regexp.Regexp
	doubt  string
	parser *cell.Parser
}

const day = `^(\d{4}[-/]\d\d[-/]\d\d|\d\d?\.\d\d?\.\d{4})`

var (
	looksLikeData = regexp.MustCompile(day + `|^-?(\d{1,3}|\d{5,}|\d+[.,]\d+)$`) // a year may name a column
	slashed       = regexp.MustCompile(`^\d\d?/\d\d?/\d{4}$`)
	slashedTime   = regexp.MustCompile(`^\d\d?/\d\d?/\d{4} `)

	readings = []reading{
		{kind: schemas.Boolean, form: regexp.MustCompile(`^(?i:true|false)$`)},
		{kind: schemas.Date, form: regexp.MustCompile(day + `$`)},
		{kind: schemas.Date, form: slashed, format: "%d/%m/%Y"},
		{kind: schemas.Date, form: slashed, format: "%m/%d/%Y"},
		{kind: schemas.Time, form: regexp.MustCompile(`^\d\d:\d\d:\d\d(\.\d+)?$`)},
		{kind: schemas.Timestamp, form: regexp.MustCompile(day + `[ T][\d:.]+$`)},
		{kind: schemas.Timestamp, form: slashedTime, format: "%d/%m/%Y %H:%M:%S"},
		{kind: schemas.Timestamp, form: slashedTime, format: "%m/%d/%Y %H:%M:%S"},
		{kind: schemas.TimestampTZ, form: regexp.MustCompile(day), doubt: "keeps the instant, but not the offset"},
		{kind: schemas.Number, form: regexp.MustCompile(`^[-(]?(0([.,].*)?|[1-9].*)$`), doubt: "if these are amounts, not codes"},
	}
)

// column is what the cells of a file's column have shown so far.
type column struct {
	name            string
	blanks          bool
	filled, amounts int64 // cells with any text, and those that end in a fraction
	numbers         numbers
	readings        []reading // those that no cell has ruled out
	value           schemas.Value
}

func newColumn(name string) (c *column, err error) {
	c = &column{name: name, readings: slices.Clone(readings)}
	for i, r := range c.readings {
		c.readings[i].parser, err = cell.NewParser(schemas.Type{Kind: r.kind}, source.Spelling{Format: r.format}, cell.Options{})
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *column) see(text []byte) {
	if len(text) == 0 {
		c.blanks = true
		return
	}
	c.filled++
	if i := bytes.IndexAny(text, ".,"); i > 0 && digits(text[:i]) && digits(text[i+1:]) {
		c.amounts++
	}
	plain := c.numbers.see(text)
	c.readings = slices.DeleteFunc(c.readings, func(r reading) bool {
		if plain {
			return r.kind != schemas.Number
		}
		return !r.form.Match(text) || r.parser.Parse(&c.value, text) != nil
	})
}

// numbers describes a column of plain numbers: no leading zero, plus sign, exponent or grouping.
type numbers struct {
	off          bool // a cell is not one
	whole, scale int  // the most digits before and after the mark
	mark         byte
	settled      bool   // some mark cannot be one that groups thousands
	unclear      string // the first number whose mark can
	ragged       bool   // fractions differ in length
	padded       bool   // one ends in a zero that it does not need
}

func (n *numbers) see(text []byte) (plain bool) {
	if n.off {
		return false
	}
	whole, fraction, mark := bytes.TrimPrefix(text, []byte("-")), []byte(nil), byte(0)
	if i := bytes.IndexAny(whole, ".,"); i >= 0 {
		whole, mark, fraction = whole[:i], whole[i], whole[i+1:]
	}
	n.off = !digits(whole) || len(whole) > 1 && whole[0] == '0' || string(text) == "-0" ||
		mark != 0 && (!digits(fraction) || n.mark != 0 && n.mark != mark)
	n.whole = max(n.whole, len(whole))
	if n.off || mark == 0 {
		return !n.off
	}
	if len(fraction) != 3 || len(whole) > 3 || whole[0] == '0' {
		n.settled = true
	} else if n.unclear == "" {
		n.unclear = string(text)
	}
	n.ragged = n.ragged || n.scale > 0 && n.scale != len(fraction)
	n.padded = n.padded || len(fraction) > 1 && fraction[len(fraction)-1] == '0'
	n.mark, n.scale = mark, max(n.scale, len(fraction))
	return true
}

func digits(text []byte) bool {
	return len(text) > 0 && !slices.ContainsFunc(text, func(c byte) bool { return c < '0' || c > '9' })
}

// typ leaves room for larger numbers than the file has.
func (n *numbers) typ() string {
	switch size := n.whole + n.scale; {
	case n.scale == 0 && size <= 18:
		return "long"
	case size <= 15:
		return fmt.Sprintf(`"decimal(18,%d)"`, n.scale)
	case size <= 38:
		return fmt.Sprintf(`"decimal(38,%d)"`, n.scale)
	}
	return "decimal"
}

// proposeTypes types each column that loses nothing by it. The key stays text: a
// later file may bring a code with a letter, and a key's type cannot be changed.
func (t *Table) proposeTypes(columns []*column) {
	marks, needed := map[byte]bool{}, byte(0)
	for _, c := range columns {
		if n := c.numbers; !n.off && n.settled {
			marks[n.mark] = true
		}
	}
	for _, c := range columns {
		n := c.numbers
		line := typeLine{column: c.name, value: n.typ()}
		switch {
		case c.filled == 0, slices.Contains(t.Key, c.name), n.off && len(c.readings) == 0:
			continue
		case n.off:
			line = c.byReading()
		case n.unclear != "" && (!n.settled || len(marks) > 1):
			line.doubt = fmt.Sprintf(`%s may have decimals or thousands; set "decimal_separator" in "source"`, n.unclear)
		case n.ragged && n.padded:
			line.doubt = "if 1.1 and 1.10 mean the same here"
		case n.whole > 18:
			line.doubt = "if these are amounts, not codes"
		case len(marks) == 1 && (n.mark == ',' || n.unclear != ""):
			needed = n.mark
		}
		t.types = append(t.types, line)
	}
	if needed != 0 {
		t.source = append(t.source, fmt.Sprintf(`decimal_separator: "%c"`, needed))
	}
}

func (c *column) byReading() typeLine {
	r := c.readings[0]
	line := typeLine{column: c.name, value: schemas.Type{Kind: r.kind}.String(), doubt: r.doubt}
	if r.format == "" {
		return line
	}
	line.value = fmt.Sprintf("{type: %s, format: %q}", line.value, r.format)
	if len(c.readings) > 1 {
		line.doubt = fmt.Sprintf("or %q; the file does not tell which", c.readings[1].format)
	}
	return line
}
