package fault

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

// Data is an operand of Errorf, Config or Refused that comes from a source's rows, or may. Discreet hides it.
type Data []byte

// Aside is such an operand that the message can do without. Discreet leaves it out.
type Aside string

// notShown stands where Discreet has hidden something.
const notShown = "(not shown)"

// verbatim prints as it is, whatever the verb.
type verbatim string

func (v verbatim) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, string(v)) }

// Errorf is fmt.Errorf, and also remembers the message without its Data and Asides.
func Errorf(format string, args ...any) error {
	err, hidden, quotes := fmt.Errorf(format, args...), slices.Clone(args), false
	for i, arg := range args {
		switch arg.(type) {
		case Data:
			hidden[i], quotes = verbatim(notShown), true
		case Aside:
			hidden[i], quotes = verbatim(""), true
		}
	}
	if !quotes {
		return err
	}
	return Quoting(err, err.Error(), fmt.Errorf(format, hidden...).Error())
}

type quoting struct {
	error
	text, instead string
}

func (q quoting) Unwrap() error { return q.error }

// Quoting notes that a text in err's message may hold values of rows, and what Discreet is to say instead.
func Quoting(err error, text, instead string) error {
	if text == "" {
		return err
	}
	return quoting{err, text, instead}
}

type discreet struct {
	message string
	err     error
}

func (d discreet) Error() string { return d.message }
func (d discreet) Unwrap() error { return d.err }

// Discreet returns err, which may be nil, with a message that lacks all that it quotes from a source.
func Discreet(err error) error {
	if err == nil {
		return nil
	}
	if message := hide(err.Error(), err); message != err.Error() {
		return discreet{message, err}
	}
	return err
}

func hide(message string, err error) string {
	switch e := err.(type) { //nolint:errorlint // this walks the tree itself
	case quoting:
		return hide(strings.ReplaceAll(message, e.text, e.instead), e.error)
	case interface{ Unwrap() error }:
		return hide(message, e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, part := range e.Unwrap() {
			message = hide(message, part)
		}
	}
	return message
}
