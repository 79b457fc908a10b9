package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/fulldelta/fulldelta/internal/store"
)

// A verdict settles whether a draft may commit its parts. The draft and Sweep
// both create it only if absent, so just one of them has its way.
type verdict string

const (
	void      verdict = "" // empty, so that it can be stored on a full disk
	mayCommit verdict = "commit\n"
)

// propose stores a verdict on an attempt unless there is one, and reports whether it stands.
func (f folder) propose(ctx context.Context, attempt string, v verdict) (bool, error) {
	name := verdictsDir + attempt
	err := f.put(ctx, name, []byte(v))
	if !errors.Is(err, fs.ErrExist) {
		return err == nil, err
	}
	stored, err := f.readFile(ctx, name)
	return err == nil && verdict(stored) == v, err
}

// Sweep deletes the parts of drafts that have not begun to commit, such as those
// of a killed run, and returns how many. A draft that is still alive then fails
// as busy, so call it only where no other run is expected.
func (h *History) Sweep(ctx context.Context) (removed int, err error) {
	v := h.listing()
	for attempt, names := range v.attempts {
		dead, err := h.files.condemn(ctx, attempt, v.nextSlot())
		for i := 0; dead && err == nil && i < len(names); i++ {
			err = h.files.delete(ctx, names[i])
			if err == nil {
				removed++
			}
		}
		if err != nil {
			return removed, fmt.Errorf("clearing what a killed run left: %w", err)
		}
	}
	return removed, nil
}

// condemn reports whether it has made sure that an attempt never commits.
func (f folder) condemn(ctx context.Context, attempt string, slot int64) (bool, error) {
	stands, err := f.propose(ctx, attempt, void)
	if !stands {
		return false, err
	}
	// Prune deletes verdicts once their slot is taken, so this one counts only if it is still free.
	_, err = f.readFile(ctx, manifestName(slot))
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	return false, err
}

// attemptsAt groups the parts that were written for a slot, finished or not, by attempt.
func attemptsAt(slot int64, names []string) map[string][]string {
	attempts := map[string][]string{}
	for _, name := range names {
		whole, _, _ := strings.Cut(name, store.TempMark)
		if n := numbersIn(partNames, whole); n != nil && n[0] == slot {
			attempt := whole[len(partsDir):strings.LastIndex(whole, "-")]
			attempts[attempt] = append(attempts[attempt], name)
		}
	}
	return attempts
}
