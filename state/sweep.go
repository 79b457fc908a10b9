package state

import (
	"context"
	"errors"
	"fmt"
	"io"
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
func (h *History) propose(ctx context.Context, attempt string, v verdict) (bool, error) {
	name := h.prefix + verdictsDir + attempt
	err := h.store.Put(ctx, name, func(w io.Writer) error {
		_, err := io.WriteString(w, string(v))
		return err
	})
	if !errors.Is(err, fs.ErrExist) {
		return err == nil, err
	}
	stored, err := h.readFile(ctx, name)
	return err == nil && verdict(stored) == v, err
}

// Sweep deletes the parts of drafts that have not begun to commit, such as those
// of a killed run, and returns how many. A draft that is still alive then fails
// as busy, so call it only where no other run is expected.
func (h *History) Sweep(ctx context.Context) (removed int, err error) {
	v := h.view()
	for attempt, names := range v.attempts {
		dead, err := h.condemn(ctx, attempt, v.nextSlot())
		for i := 0; dead && err == nil && i < len(names); i++ {
			if err = h.store.Delete(ctx, h.prefix+names[i]); err == nil {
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
func (h *History) condemn(ctx context.Context, attempt string, slot int64) (bool, error) {
	if stands, err := h.propose(ctx, attempt, void); !stands {
		return false, err
	}
	// Prune deletes verdicts once their slot is taken, so this one counts only if it is still free.
	_, err := h.readFile(ctx, h.prefix+manifestName(slot))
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

// seal keeps Sweep away from the draft's parts.
func (d *Draft) seal(ctx context.Context) error {
	if len(d.written) == 0 {
		return nil
	}
	stands, err := d.history.propose(ctx, d.attempt, mayCommit)
	if err != nil {
		if now, lookErr := d.history.look(ctx); lookErr == nil && now.nextSlot() > d.slot {
			return d.lost() // the winner pruned the unfinished verdict
		}
		return fmt.Errorf("writing state: %w", err)
	} else if !stands {
		return d.lost()
	}
	return nil
}
