// Package dbkit holds what all databases share: quoting, listings, and how a
// connection and a read behave. It knows no one database, nor settings or runs.
package dbkit

import "strings"

// Quote returns ident as an SQL identifier that means exactly that name.
func Quote(ident string) string {
	return `"` + strings.ReplaceAll(ident, `"`, `""`) + `"`
}

// Name returns a table's quoted name, with its schema unless that is empty.
func Name(schema, table string) string {
	if schema == "" {
		return Quote(table)
	}
	return Quote(schema) + "." + Quote(table)
}
