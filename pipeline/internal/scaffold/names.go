package scaffold

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"
)

const maxName = 90 // leaves room for a number within the config's 100

var (
	accent   = regexp.MustCompile(`\pM`)
	illegal  = regexp.MustCompile(`[^a-z0-9_]+`)
	reserved = regexp.MustCompile(`^(con|prn|aux|nul|com\d|lpt\d)$`) // by Windows
)

// legal makes text fit to name a folder and a topic.
func legal(text, otherwise string) string {
	text = accent.ReplaceAllString(norm.NFKD.String(strings.ToLower(text)), "")
	text = strings.Trim(illegal.ReplaceAllString(strings.ReplaceAll(text, "ß", "ss"), "_"), "_")
	if reserved.MatchString(text) {
		text += "_" + otherwise
	}
	return cmp.Or(text[:min(len(text), maxName)], otherwise)
}

// names hands out table names whose topics do not collide. To Kafka, the
// markers' topic of "jobs" is the same as the data topic of "jobs_runs".
type names map[string]bool

func (taken names) take(wanted string) string {
	name := wanted
	for n := 2; taken[name] || taken[name+"_runs"]; n++ {
		name = fmt.Sprint(wanted, "_", n)
	}
	taken[name], taken[name+"_runs"] = true, true
	return name
}
