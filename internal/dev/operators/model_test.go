//go:build unix

package operators

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A row has its values as text, and no entry for a NULL.
type row map[string]string

func (r row) key() int { return must(strconv.Atoi(r["id"])) }

func (r row) only(columns []string) row {
	kept := row{}
	for _, c := range columns {
		if value, ok := r[c]; ok {
			kept[c] = value
		}
	}
	return kept
}

// same compares rows, either of which may be absent.
func same(a, b row, columns []string) bool {
	return (a == nil) == (b == nil) && !slices.ContainsFunc(columns, func(c string) bool { return a[c] != b[c] })
}

func parseRow(text string) row {
	var cells map[string]json.RawMessage
	check(json.Unmarshal([]byte(text), &cells))
	r := row{}
	for name, cell := range cells {
		if string(cell) != "null" {
			r[name] = strings.Trim(string(cell), `"`)
		}
	}
	return r
}

// A run is what a stored run must hold. The product tells only that it exists, and its
// number, time, base and parent. Its rows are worked out from the source and the settings.
type run struct {
	Number   int64  `json:"run"`
	ID       string `json:"run_id"`
	ParentID string `json:"parent"`
	Base     string
	Time     time.Time

	parent *run
	rows   map[int]row
	since  map[string]time.Time // when each column last appeared
	reading
}

// reading is how a run read the source.
type reading struct {
	columns          []string
	selection, types string
}

func typesOf(w *world) string { return w.shop.types.String() + w.table["types"] }

// before returns a key's row in the run before, in this run's columns.
func (r *run) before(key int) row {
	if r.parent == nil || r.parent.rows[key] == nil {
		return nil
	}
	return r.parent.rows[key].only(r.columns)
}

// changed returns the keys that the run changes in any of these columns.
func (r *run) changed(columns []string) []int {
	keys := keysOf(r.rows)
	if r.parent != nil {
		keys = keysOf(r.rows, r.parent.rows)
	}
	return slices.DeleteFunc(keys, func(key int) bool { return same(r.before(key), r.rows[key], columns) })
}

// chronicle is every run that was ever stored, also in a state that is lost by now.
type chronicle struct {
	runs []*run // in the order in which they were found
	head *run   // the newest in the state; nil if there is none
	flat bool   // the topic has held flat records
}

func (c *chronicle) find(fits func(*run) bool) *run {
	for _, r := range slices.Backward(c.runs) {
		if fits(r) {
			return r
		}
	}
	return nil
}

func (c *chronicle) byID(id string) *run { return c.find(func(r *run) bool { return r.ID == id }) }

// at returns the run with this change time.
func (c *chronicle) at(t time.Time) *run { return c.find(func(r *run) bool { return r.Time.Equal(t) }) }

// asOf returns the last run up to a time.
func (c *chronicle) asOf(t time.Time) *run {
	return c.find(func(r *run) bool { return !r.Time.After(t) })
}

// readState moves the head to the state's newest run, and returns the runs that are new, still without rows.
func (c *chronicle) readState(folder string) (added []*run) {
	files, _ := os.ReadDir(filepath.Join(folder, "runs")) // there may be no state
	c.head = nil
	for _, file := range slices.Backward(files) {
		if filepath.Ext(file.Name()) != ".json" {
			continue
		}
		r := &run{}
		check(json.Unmarshal(must(os.ReadFile(filepath.Join(folder, "runs", file.Name()))), r))
		known := c.byID(r.ID)
		c.head = cmp.Or(c.head, known, r)
		if known != nil {
			break
		}
		added = slices.Insert(added, 0, r)
	}
	return added
}

