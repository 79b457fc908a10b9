package capture

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"slices"

	"github.com/fulldelta/fulldelta/pipeline/internal/archive"
	"github.com/fulldelta/fulldelta/state"
)

const (
	printSize    = 4
	printsAtMost = 100
)

// batches lets one manifest show that a batch is new, in place of those of many runs. The zero value shows nothing.
type batches struct {
	From   int64  `json:"from"`             // every batch since this run is among the prints
	Prints []byte `json:"prints,omitempty"` // oldest first
}

func batchPrint(batch string) []byte {
	sum := sha256.Sum256([]byte(batch))
	return sum[:printSize]
}

// with adds the next run.
func (b batches) with(m *state.Manifest) batches {
	b.From = cmp.Or(b.From, m.Number)
	if m.Batch != "" {
		b.Prints = slices.Concat(b.Prints, batchPrint(m.Batch))
	}
	if extra := len(b.Prints) - printsAtMost*printSize; extra > 0 {
		b.From, b.Prints = max(b.From, m.Number-printsAtMost+1), b.Prints[extra:]
	}
	return b
}

// mayHaveBatch is false only if none of the last runs has the batch.
func mayHaveBatch(ctx context.Context, a *archive.Archive, batch string, among int) (bool, error) {
	m := a.Latest()
	if m == nil {
		return false, nil
	}
	first := max(1, m.Number-int64(among)+1)
	for {
		b := readsOf(m).Batches
		if b.From == 0 || b.From > m.Number || bytes.Contains(b.Prints, batchPrint(batch)) {
			return true, nil
		} else if b.From <= first {
			return false, nil
		}
		earlier, err := a.Run(ctx, b.From-1)
		if err != nil || earlier == nil {
			return true, err
		}
		m = earlier
	}
}
