// Package nearest suggests what a misspelt name may have meant. It does not
// know what the names stand for.
package nearest

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

const (
	maxListed = 12
	maxLength = 256 // a distance costs the product of two lengths
)

// Hint returns the end of a message about an unknown name: `; did you mean "x"?`
// if a known name is near it, else `; there are a, b, c`, or "" if none is known.
func Hint(name string, known []string) string {
	if len(known) == 0 {
		return ""
	}
	if best, ok := closest(name, known); ok {
		return fmt.Sprintf("; did you mean %q?", best)
	}
	var listed []string
	for _, k := range known[:min(len(known), maxListed)] {
		listed = append(listed, printable(k))
	}
	list := strings.Join(listed, ", ")
	if more := len(known) - len(listed); more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return "; there are " + list
}

// closest ignores case, and allows two edits or a third of the name, but never all of it,
// unless its two letters are swapped.
func closest(name string, known []string) (best string, ok bool) {
	name = strings.ToLower(name)
	length := utf8.RuneCountInString(name)
	allowed := min(max(2, length/3), max(0, length-1))
	for _, k := range known {
		lower := strings.ToLower(k)
		if lower == name {
			return k, true
		}
		if len(name) > maxLength || len(lower) > maxLength {
			continue
		}
		d := levenshtein.ComputeDistance(name, lower)
		if len(name) == 2 && lower == name[1:]+name[:1] {
			d = 1
		}
		if d <= allowed {
			best, ok, allowed = k, true, d-1
		}
	}
	return best, ok
}

// printable quotes a name that would be misread in a list or act on a terminal.
func printable(name string) string {
	quoted := fmt.Sprintf("%.80q", name)
	if name == "" || quoted != `"`+name+`"` || strings.Contains(name, ",") || name != strings.TrimSpace(name) {
		return quoted
	}
	return name
}
