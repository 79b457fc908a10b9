package hana

import (
	"context"
	"fmt"

	"github.com/SAP/go-hdb/driver"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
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
	isTable  bool   // and no view or query
	names    string // the scan's Names
	parallel int
}

func newMember(ctx context.Context, v *view, r source.Relation) (*member, error) {
	rel, err := describe(ctx, v.conn, r)
	if err != nil {
		return nil, err
	}
	names, err := currentSchema(ctx, v.conn, r)
	return &member{view: v, relation: rel, isTable: r.Query == "" && !rel.View, names: names, parallel: r.Parallel}, err
}

// Open implements source.Source.
func (m *member) Open(ctx context.Context, plan source.Planner) (*source.Scan, error) {
	layout, err := plan(m.found())
	if err != nil {
		return nil, err
	}
	r := reading{ctx: ctx, member: m, layout: layout}
	if err := r.check(); err != nil {
		return nil, err
	}
	scan := &source.Scan{
		Origin:    schemas.Origin{Connector: "hana", Schema: m.Schema, Table: m.Name},
		Names:     m.names,
		Variables: m.view.db.variablesPrint(),
		IfEmpty:   m.ifEmpty(),
		Buffers:   fetchBytes,
	}
	endTurn, err := m.view.turn(ctx)
	if err != nil {
		return nil, err
	}
	scan.Origin.DB = databaseName(m.view.conn)
	if layout.Part != nil {
		err = r.startSlice(scan, endTurn)
	} else {
		err = r.startWhole(scan, endTurn)
	}
	if err != nil {
		endTurn(false)
		return nil, failure(ctx, err)
	}
	return scan, nil
}

// reading is a member with the layout that has been chosen for it.
type reading struct {
	ctx context.Context // Open's
	*member
	layout *source.Layout
}

// check refuses what a layout asks in vain, while that does no harm to the view.
func (r reading) check() error {
	if _, err := newDecoder(r.relation, r.layout); err != nil {
		return err
	}
	if f, splits := r.splitField(); splits && !f.compares() {
		return fault.Config(`"split_by" names %q, whose type %s HANA cannot compare; name another key column`, f.name, r.typeName(f))
	}
	if r.layout.Part == nil {
		return nil
	}
	return r.checkSlice(r.layout.Part.Slice)
}

// cursor starts to read the rows that meet a condition, as one of so many at a time.
func (r reading) cursor(in *view, where condition, among int) (*cursor, error) {
	decoder, err := newDecoder(r.relation, r.layout)
	if err != nil {
		return nil, err
	}
	c := &cursor{
		ctx: r.ctx, view: in, query: r.selecting(decoder.fields, where), decoder: decoder, counts: r.isTable,
		room: fetchBytes / among, capKey: r.selecting(decoder.fields, condition{}).sql,
	}
	return c, c.prepare()
}

// ifEmpty knows that a CDS view filters on the ABAP client, which only an ABAP server's sessions have by themselves.
func (m *member) ifEmpty() string {
	if m.isTable || m.view.db.variables["CDS_CLIENT"] != "" {
		return ""
	}
	return `a CDS view has none without an ABAP client; if this reads one, give the connection session_variables: {CDS_CLIENT: "100"}, with your client's number`
}

func (db *DB) variablesPrint() string {
	if len(db.variables) == 0 {
		return ""
	}
	return dbkit.Fingerprint(fmt.Sprintf("%q", db.variables)) // which sorts them
}

func databaseName(conn *Conn) (name string) {
	_ = conn.Raw(func(raw any) error {
		if session, ok := raw.(driver.Conn); ok {
			name = session.DatabaseName()
		}
		return nil
	})
	return name
}
