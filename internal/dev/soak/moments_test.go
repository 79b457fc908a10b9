//go:build unix

package soak

import (
	"context"
	"maps"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A row's date follows from its version, so a third of the writes take it out of any window. The journal has every write.
const addDateAndJournal = `ALTER TABLE t ADD posted date
		GENERATED ALWAYS AS (CASE version % 3 WHEN 0 THEN date '2000-01-01' ELSE date '2200-01-01' END) STORED;
	CREATE TABLE journal (n bigserial, transaction bigint DEFAULT txid_current(), name text, id bigint, after text);
	INSERT INTO journal (name, id, after) SELECT 't', id, concat_ws(' ', id, version, note) FROM t
		UNION ALL SELECT 'u', id, concat_ws(' ', id, version, note) FROM u;
	CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
		INSERT INTO journal (name, id, after) VALUES (TG_TABLE_NAME, coalesce(NEW.id, OLD.id), concat_ws(' ', NEW.id, NEW.version, NEW.note));
		RETURN NULL;
	END $$;
	CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION note();
	CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON u FOR EACH ROW EXECUTE FUNCTION note()`

// inWindow takes a row as rowText has it.
func inWindow(row string) bool {
	if row == "" {
		return false
	}
	version, _ := strconv.Atoi(strings.Fields(row)[1])
	return version%3 != 0
}

// A commit has the rows that one transaction wrote to one table, by key, with "" for a delete.
type commit map[string]string

// readJournal returns the commits in their order, which is that of their writes, as one writes at a time.
// Each table gets all of them, also those that left it alone.
func readJournal(ctx context.Context, url, table string) ([]commit, error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	result, _ := conn.Query(ctx, `SELECT coalesce(jsonb_object_agg(id, after) FILTER (WHERE name = $1), '{}')
		FROM journal GROUP BY transaction ORDER BY min(n)`, table) // CollectRows returns the error
	return pgx.CollectRows(result, pgx.RowTo[commit])
}

// moments goes through what the source has been, and never back.
type moments struct {
	rows  map[string]string // with "" for a deleted one
	later []commit
}

func (h *history) moments() *moments { return &moments{map[string]string{}, h.commits} }

// A capture is a run, with the snapshots before and after it.
type capture struct {
	begin         *marker
	before, after map[string]string
}

// step goes to the next moment, if there is one.
func (m *moments) step() bool {
	if len(m.later) == 0 {
		return false
	}
	maps.Copy(m.rows, m.later[0])
	m.later = m.later[1:]
	return true
}

// advance goes to the first moment whose read gives the run. It stays at the last if there is none.
func (m *moments) advance(c capture) bool {
	for !m.gives(c) {
		if !m.step() {
			return false
		}
	}
	return true
}

// gives holds that a window's run changes just the rows that are in the window, or were. Any other run changes all.
func (m *moments) gives(c capture) bool {
	for id := range keys {
		key := strconv.Itoa(id)
		want := m.rows[key]
		if c.begin.Covered.Read == "window" && !inWindow(want) && !inWindow(c.before[key]) {
			want = c.before[key]
		}
		if c.after[key] != want {
			return false
		}
	}
	return true
}
