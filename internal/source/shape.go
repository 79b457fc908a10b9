package source

import (
	"errors"
	"maps"
	"slices"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/schemas"
)

// Shape holds a table's settings for its columns. All names but the keys of
// Rename are those after Rename.
type Shape struct {
	Key              []string // empty for the primary key
	Columns, Exclude []string // what is read
	Compare, Ignore  []string // what is compared
	Rename           map[string]string
	Types            map[string]Override
	Optional         Optional

	Keyless  bool            `json:",omitempty"` // RowKey is the key
	Masks    map[string]Mask `json:",omitempty"`
	Unmasked []string        `json:"-"` // these are meant to have none
	Secret   Secret          `json:"-"` // must be set if a mask hashes
}

// Override is a column's entry under "types".
type Override struct {
	Type *schemas.Type // nil keeps the source's
	Spelling
}

// Rules returns the entry's rules for parsing.
func (o Override) Rules() *Spelling {
	o.Typed = o.Type != nil
	return &o.Spelling
}

// Optional lists, for each setting, the names that need not be columns,
// because they were given for all tables at once.
type Optional struct{ Exclude, Ignore, Rename, Types, Masks []string }

// Layout applies the settings to what a source has. prev is the last run's
// table, or nil. Every error is fault.ErrConfig.
func (s Shape) Layout(found Found, namespace string, prev *schemas.Table) (*Layout, error) {
	names, err := s.renamed(found)
	if err != nil {
		return nil, err
	}
	if err := s.checkNames(found, names); err != nil {
		return nil, err
	}
	if err := s.checkHeader(found, names, prev); err != nil {
		return nil, err
	}
	key, err := s.key(found)
	if err != nil {
		return nil, err
	}
	if err := s.checkMasks(names, key); err != nil {
		return nil, err
	}
	var columns []schemas.Column
	if s.Keyless {
		columns = []schemas.Column{{Name: RowKey, Type: schemas.Type{Kind: schemas.UUID}}}
	}
	from := map[string]int{}
	for i, name := range names {
		if !s.reads(name) {
			continue
		}
		if _, twice := from[name]; twice {
			return nil, fault.Config("the source has two columns called %q; give one another name there", found.Columns[i].Name)
		}
		from[name] = i
		if s.Types[name].ReplaceInvalid && !found.ReplacesInvalid {
			return nil, fault.Config(`column %q has "replace_invalid", which is only for HANA and Parquet; remove it`, name)
		}
		if s.Keyless && name == RowKey {
			return nil, fault.Config(`the source has a column called %q, which "keyless" needs for the key; give it another name with "rename"`, name)
		}
		column := s.column(name, found.Columns[i])
		if mask, masked := s.Masks[name]; masked {
			column = mask.masked(column, s.Secret)
		}
		columns = append(columns, column)
	}
	table, err := schemas.NewTable(namespace, columns, key, prev)
	if err != nil {
		return nil, fault.Config("%w", err)
	}
	if s.Keyless || slices.ContainsFunc(columns, func(c schemas.Column) bool { return c.Mask != "" }) {
		return s.withFinish(table, found, from), nil
	}
	layout := &Layout{Table: table}
	for _, c := range table.Columns {
		layout.Fields = append(layout.Fields, s.field(c, found, from[c.Name]))
	}
	return layout, nil
}

func (s Shape) field(c schemas.Column, found Found, from int) Field {
	field := Field{From: from}
	if override, ok := s.Types[c.Name]; ok || c.Type != found.Columns[from].Type {
		field.Spelling = override.Rules()
	}
	return field
}

func (s Shape) column(name string, from Column) schemas.Column {
	if t := s.Types[name].Type; t != nil && *t != from.Type {
		return schemas.Column{Name: name, Type: *t, Large: from.Large && (t.Kind == schemas.String || t.Kind == schemas.Bytes)}
	}
	return schemas.Column{Name: name, Type: from.Type, Length: from.Length, Large: from.Large}
}

// Compared returns the indexes of t's compared columns, the key's among them,
// or nil if that is all of them.
func (s Shape) Compared(t *schemas.Table) []int {
	var compared []int
	for i, c := range t.Columns {
		if t.IsKey(i) || chosen(c.Name, s.Compare, s.Ignore) {
			compared = append(compared, i)
		}
	}
	if len(compared) == len(t.Columns) {
		return nil
	}
	return compared
}

