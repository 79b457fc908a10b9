package state

import "sort"

// listing is what the names of its files and the newest manifest say of a history.
type listing struct {
	seats  []seat // of all runs but the unlisted ones, ascending
	older  unlisted
	latest *Manifest
	pruned watermark

	pending  *pending            // nil unless an entry is in the free slot
	attempts map[string][]string // the parts in the free slot
	verdicts map[string]bool     // the attempts that have one
}

// unlisted counts the manifests at the start of a history that a listing has passed over.
type unlisted struct {
	runs    int
	aborted int64
}

// runs counts all that there are.
func (v listing) runs() int { return v.older.runs + len(v.seats) }

// aborted counts the entries that lie below the runs.
func (v listing) aborted() int64 { return v.older.aborted + abortedIn(v.seats) }

// pending is the newest entry in the free slot.
type pending struct {
	entry
	at      seat
	aborted bool // or else undecided
}

func (v listing) isPending(attempt string) bool {
	return v.pending != nil && v.pending.Attempt == attempt
}

// number returns the i'th run's number, which the next run's slot gives away.
func (v listing) number(i int) int64 {
	if i == len(v.seats)-1 {
		return v.latest.Number
	}
	return v.seats[i+1].Slot - 1
}

// index returns the position of the first run numbered n or higher. The listing has to reach n.
func (v listing) index(n int64) int {
	return sort.Search(len(v.seats), func(i int) bool { return v.number(i) >= n })
}

// nextSlot is where the next run has to be committed.
func (v listing) nextSlot() int64 {
	if v.latest == nil {
		return 1
	}
	return v.latest.Number + 1
}

// nextSeat is where a writer starts. If an entry is there, the writer has to abort it and go on to the next generation.
func (v listing) nextSeat() seat {
	if v.pending != nil {
		return v.pending.at
	}
	return seat{Slot: v.nextSlot()}
}

// abortedIn counts the entries that lie below some seats.
func abortedIn(seats []seat) (n int64) {
	for _, s := range seats {
		n += s.Generation
	}
	return n
}
