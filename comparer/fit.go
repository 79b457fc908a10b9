package comparer

import (
	"context"

	"github.com/fulldelta/fulldelta/schemas"
)

// fit returns cursors over all rows, in order of arrival, that can be open
// together within the budget. As far as it must, it spills the chunks still in
// memory and then merges spills.
func fit(ctx context.Context, sorters []*sorter, o Options) ([]cursor, error) {
	for _, s := range sorters {
		if need, spilled := needs(sorters); need <= o.Memory || !spilled {
			break
		}
		if err := s.spillChunk(ctx); err != nil {
			return nil, err
		}
		if err := s.seal(); err != nil {
			return nil, err
		}
		s.chunk = newChunk(0)
	}
	if need, spilled := needs(sorters); need <= o.Memory || !spilled {
		var cursors []cursor
		for _, s := range sorters {
			cursors = append(append(cursors, asCursors(s.spills)...), s.chunk.cursor())
		}
		return cursors, nil
	}
	var spills []*spill
	for _, s := range sorters {
		spills = append(spills, s.spills...)
	}
	for len(spills) > 2 && memoryOf(spills) > o.Memory {
		var err error
		spills, err = mergePass(ctx, spills, o)
		if err != nil {
			return nil, err
		}
	}
	return asCursors(spills), nil
}

// needs returns the memory to merge everything at once, and whether any row is on disk.
func needs(sorters []*sorter) (memory int64, spilled bool) {
	for _, s := range sorters {
		memory += s.chunk.memory() + memoryOf(s.spills)
		spilled = spilled || len(s.spills) > 0
	}
	return memory, spilled
}

// mergePass merges groups of neighbours, which keeps equal keys in order, until
// the spills fit the budget or all have had a turn. If it fails, it closes them all.
func mergePass(ctx context.Context, spills []*spill, o Options) ([]*spill, error) {
	out := spiller{dir: o.TempDir}
	for excess := memoryOf(spills) - o.Memory; excess > 0 && len(spills) > 1; {
		n, saved := nextGroup(spills, o.Memory, excess)
		err := schemas.Each(ctx, &merge{cursors: asCursors(spills[:n])}, func(row schemas.Row) error { return out.add(&row) })
		if err == nil {
			err = out.seal()
		}
		if err != nil {
			closeAll(append(out.spills, spills...))
			return nil, err
		}
		spills, excess = spills[n:], excess-saved
	}
	return append(out.spills, spills...), nil
}

// nextGroup takes at least two spills, and more until they save excess or fill
// the budget. Their writer needs as much memory as the largest of them.
func nextGroup(spills []*spill, budget, excess int64) (n int, saved int64) {
	var readers, writer int64
	for _, s := range spills {
		if n >= 2 && (readers-writer >= excess || readers+s.memory()+max(writer, s.memory()) > budget) {
			break
		}
		n, readers, writer = n+1, readers+s.memory(), max(writer, s.memory())
	}
	return n, readers - writer
}

func memoryOf(spills []*spill) (total int64) {
	for _, s := range spills {
		total += s.memory()
	}
	return total
}

func asCursors(spills []*spill) []cursor {
	cursors := make([]cursor, len(spills))
	for i, s := range spills {
		cursors[i] = s
	}
	return cursors
}