// SourceNames returns the key's names, and every name that the settings
// mention, optional ones too, as the source spells them.
func (s Shape) SourceNames() (key, all []string) {
	all = slices.Sorted(maps.Keys(s.Rename))
	old := map[string]string{}
	for _, name := range all {
		// Of two renames to one name, the table's own is the one that must exist.
		if _, taken := old[s.Rename[name]]; !taken || !slices.Contains(s.Optional.Rename, name) {
			old[s.Rename[name]] = name
		}
	}
	for i, name := range slices.Concat(s.Key, s.Columns, s.Exclude, s.Compare, s.Ignore, slices.Collect(maps.Keys(s.Types)), slices.Collect(maps.Keys(s.Masks))) {
		if was, ok := old[name]; ok {
			name = was
		}
		all = append(all, name)
		if i < len(s.Key) {
			key = append(key, name)
		}
	}
	slices.Sort(all)
	return key, slices.Compact(all)
}

func chosen(name string, only, except []string) bool {
	return (len(only) == 0 || slices.Contains(only, name)) && !slices.Contains(except, name)
}

func (s Shape) reads(name string) bool { return chosen(name, s.Columns, s.Exclude) }

func (s Shape) newName(name string) string {
	if to, ok := s.Rename[name]; ok {
		return to
	}
	return name
}

// renamed returns the new name of each of found's columns.
func (s Shape) renamed(found Found) ([]string, error) {
	var before, after []string
	was := map[string]string{}
	for _, c := range found.Columns {
		name := s.newName(c.Name)
		if other, taken := was[name]; taken && other != c.Name {
			return nil, fault.Config(`after "rename", columns %q and %q are both called %q; give one another name`, other, c.Name, name)
		}
		was[name] = c.Name
		before, after = append(before, c.Name), append(after, name)
	}
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(s.Rename)) {
		switch to := s.Rename[name]; {
		case slices.Contains(before, name), slices.Contains(s.Optional.Rename, name):
		case slices.Contains(before, to):
			errs = append(errs, fault.Config(`"rename" names %q, which is not a column, though %q is; the source's name goes first`, name, to))
		default:
			errs = append(errs, found.unknown("rename", name, before))
		}
	}
	return after, errors.Join(errs...)
}

// checkNames refuses each name in the settings that is not among names. An
// optional one is refused only if it is a column's old name: passing over that
// would publish a column that was meant to be excluded.
func (s Shape) checkNames(found Found, names []string) error {
	var errs []error
	check := func(setting string, mentioned, optional []string) {
		for _, name := range mentioned {
			switch {
			case slices.Contains(names, name):
			case slices.ContainsFunc(found.Columns, func(c Column) bool { return c.Name == name }):
				errs = append(errs, fault.Config(`%q names %q, a name from before "rename"; write %q`, setting, name, s.Rename[name]))
			case !slices.Contains(optional, name):
				errs = append(errs, found.unknown(setting, name, names))
			}
		}
	}
	check("key", s.Key, nil)
	check("columns", s.Columns, nil)
	check("exclude", s.Exclude, s.Optional.Exclude)
	check("compare", s.Compare, nil)
	check("ignore", s.Ignore, s.Optional.Ignore)
	check("types", slices.Sorted(maps.Keys(s.Types)), s.Optional.Types)
	check("mask", slices.Sorted(maps.Keys(s.Masks)), s.Optional.Masks)
	for _, name := range s.Compare {
		if slices.Contains(names, name) && !s.reads(name) {
			errs = append(errs, fault.Config(`"compare" names %q, which "columns" or "exclude" leaves out; read it, or do not compare it`, name))
		}
	}
	return errors.Join(errs...)
}

// key returns the names of the key's columns, which must be read and compared.
func (s Shape) key(found Found) ([]string, error) {
	if s.Keyless {
		return []string{RowKey}, nil
	}
	key := s.Key
	if len(key) == 0 {
		for _, name := range found.PrimaryKey {
			key = append(key, s.newName(name))
		}
	}
	if len(key) == 0 {
		return nil, fault.Config(`the source has no primary key; name the columns that identify a row in "key" or, if none do, set "keyless: true"`)
	}
	for _, name := range key {
		switch {
		case slices.Contains(s.Exclude, name):
			return nil, fault.Config(`the key column %q cannot be excluded; take it out of "exclude", or choose another "key"`, name)
		case !s.reads(name):
			return nil, fault.Config(`the key column %q is not in "columns"; add it there, or choose another "key"`, name)
		case slices.Contains(s.Ignore, name):
			return nil, fault.Config(`the key column %q cannot be ignored; take it out of "ignore", or choose another "key"`, name)
		}
	}
	return key, nil
}
