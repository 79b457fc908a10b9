// Package sqldb holds what sources and warehouse targets share of a database:
// connections, quoting, catalogues and the meaning of its errors. It knows
// nothing of rows, runs or settings.
package sqldb

import (
	"errors"
	"strings"
)

// ErrNoTable is in the error for a HANA table or view that does not exist.
var ErrNoTable = errors.New("no table")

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
