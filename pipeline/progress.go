package pipeline

import "time"

// Progress is what a table is doing at one moment.
type Progress struct {
	Table string
	Phase string    // read, compare or deliver; work for all that counts no rows
	Sink  string    // of a delivery
	Since time.Time // the start of the phase
	Rows  int64     // so far in the phase
	Total int64     // an estimate, which Rows may pass; 0 if there is none

	// Waiting says what the table, or Sink, is held up by, if anything.
	Waiting string
}
