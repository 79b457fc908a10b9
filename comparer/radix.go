package comparer

import (
	"cmp"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/fulldelta/fulldelta/internal/block"
	"github.com/fulldelta/fulldelta/schemas"
)

// entry stands for a row while it is sorted.
type entry struct {
	window uint64
	at     place
}

const (
	entrySize  = 16
	windowSize = 7
	keyGoesOn  = windowSize + 1
	fewEntries = 32 // up to here, insertion beats a radix pass
)

// window packs the first seven bytes of key, padded with zeros, and then its
// length or keyGoesOn. Windows that differ order as their keys do.
func window(key []byte) uint64 {
	if len(key) > windowSize {
		return binary.BigEndian.Uint64(key)&^0xff | keyGoesOn
	}
	w := uint64(len(key))
	for i, b := range key {
		w |= uint64(b) << (56 - 8*i)
	}
	return w
}

// sort fills the index with the rows in order of key, then of arrival.
func (c *chunk) sort() {
	if cap(c.index) < c.rows {
		c.index = make([]entry, 0, c.rows)
	}
	var row schemas.Row
	for number, page := range c.pages {
		for offset := 0; offset < len(page); {
			at := place(number)<<32 | place(offset)
			c.index = append(c.index, entry{at: at})
			offset += c.row(at, &row)
		}
	}
	if c.unsorted {
		c.sortFrom(c.index, 0)
	}
}

// sortFrom sorts entries whose keys agree in their first depth bytes.
func (c *chunk) sortFrom(entries []entry, depth int) {
	var row schemas.Row
	c.row(entries[0].at, &row)
	shared := row.Key[depth:]
	for i := 0; i < len(entries) && len(shared) > 0; i++ {
		c.visit(entries, i, &row)
		shared = shared[:block.SharedPrefix(shared, row.Key[depth:])]
	}
	depth += len(shared)
	for i := range entries {
		c.visit(entries, i, &row)
		entries[i].window = window(row.Key[depth:])
	}
	sortWindows(entries)
	for len(entries) > 0 {
		tied, w := 1, entries[0].window
		for tied < len(entries) && entries[tied].window == w {
			tied++
		}
		switch {
		case tied == 1:
		case byte(w) == keyGoesOn:
			c.sortFrom(entries[:tied], depth+windowSize)
		default:
			slices.SortFunc(entries[:tied], func(a, b entry) int { return cmp.Compare(a.at, b.at) })
		}
		entries = entries[tied:]
	}
}

// sortWindows is an in-place radix sort on the highest eight bits that differ.
// It leaves a range alone as soon as it finds it sorted.
func sortWindows(entries []entry) {
	if len(entries) <= fewEntries {
		insertionSort(entries)
		return
	}
	var differing, descents uint64
	for i := 1; i < len(entries); i++ {
		before, w := entries[i-1].window, entries[i].window
		_, borrow := bits.Sub64(w, before, 0)
		differing, descents = differing|(before^w), descents|borrow
	}
	if descents == 0 {
		return
	}
	start := 0
	for _, end := range distribute(entries, uint(max(bits.Len64(differing)-8, 0))) {
		if end-start > 1 {
			sortWindows(entries[start:end])
		}
		start = end
	}
}

// distribute groups entries by the byte at shift and returns each group's end.
func distribute(entries []entry, shift uint) (ends [256]int) {
	for i := range entries {
		ends[byte(entries[i].window>>shift)]++
	}
	var next [256]int
	for digit := 1; digit < len(ends); digit++ {
		next[digit] = ends[digit-1]
		ends[digit] += ends[digit-1]
	}
	// Every swap settles one entry. The one it displaces waits for the next
	// sweep, so that no swap has to wait for the one before it.
	for unsettled := true; unsettled; {
		unsettled = false
		for digit, end := range &ends {
			for i := next[digit]; i < end; i++ {
				to := &next[byte(entries[i].window>>shift)]
				entries[i], entries[*to] = entries[*to], entries[i]
				*to++
			}
			unsettled = unsettled || next[digit] < end
		}
	}
	return ends
}

func insertionSort(entries []entry) {
	for i := 1; i < len(entries); i++ {
		e, j := entries[i], i
		for ; j > 0 && entries[j-1].window > e.window; j-- {
			entries[j] = entries[j-1]
		}
		entries[j] = e
	}
}
