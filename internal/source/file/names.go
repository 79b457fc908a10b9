package file

import (
	"bytes"
	"slices"
	"strings"
	"unicode"
)

// IsPadding is true for white space, and for the byte-order marks that joining files leaves.
func IsPadding(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' }

// Trim returns a cell without its padding.
func Trim(cell []byte) []byte { return bytes.TrimFunc(cell, IsPadding) }

// Fold returns the same text for names that differ only in case or padding.
func Fold(name string) string {
	return strings.ToLower(strings.ToUpper(strings.TrimFunc(name, IsPadding)))
}

// Spell returns the column name for each cell of a header: "" for an empty one. A cell that
// is one of key or others but for case or padding takes that spelling.
func Spell(cells, key, others []string) []string {
	known, spelling := map[string]bool{}, map[string]string{}
	for _, name := range slices.Backward(slices.Concat(key, others)) {
		known[name], spelling[Fold(name)] = true, name
	}
	// A name that the header has exactly is not given to another cell as well.
	names, exact := make([]string, len(cells)), map[string]bool{}
	for i, cell := range cells {
		if !known[cell] {
			cell = strings.TrimFunc(cell, IsPadding)
		}
		names[i], exact[cell] = cell, true
	}
	for i, name := range names {
		if other, ok := spelling[Fold(name)]; ok && !known[name] && !exact[other] {
			names[i] = other
		}
	}
	return names
}
