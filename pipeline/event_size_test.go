package pipeline_test

import (
	"fmt"
	"testing"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/pipeline"
)

// A new topic's limit, of about 1 MiB, is known only after the comparison. Row 1 is
// the largest change with both its images, and row 2 the largest with one.
func TestANewTopicsLimitIsHeldAgainstTheEventsOfItsFormat(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		format         string
		update, insert int // KiB of each image
		refused        string
	}{
		"flat, the insert is too large":     {"flat", 700, 1100, `key "2"`},
		"flat, both fit":                    {"flat", 700, 900, ""},
		"envelope, the update is too large": {"envelope", 700, 900, `key "1"`},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.RequireServers(t)
			s := csvSite(t)
			s.database = testenv.Postgres(t)
			s.sql(fmt.Sprintf(`CREATE TABLE known AS SELECT '1'::text id, repeat('x', %d) v`, c.update<<10))
			s.kafka += ", format: " + c.format
			s.table += ", compare_to: {connection: db, table: known}"
			s.csv("1," + incompressible(1, c.update<<10) + " 2," + incompressible(2, c.insert<<10))
			if c.refused == "" {
				s.run("u 1", "c 2")
			} else {
				s.refuses(pipeline.ExitRefused, c.refused, "max.message.bytes")
			}
		})
	}
}
