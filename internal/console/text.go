// Package console puts logs and progress on stderr, and makes text safe for a
// terminal. It does not know what a table or a run is.
package console

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Printable escapes whatever could control a terminal, in a way that is also
// valid inside a JSON string. Invalid UTF-8 becomes U+FFFD. Line breaks stay.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r == '\n' || unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// OneLine is Printable for text that must not start a line of its own.
func OneLine(text string) string { return strings.ReplaceAll(Printable(text), "\n", `\n`) }

// printableWriter takes whole lines.
type printableWriter struct{ to io.Writer }

func (w printableWriter) Write(line []byte) (int, error) {
	_, err := io.WriteString(w.to, Printable(string(line)))
	return len(line), err
}

// Messages takes joined errors apart. A line break that is left in a message may come from data.
func Messages(err error) []string {
	text, parts := err.Error(), []error{errors.Unwrap(err)}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		parts = joined.Unwrap()
	}
	var all []string
	for _, part := range parts {
		if part == nil {
			continue
		}
		messages := Messages(part)
		if part.Error() == text {
			return messages
		}
		all = append(all, messages...)
	}
	if len(all) > 0 && strings.Join(all, "\n") == text {
		return all
	}
	return []string{text}
}

// Indented is Printable with every line but the first set in, so that none passes for a new message.
func Indented(message string) string {
	return strings.ReplaceAll(Printable(strings.ReplaceAll(message, "\n\t", "\n  ")), "\n", "\n    ")
}
