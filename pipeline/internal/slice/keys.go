package slice

import (
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/schemas"
)

// Keys turns stored rows into what a source looks them up by. It is not safe for concurrent use.
type Keys struct {
	From []int // as source.Part.LookUpBy

	codec   *schemas.Codec
	columns []int
	origins []origin
}

// NewKeys refuses a key that cannot be looked up exactly, with fault.ErrConfig. A date that the source holds
// as text can be spelt in several ways, so rows are looked up by the key's other columns.
func NewKeys(found source.Found, layout *source.Layout) (*Keys, error) {
	if layout.HasMaskedKey() {
		return nil, fault.Config(`a masked key cannot be looked up in the source, so a row could be taken for deleted; remove "window", and leave out --only`)
	}
	k := &Keys{codec: schemas.NewCodec(layout.Table)}
	for _, i := range layout.Table.Key {
		switch o := originOf(found, layout, i); {
		case o.isSpelledDate():
		case o.reversible():
			k.From, k.columns, k.origins = append(k.From, layout.Fields[i].From), append(k.columns, i), append(k.origins, o)
		default:
			return nil, fault.Config(`the entry under "types" for the key column %q cannot be reversed, as when '007' becomes 7, so a row could be taken for deleted; convert it in a view or a "query" instead`, o.name)
		}
	}
	return k, nil
}

// Of returns a row's key in the source's types, or false if the source cannot hold it.
func (k *Keys) Of(value []byte) (key []schemas.Value, possible bool, err error) {
	cells, err := k.codec.Decode(value)
	if err != nil {
		return nil, false, err
	}
	for n, i := range k.columns {
		was, err := k.origins[n].back(&cells[i])
		if err != nil {
			return nil, false, nil //nolint:nilerr // such a row cannot be there
		}
		key = append(key, was)
	}
	return key, true, nil
}

// Unique reports whether the source's primary key keeps two rows from having one key.
func Unique(found source.Found, layout *source.Layout) bool {
	var exact []string
	for _, i := range layout.Table.Key {
		if originOf(found, layout, i).reversible() {
			exact = append(exact, found.Columns[layout.Fields[i].From].Name)
		}
	}
	return len(found.PrimaryKey) > 0 && !slices.ContainsFunc(found.PrimaryKey, func(name string) bool { return !slices.Contains(exact, name) })
}

// SplitBy returns the source's name of the column that "split_by" names, if no row can pass between its ranges and keep its key.
func SplitBy(name string, found source.Found, layout *source.Layout) (string, error) {
	i, err := Column(layout.Table, `"split_by"`, name)
	if err != nil {
		return "", err
	}
	if !layout.Table.IsKey(i) {
		return "", fault.Config(`"split_by" names %q, which is not in the key, so a row could pass between two ranges unread; name one of %q`, name, layout.Table.KeyNames())
	}
	if o := originOf(found, layout, i); !o.reversible() && !o.isSpelledDate() {
		return "", fault.Config(`"split_by" names %q, whose entry under "types" gives several of the source's values one key; name another key column`, name)
	}
	return found.Columns[layout.Fields[i].From].Name, nil
}
