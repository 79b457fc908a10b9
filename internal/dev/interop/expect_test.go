package interop

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
)

// A row has the text of each value that is not NULL, under its column's name.
type row map[string]string

// A table has rows by the text of their key.
type table map[string]row

// spellings make PostgreSQL write a value as the readers in testdata do. Other types are cast to text.
var spellings = map[string]string{
	"float4":      `encode(float8send(%s::float8), 'hex')`,
	"float8":      `encode(float8send(%s), 'hex')`,
	"bytea":       `encode(%s, 'hex')`,
	"time":        `to_char(%s, 'HH24:MI:SS.US')`,
	"timestamp":   `to_char(%s, 'YYYY-MM-DD"T"HH24:MI:SS.US')`,
	"timestamptz": `to_char(%s AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')`,
	"any scale":   `trim_scale(%s)::text`,
}

// readRows has PostgreSQL spell a table's rows. A table that does not exist has none.
func readRows(t *testing.T, url, name string) []row {
	conn, err := pgx.Connect(t.Context(), url)
	check(t, err)
	defer conn.Close(t.Context())
	columns, _ := conn.Query(t.Context(), `SELECT quote_literal(column_name), quote_ident(column_name),
		CASE WHEN udt_name = 'numeric' AND numeric_scale IS NULL THEN 'any scale' ELSE udt_name::text END
		FROM information_schema.columns WHERE table_name = $1`, name)
	var pairs []string
	var literal, column, kind string
	_, err = pgx.ForEachRow(columns, []any{&literal, &column, &kind}, func() error {
		spelling, ok := spellings[kind]
		if !ok {
			spelling = "%s::text"
		}
		pairs = append(pairs, literal, fmt.Sprintf(spelling, column))
		return nil
	})
	if check(t, err); pairs == nil {
		return nil
	}
	result, _ := conn.Query(t.Context(), "SELECT json_strip_nulls(json_build_object("+strings.Join(pairs, ", ")+")) FROM "+name)
	rows, err := pgx.CollectRows(result, pgx.RowTo[row])
	check(t, err)
	return rows
}

func (r row) key() string { return r["/BIC/REGION"] + "|" + r["id"] }

func readTable(t *testing.T, url, name string) table {
	rows := table{}
	for _, r := range readRows(t, url, name) {
		rows[r.key()] = r
	}
	return rows
}

// A change is an event or, with no fields set, a tombstone.
type change struct {
	Run           int
	Op            string
	Before, After row
}

// changes returns each key's events in order, worked out from the table as it was at each run.
func (w *world) changes(format string, tombstones bool) map[string][]change {
	all, last := map[string][]change{}, table{}
	for i, now := range w.history {
		for key, after := range now {
			switch before, existed := last[key]; {
			case !existed:
				all[key] = append(all[key], change{i + 1, "c", nil, after})
			case maps.Equal(before, after):
			case format == "flat":
				all[key] = append(all[key], change{i + 1, "u", nil, after})
			default:
				all[key] = append(all[key], change{i + 1, "u", before, after})
			}
		}
		for key, before := range last {
			if now[key] == nil {
				if all[key] = append(all[key], change{i + 1, "d", before, nil}); tombstones {
					all[key] = append(all[key], change{})
				}
			}
		}
		last = now
	}
	return all
}

// A line is what a reader prints for one event, or Read.java for one pair of schemas.
type line struct {
	From string // the topic or folder, with a suffix for a second way of reading it
	change
	Key row
	Seq int
	ID  string // the header fulldelta.id

	Partition, JavaPartition int

	Reader, Writer int // the value schemas, numbered from 0
	Compatible     bool
}

func parseLines(t *testing.T, text []byte) map[string][]line {
	lines := map[string][]line{}
	for decoder := json.NewDecoder(bytes.NewReader(text)); decoder.More(); {
		var l line
		check(t, decoder.Decode(&l))
		lines[l.From] = append(lines[l.From], l)
	}
	return lines
}

func (w *world) expectTopic(t *testing.T, f feed, lines []line) {
	got, lastID := map[string][]change{}, map[string]string{}
	for _, l := range lines {
		key, id := l.Key.key(), fmt.Sprintf("%d:%d", l.Run, l.Seq)
		if l.Op == "" {
			id = lastID[key] + ":t"
		}
		if l.ID != id || len(l.Key) != 2 {
			t.Errorf("the record with key %v has the id %q, want %q and two key fields", l.Key, l.ID, id)
		}
		got[key], lastID[key] = append(got[key], l.change), id
	}
	expect(t, w.changes(f.format, true), got)
}

func (w *world) expectFiles(t *testing.T, lines []line) {
	got := map[string][]change{}
	for _, l := range lines {
		image := l.After
		if image == nil {
			image = l.Before
		}
		got[image.key()] = append(got[image.key()], l.change)
	}
	expect(t, w.changes("envelope", false), got)
}

func expect[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%.6000s", diff)
	}
}
