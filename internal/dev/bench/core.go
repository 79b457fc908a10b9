package main

const (
	bare          = "bare read"
	defaultMemory = 128 // MiB
)

func core(t *trial) {
	coreKey(t, "bigint key", t.bigintPair(), 1, 2)
	coreKey(t, "UUID key", t.uuidPair(), 1.3, 2.6)
}

func coreKey(t *trial, key string, p pair, changedLimit, firstLimit float64) {
	read := t.add(key, bare, nil)
	first := t.add(key+", first load", ours, read)
	changed := t.add(key+", 1% changed", ours, read)
	same := t.add(key+", no change", ours, read)
	first.charted, changed.charted = true, true
	var shares, newParts []float64
	var added float64 // in all rounds
	for round := range t.rounds {
		f := t.newFeed()
		t.record(first, round, f.load(p))
		t.record(read, round, t.bareRead(p.v2))
		t.record(changed, round, f.step(p, 0))
		before := f.files(".part")
		t.record(same, round, f.run(counts{}, fromTable(p.v2)))
		for name := range f.files(".part") {
			if _, ok := before[name]; !ok {
				added++
			}
		}
		if t.ok(nil) {
			shares = append(shares, float64(first.samples[round].stored)/float64(read.samples[round].stored))
			newParts = []float64{added}
		}
		f.close()
	}
	t.ratioAtMost(key+": 1% changed, to the bare read", changed.over(read), changedLimit)
	t.ratioAtMost(key+": first load, to the bare read", first.over(read), firstLimit)
	t.ratioAtMost(key+": bytes of one snapshot, to the bare read's", shares, 0.5)
	t.targets = append(t.targets, target{key + ": new parts after no change", "%.0f", newParts, 0})
	t.memoryAtMost(key, defaultMemory, first, changed, same)
}
