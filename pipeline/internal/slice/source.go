package slice

import (
	"fmt"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/internal/source/cell"
	"github.com/fulldelta/fulldelta/schemas"
)

// origin is how a column's values are made from a source's.
type origin struct {
	name     string
	from, to schemas.Type
	spelling source.Spelling
}

func originOf(found source.Found, layout *source.Layout, column int) origin {
	c, field := layout.Table.Columns[column], layout.Fields[column]
	o := origin{name: c.Name, from: found.Columns[field.From].Type, to: c.Type}
	if field.Spelling != nil {
		o.spelling = *field.Spelling
	}
	return o
}

var (
	exactNumbers = []schemas.Kind{schemas.Int, schemas.Long, schemas.Decimal, schemas.Number}
	oneText      = []schemas.Kind{schemas.Int, schemas.Long, schemas.UUID} // each value has one, in every database
)

// keepsOrder reports whether the values compare in the source as they do afterwards.
func (o origin) keepsOrder() bool {
	return o.from == o.to || slices.Contains(exactNumbers, o.from.Kind) && slices.Contains(exactNumbers, o.to.Kind)
}

// reversible reports whether each value can have come from only one of the source's, which back then gives.
func (o origin) reversible() bool {
	exact := o.keepsOrder() || o.to.Kind == schemas.String && slices.Contains(oneText, o.from.Kind)
	cut := o.spelling.Typed && o.to.Kind == schemas.Timestamp // of its seventh fractional digit
	return exact && !cut && !o.spelling.Clamp && !o.spelling.ReplaceInvalid
}

// isSpelledDate reports whether the source holds a date as text or as a number.
func (o origin) isSpelledDate() bool {
	return o.spelling.Format != "" && (o.from.Kind == schemas.String || slices.Contains(exactNumbers, o.from.Kind))
}

// back returns a value in the source's type, with bytes of its own. It fails if that has no such value.
func (o origin) back(v *schemas.Value) (schemas.Value, error) {
	text := o.to.Append(nil, v)
	if o.to.Kind == schemas.Decimal && o.from != o.to { // without the zeros of its scale, which an integer would refuse
		var plain schemas.Value
		if err := (schemas.Type{Kind: schemas.Number}).Parse(&plain, text); err != nil {
			return plain, err
		}
		text = plain.Bytes
	}
	return o.parse(text)
}

func (o origin) parse(text []byte) (schemas.Value, error) {
	var was schemas.Value
	err := o.from.Parse(&was, text)
	return was, err
}

// Conditions returns the slice in a source's types. Every error is fault.ErrConfig.
func (s *Slice) Conditions(found source.Found, layout *source.Layout) ([]source.Condition, error) {
	var all []source.Condition
	for _, c := range s.conditions {
		end, err := c.endsFor(originOf(found, layout, c.index))
		if err != nil {
			return nil, fault.Config("%s on column %q: %w", c.setting(), c.Column, err)
		}
		one := source.Condition{From: layout.Fields[c.index].From}
		for _, r := range c.ranges {
			r, err := inSource(r, end)
			if err != nil {
				return nil, fault.Config("%s %.100q: the source's column cannot hold such a value; correct it", c.setting(), c.text)
			}
			one.Ranges = append(one.Ranges, r)
		}
		all = append(all, one)
	}
	return all, nil
}

// endFunc returns one end of a range in the source's type.
type endFunc func(v *schemas.Value, high bool) (schemas.Value, error)

func inSource(r source.Range, end endFunc) (source.Range, error) {
	for i, v := range []**schemas.Value{&r.Low, &r.High} {
		if *v == nil {
			continue
		}
		was, err := end(*v, i == 1)
		if err != nil {
			return r, err
		}
		*v = &was
	}
	return r, nil
}

func (c *condition) endsFor(o origin) (endFunc, error) {
	onlyValues := !c.isWindow() && !slices.ContainsFunc(c.items, func(it item) bool { return it.low != it.high })
	switch {
	case o.isSpelledDate():
		spell, ok := cell.Speller(o.spelling.Format)
		if !ok {
			return nil, fmt.Errorf(`the source holds it in the "format" %q, which does not sort as dates do; choose another column, or read a view that makes it a date`, o.spelling.Format)
		}
		return func(v *schemas.Value, high bool) (schemas.Value, error) {
			return o.parse([]byte(spell(o.to.Time(v), high)))
		}, nil
	case o.keepsOrder(), onlyValues && o.reversible():
		return func(v *schemas.Value, _ bool) (schemas.Value, error) { return o.back(v) }, nil
	case o.from.Kind == schemas.String && (o.to.Kind == schemas.Date || hasClock(o.to)):
		return nil, fmt.Errorf(`the source holds it as text, which can be compared only in one known form; give it a "format" under "types", such as %q`, "%Y-%m-%d")
	}
	return nil, fmt.Errorf(`"types" makes it %s, and the source would compare it as %s; choose another column, or convert it in a view or a "query"`, o.to, o.from)
}
