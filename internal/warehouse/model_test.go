package warehouse_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/fulldelta/fulldelta/internal/dev/seed"
	"github.com/fulldelta/fulldelta/internal/sink"
)

// The three modes follow a map through random runs, some of which fall into the same instant.
func TestModesFollowAModel(t *testing.T) {
	onBoth(t, func(t *testing.T, db database) {
		random := seed.Rand(t, 4, 11)
		marked := mirror("marked")
		marked.OnDelete, marked.Status = "mark", "status"
		feeds := []*feed{db.feed(t, changelog("c"), pair...), db.feed(t, mirror("m"), pair...), db.feed(t, marked, pair...), db.feed(t, history("h"), pair...)}
		model, asOf := map[int]string{}, map[string][]string{}
		var log []string
		for range 5 {
			runs := make([][]sink.Run, len(feeds))
			for range 1 + random.IntN(4) {
				step := time.Duration(random.IntN(3)) * time.Minute
				now := feeds[0].now.Add(step).Format(time.TimeOnly)
				var changes []string
				for _, id := range random.Perm(12)[:random.IntN(10)] {
					before, after := model[id], fmt.Sprintf("%d|%s", id, []string{"a", "A", "", "NULL"}[random.IntN(4)])
					switch {
					case before == "":
						log = append(log, after+"|I|"+now)
					case before == after || random.IntN(4) == 0:
						after, log = "", append(log, before+"|D|"+now)
					default:
						log = append(log, after+"|U|"+now)
					}
					model[id], changes = after, append(changes, before+">"+after)
				}
				for i, f := range feeds {
					f.step = step
					runs[i] = append(runs[i], f.run(changes...))
				}
				asOf[now] = live(model)
			}
			for i, f := range feeds {
				must(t, f.deliver(sink.Mode{}, runs[i]...))
			}
			db.want(t, `SELECT * FROM "c"`, log...)
			db.want(t, `SELECT * FROM "m"`, live(model)...)
			db.want(t, `SELECT "id", "v" FROM "marked" WHERE "status" <> 'DELETED'`, live(model)...)
			db.want(t, `SELECT "id", "v" FROM "h" WHERE "to" IS NULL`, live(model)...)
		}
		db.want(t, `SELECT * FROM "h" WHERE "to" <= "from"`)
		for now, rows := range asOf {
			db.want(t, fmt.Sprintf(`SELECT "id", "v" FROM "h" WHERE "from" <= '2024-03-01 %s' AND ("to" IS NULL OR "to" > '2024-03-01 %[1]s')`, now), rows...)
		}
	})
}

func live(model map[int]string) (rows []string) {
	for _, row := range model {
		if row != "" {
			rows = append(rows, row)
		}
	}
	return rows
}
