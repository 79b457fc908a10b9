package mysql

import (
	"cmp"
	"context"
	"sync"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/schemas"
)

// Source returns a table or view with an optional filter, or else a query, which
// is read in one consistent, read-only view.
func (db *DB) Source(r source.Relation) source.Source { return dbkit.Alone(db, r) }

// member is one of a view's sources.
type member struct {
	view *view
	*relation
}

// Open implements source.Source.
func (m *member) Open(ctx context.Context, plan source.Planner) (*source.Scan, error) {
	layout, err := plan(m.found())
	if err != nil {
		return nil, err
	}
	decoder, err := newDecoder(m.relation, layout)
	if err != nil {
		return nil, err
	}
	pass, err := m.view.turn(ctx)
	if err != nil {
		return nil, err
	}
	r := &reading{ctx: ctx, member: m, decoder: decoder, end: sync.OnceFunc(func() { pass(); m.view.turns.Done() })}
	if layout.Part == nil {
		return r.whole(), nil
	}
	scan, err := r.slice(layout)
	if err != nil {
		m.view.lost = true
		pass()
	}
	return scan, err
}

// reading is a member whose turn it is.
type reading struct {
	ctx context.Context // Open's
	*member
	decoder *decoder
	end     func() // the turn, and the member's need of the view

	last schemas.Stream[schemas.Row] // any before it has ended
}

// whole gives the view up as soon as the rows have ended.
func (r *reading) whole() *source.Scan {
	scan := r.newScan(r.stream("", r.end))
	if r.where == "" {
		scan.Estimate = r.rows
	}
	return scan
}

// stream yields the rows that meet a condition, and then calls done.
func (r *reading) stream(condition string, done func()) schemas.Stream[schemas.Row] {
	sql := r.selecting(join(r.decoder.fields, field.selected), condition)
	r.last = dbkit.Stream(&cursor{ctx: r.ctx, view: r.view, sql: sql, decoder: r.decoder, done: done})
	return r.last
}

func (r *reading) newScan(rows schemas.Stream[schemas.Row]) *source.Scan {
	home := r.view.conn.database
	scan := &source.Scan{
		Streams:  []schemas.Stream[schemas.Row]{rows},
		Origin:   schemas.Origin{Connector: "mysql", DB: cmp.Or(r.schema, home), Schema: r.schema, Table: r.name},
		Warnings: r.warnings,
		Doubtful: func() bool { return r.unsteady },
		Close: func() {
			_ = r.last.Close()
			r.end()
		},
	}
	if len(tablesIn(r.where, home)) > 0 { // a query's names lead to Origin.DB
		scan.Names = dbkit.Fingerprint(home)
	}
	return scan
}
