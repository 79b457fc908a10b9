package pipeline_test

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/pipeline"
)

// The table is large enough to be read in three ranges, and to spill many times in the least memory.
func TestTuningDoesNotChangeTheEvents(t *testing.T) {
	s := postgresSite(t, `CREATE TABLE t (id uuid PRIMARY KEY, n int, v text);
		INSERT INTO t SELECT md5(g::text)::uuid, g, repeat(md5(g::text), 40) FROM generate_series(1, 24000) g`)
	var tunings []struct{ top, table string }
	for _, memory := range []string{"8MiB", "1GiB"} {
		for _, parallel := range [][2]int{{1, 1}, {1, 3}, {2, 2}} {
			tunings = append(tunings, struct{ top, table string }{
				fmt.Sprintf("memory: %s\nparallel: %d\ndefaults: {read_parallel: %d}", memory, parallel[0], parallel[1]),
				fmt.Sprintf("source: {connection: db, table: t}, topic: %s.%d}\n  other: {source: {connection: db, table: t}, columns: id, topic: %[1]s.other%[2]d", s.name, len(tunings)),
			})
		}
	}
	digests := make([]string, len(tunings))
	for day := 1; day <= 2; day++ {
		for i, tuning := range tunings {
			s.top, s.table, s.state = tuning.top, tuning.table, fmt.Sprint("state", i)
			_, err := s.open().Run(t.Context(), pipeline.RunOptions{ChangeTime: march(day)})
			must(t, err)
		}
		s.sql(`DELETE FROM t WHERE n % 100 = 1; UPDATE t SET v = 'x' WHERE n % 100 = 2; INSERT INTO t VALUES (gen_random_uuid(), 0, 'new')`)
	}
	for i := range tunings {
		// Each topic has its own namespace, and so its own fingerprint before every key and value.
		const framing = 10
		var sum [sha256.Size]byte
		records := 0
		must(t, testenv.Records(t.Context(), s.brokers, fmt.Sprint(s.name, ".", i), func(r *kgo.Record) error {
			for n, b := range sha256.Sum256(fmt.Append(nil, string(r.Key[framing:]), string(r.Value[min(framing, len(r.Value)):]), r.Headers)) {
				sum[n] ^= b
			}
			records++
			return nil
		}))
		digests[i] = fmt.Sprintf("%d %x", records, sum)
		equal(t, records, 24000+2*240+240+1)
		equal(t, digests[i], digests[0])
	}
}