// recordRuns works out the runs that a command has stored.
func recordRuns(w *world, c command) []*run {
	added := w.readState(w.state.path())
	for _, r := range added {
		r.parent = w.byID(r.ParentID)
		switch {
		case r.Base == "repair" && r.parent != nil:
			r.rows, r.reading = r.parent.rows, r.parent.reading
		case r.Base == "recovered" && w.topic.newest != nil: // a delivery that was cut short
			r.rows, r.reading = w.topic.rows(w.topic.newest), w.topic.newest.reading
		case c.verb() == "run" || c.verb() == "revert":
			capture(w, r, c)
			judgeGuards(w, r, c)
		default:
			fail(falseEvent, "%s has stored run %d, with the base %q", c.line, r.Number, r.Base)
		}
		r.since = map[string]time.Time{}
		last := cmp.Or(r.parent, w.asOf(r.Time), &run{})
		for _, column := range r.columns {
			r.since[column] = cmp.Or(last.since[column], r.Time)
		}
		w.runs = append(w.runs, r)
		w.say("      (run %d, %s: %d rows, changes to %v)", r.Number, r.Base, len(r.rows), r.changed(r.columns))
		noteRun(w, r)
	}
	return added
}

// capture gives a run the rows that docs/configuration.md says it has.
func capture(w *world, r *run, c command) {
	r.rows = map[int]row{}
	if c.back != nil {
		r.reading = r.parent.reading
		for key, old := range c.back.rows {
			r.rows[key] = old.only(r.columns)
		}
		return
	}
	r.reading = reading{columnsOf(w, r.parent, c), w.selection().String(), typesOf(w)}
	compared := slices.DeleteFunc(slices.Clone(r.columns), func(column string) bool {
		return slices.Contains(w.table.list("ignore"), column) || w.table["compare"] != "" && !slices.Contains(w.table.list("compare"), column)
	})
	for _, now := range w.shop.read(w.source["where"]) {
		if w.table["rename"] != "" && now["tag"] != "" {
			now["badge"] = now["tag"]
		}
		key := now.key()
		r.rows[key] = now.only(r.columns)
		if r.Base != "baseline" && same(r.before(key), now, compared) {
			r.rows[key] = r.before(key)
		}
	}
	if w.table["deletes"] == "false" && r.Base != "baseline" && r.parent != nil {
		for key := range r.parent.rows {
			if r.rows[key] == nil {
				r.rows[key] = r.before(key)
			}
		}
	}
}

// columnsOf returns the columns of the run that the command would store after last.
func columnsOf(w *world, last *run, c command) (columns []string) {
	asked := slices.Concat(w.table.list("columns"), w.table.list("compare"))
	holds := w.table["new_columns"] == "hold" && last != nil && !c.has("--allow-schema-change")
	for _, column := range keysOf(w.shop.types) {
		if column == "tag" && w.table["rename"] != "" {
			column = "badge"
		}
		switch {
		case slices.Contains(w.table.list("exclude"), column):
		case w.table["columns"] != "" && !slices.Contains(w.table.list("columns"), column):
		case holds && !slices.Contains(last.columns, column) && !slices.Contains(asked, column):
		default:
			columns = append(columns, column)
		}
	}
	return columns
}

// counts returns a run's updates and deletes.
func (r *run) counts() (updates, deletes int) {
	for _, key := range r.changed(r.columns) {
		if r.rows[key] == nil {
			deletes++
		} else if r.before(key) != nil {
			updates++
		}
	}
	return updates, deletes
}

// judgeGuards fails if a run was stored that a guard should have refused.
func judgeGuards(w *world, r *run, c command) {
	if r.parent == nil || r.Base == "baseline" {
		return
	}
	over := func(n int, setting, otherwise string) bool {
		least := must(strconv.Atoi(cmp.Or(w.table["guard_min_rows"], "100")))
		return n > least && n*100 > must(strconv.Atoi(cmp.Or(w.table[setting], otherwise)))*len(r.parent.rows)
	}
	approved := func(what string, n int) bool {
		return c.has("--allow-"+what) || c.has(fmt.Sprintf("--max-%s %d", what, n))
	}
	updates, deletes := r.counts()
	suspect := len(r.rows) == 0 || r.selection != r.parent.selection || over(deletes, "max_delete_percent", "25")
	if deletes > 0 && suspect && !approved("deletes", deletes) {
		fail(unguarded, "run %d deletes %d of %d rows without an approval of that number", r.Number, deletes, len(r.parent.rows))
	}
	if over(updates, "max_update_percent", "100") && !approved("updates", updates) {
		fail(unguarded, "run %d updates %d of %d rows without an approval of that number", r.Number, updates, len(r.parent.rows))
	}
}
