package state

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/fulldelta/fulldelta/internal/store"
	"github.com/fulldelta/fulldelta/schemas"
)

const testPrefix = "erp/orders/"

var testTable = &schemas.Table{Namespace: "erp.orders", Key: []int{0}, Columns: []schemas.Column{
	{Name: "id", Field: "id", Type: schemas.Type{Kind: schemas.String}},
}}

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Fatalf(string, ...any)
	Context() context.Context
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// model is a table's values by key.
type model map[string]string

// version returns keys from to to-1, of which every step'th has a value of its own in each version v.
func version(from, to, step, v int) model {
	m := model{}
	for i := from; i < to; i++ {
		key := fmt.Sprintf("%06d", i)
		m[key] = "row " + key
		if i%step == 0 {
			m[key] += fmt.Sprint(" v", v)
		}
	}
	return m
}

type change struct{ key, before, after string }

func diff(old, next model) (changes []change) {
	both := maps.Collect(maps.All(old))
	maps.Copy(both, next)
	for _, key := range slices.Sorted(maps.Keys(both)) {
		if old[key] != next[key] {
			changes = append(changes, change{key, old[key], next[key]})
		}
	}
	return changes
}

func (c change) bytes() schemas.Change {
	return schemas.Change{Key: []byte(c.key), Before: []byte(c.before), After: []byte(c.after)}
}

type modelRows struct{ rest []change }

func (m model) rows() *modelRows { return &modelRows{diff(nil, m)} }

func (r *modelRows) Next(context.Context) (schemas.Row, bool, error) {
	if len(r.rest) == 0 {
		return schemas.Row{}, false, nil
	}
	c := r.rest[0].bytes()
	r.rest = r.rest[1:]
	return schemas.Row{Key: c.Key, Value: c.After}, true, nil
}

func (*modelRows) Close() error { return nil }

func collect(ctx context.Context, rows schemas.Stream[schemas.Row], err error) (model, error) {
	if err != nil {
		return nil, err
	}
	m, last := model{}, ""
	return m, schemas.Each(ctx, rows, func(row schemas.Row) error {
		if len(m) > 0 && string(row.Key) <= last {
			return fmt.Errorf("key %q follows %q", row.Key, last)
		}
		last = string(row.Key)
		m[last] = string(row.Value)
		return nil
	})
}

func snapshotOf(ctx context.Context, h *History, m *Manifest) (model, error) {
	rows, err := h.Snapshot(ctx, m)
	return collect(ctx, rows, err)
}

func logOf(ctx context.Context, h *History, m *Manifest) (log []change, err error) {
	changes, err := h.Changes(ctx, m)
	if err != nil {
		return nil, err
	}
	err = schemas.Each(ctx, changes, func(c schemas.Change) error {
		log = append(log, change{string(c.Key), string(c.Before), string(c.After)})
		return nil
	})
	return log, err
}

// rebuild gets any run's snapshot by the way that Lineage shows.
func rebuild(ctx context.Context, h *History, m *Manifest) (model, error) {
	from, undo, err := h.Lineage(ctx, m)
	if err != nil {
		return nil, err
	}
	rows, err := snapshotOf(ctx, h, from)
	if err != nil {
		return nil, err
	}
	for _, run := range undo {
		log, err := logOf(ctx, h, run)
		if err != nil {
			return nil, err
		}
		for _, c := range log {
			if rows[c.key] = c.before; c.before == "" {
				delete(rows, c.key)
			}
		}
	}
	return rows, nil
}

// openSmall opens a history whose parts hold about ten rows.
func openSmall(ctx context.Context, s store.Store) (*History, error) {
	h, err := Open(ctx, s, strings.TrimSuffix(testPrefix, "/"))
	if err == nil {
		h.partSize = 160
	}
	return h, err
}

func open(t tester, s store.Store) *History {
	t.Helper()
	h, err := openSmall(t.Context(), s)
	must(t, err)
	return h
}

// step is one run. With another base than FromParent, it compares with other.
type step struct {
	rows, other model
	base        Base
	number      int64
}

func (s step) manifest() Manifest {
	return Manifest{Base: s.base, Run: schemas.Run{Number: s.number, Table: testTable, Time: time.Unix(1.7e9, 0).UTC()}}
}

// fill does all of a capture but the commit.
func (s step) fill(ctx context.Context, d *Draft) error {
	if s.other != nil {
		if err := d.Rebase(ctx, s.other.rows()); err != nil {
			return err
		}
	}
	rows, err := d.Base(ctx)
	base, err := collect(ctx, rows, err)
	if err != nil {
		return err
	}
	if int64(len(base)) != d.baseRows {
		return fmt.Errorf("the base has %d rows, but should have %d", len(base), d.baseRows)
	}
	for _, c := range diff(base, s.rows) {
		if err := d.Add(ctx, c.bytes()); err != nil {
			return err
		}
	}
	return nil
}

func (s step) capture(ctx context.Context, h *History) (*Manifest, error) {
	d := h.Begin(uuid.NewString())
	defer d.Abort(ctx)
	if err := s.fill(ctx, d); err != nil {
		return nil, err
	}
	return d.Commit(ctx, s.manifest())
}

func commit(t tester, h *History, rows model) *Manifest {
	t.Helper()
	m, err := step{rows: rows}.capture(t.Context(), h)
	must(t, err)
	return m
}

func prune(t tester, h *History, r Retention) int {
	t.Helper()
	removed, err := h.Prune(t.Context(), r)
	must(t, err)
	return removed
}

// wantLatest checks all stored state, and that its newest snapshot is want.
func wantLatest(t tester, s store.Store, want model) {
	t.Helper()
	h := open(t, s)
	_, err := h.Verify(t.Context())
	must(t, err)
	got, err := snapshotOf(t.Context(), h, h.Latest())
	must(t, err)
	if !maps.Equal(got, want) {
		t.Fatalf("the newest snapshot is off by %v", diff(want, got))
	}
}

// strays returns the parts that nothing retained refers to.
func strays(t tester, h *History) []string {
	t.Helper()
	runs, err := h.After(t.Context(), 0)
	must(t, err)
	names, err := h.files.list(t.Context())
	must(t, err)
	var used []part
	for _, m := range runs {
		if h.HasLog(m) {
			used = append(used, m.location.Log...)
		}
		if h.listing().pruned.keepsSnapshot(m.Number) {
			used = append(used, m.location.parts()...)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, partsDir) || slices.ContainsFunc(used, func(p part) bool { return p.Name == name })
	})
}
