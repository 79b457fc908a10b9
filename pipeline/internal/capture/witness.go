package capture

import (
	"fmt"
	"net/url"

	"github.com/fulldelta/fulldelta/state"
)

// witness is what a read tells the next one about the source. A part is empty if it
// is not known, as after a run of a release that did not record it.
type witness struct {
	dropped       string // as csv.Past lists it
	names, moment string // as in source.Scan
	comparison    string // a fingerprint of the comparison table's place
	rowKeys       string // a fingerprint of what a keyless table's keys are made from
	files         string // file.Dated's Version
	variables     string // as in source.Scan, so empty for none: no release without it had any
}

// witnessOf takes nil for no run.
func witnessOf(m *state.Manifest) witness {
	if m == nil {
		return witness{}
	}
	parts, _ := url.ParseQuery(m.Witness) // what cannot be read is not known
	return witness{names: parts.Get("names"), moment: parts.Get("at"), comparison: parts.Get("base"),
		variables: parts.Get("vars"), files: parts.Get("files"), dropped: parts.Get("dropped"), rowKeys: parts.Get("row_keys")}
}

// String is stored in manifests and markers.
func (w witness) String() string {
	parts := url.Values{}
	for name, value := range map[string]string{"names": w.names, "at": w.moment, "base": w.comparison, "vars": w.variables, "files": w.files, "dropped": w.dropped, "row_keys": w.rowKeys} {
		if value != "" {
			parts.Set(name, value)
		}
	}
	return parts.Encode()
}

// edit says how the input comes from elsewhere than the last run's rows, if it does.
func edit(last *state.Manifest, in *input) string {
	if last == nil {
		return ""
	}
	differ := func(was, now string) bool { return was != "" && now != "" && was != now }
	was, now, then := last.Origin, in.origin, witnessOf(last)
	switch {
	case differ(last.Source, in.definition):
		return "the source's table, where or query has been edited"
	case differ(was.DB, now.DB):
		return fmt.Sprintf("the connection has been edited: its database was %q and is now %q", was.DB, now.DB)
	case differ(was.Schema, now.Schema):
		return fmt.Sprintf("the table was found in schema %q and is now found in %q, as when the search path has been edited", was.Schema, now.Schema)
	case differ(then.names, in.witness.names):
		return "a name in the source's SQL now leads to another schema, as when the search path has been edited"
	case then.variables != in.witness.variables:
		return `the connection's "session_variables" have been edited`
	case differ(then.comparison, in.witness.comparison):
		return `the table, where, database or schema of "compare_to" has been edited`
	}
	return ""
}
