package pipeline

import (
	"context"
	"errors"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/pipeline/internal/capture"
	"github.com/fulldelta/fulldelta/schemas"
)

// Exit codes.
const (
	ExitOK          = 0
	ExitFailed      = 1
	ExitMixed       = 3 // some tables failed, or in different ways
	ExitConfig      = 4
	ExitRefused     = 5
	ExitChanges     = 6 // a plan found some
	ExitDamaged     = 10
	ExitBusy        = 11
	ExitInterrupted = 130
)

// ErrChanges is for a program that wants a plan with changes to end in ExitChanges.
var ErrChanges = errors.New("there are changes to publish")

// ExitCode returns the exit code for an error from this package.
func ExitCode(err error) int {
	var tables tableErrors
	switch {
	case err == nil:
		return ExitOK
	case errors.Is(err, context.Canceled):
		return ExitInterrupted
	case errors.Is(err, ErrChanges):
		return ExitChanges
	case errors.As(err, &tables):
		return tables.code()
	}
	return exitCodes[fault.Kind(err)]
}

var exitCodes = map[error]int{nil: ExitFailed, fault.ErrDamaged: ExitDamaged, fault.ErrConfig: ExitConfig, fault.ErrRefused: ExitRefused, fault.ErrBusy: ExitBusy}

// tableErrors has an entry for each table of a command, nil where it succeeded.
type tableErrors []error

func (e tableErrors) Error() string { return errors.Join(e...).Error() }
func (e tableErrors) Unwrap() error { return errors.Join(e...) }

func (e tableErrors) code() int {
	for _, err := range e {
		if ExitCode(err) != ExitCode(e[0]) {
			return ExitMixed
		}
	}
	return ExitCode(e[0])
}

// Status is how a command ended for one table.
type Status string

// The statuses.
const (
	OK      Status = "ok"
	Refused Status = "refused" // by a guard
	Failed  Status = "failed"
)

// Outcome is the part of a table's result that every command has.
type Outcome struct {
	Status    Status `json:"status"`
	Error     string `json:"error,omitempty"`
	Code      int    `json:"code,omitempty"`      // the table's exit code
	Retryable *bool  `json:"retryable,omitempty"` // the same command may succeed later, with nothing changed

	Remedy *Remedy         `json:"remedy,omitempty"` // nil if none is needed, or a person has to decide
	Would  *schemas.Counts `json:"would,omitempty"`  // the changes that a guard has refused for their numbers
}

// Remedy is shell commands that mend a failure, in order. They are safe to run without judgement.
type Remedy []string

func outcomeOf(err error) Outcome {
	if err == nil {
		return Outcome{Status: OK}
	}
	kind := fault.Kind(err)
	o := Outcome{Status: Failed, Error: err.Error(), Code: ExitCode(err), Retryable: new(kind == nil || errors.Is(kind, fault.ErrBusy) || errors.Is(kind, context.Canceled))}
	if errors.Is(kind, fault.ErrRefused) {
		o.Status = Refused
	}
	if commands := Remedy(fault.Remedy(err)); commands != nil {
		o.Remedy = &commands
	}
	if refusal, ok := errors.AsType[*capture.Refusal](err); ok {
		o.Would = &refusal.Would
	}
	return o
}
