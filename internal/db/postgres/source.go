package postgres

import (
	"cmp"
	"context"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/source"
	"github.com/fulldelta/fulldelta/schemas"
)

// Source returns a table or view with an optional filter, or else a query, which
// is read in one consistent, read-only view.
func (db *DB) Source(r source.Relation) source.Source { return dbkit.Alone(db, r) }

// member is one of a view's sources.
type member struct {
	view  *view
	index int
	asked source.Relation

	*relation
	held []heldRelation // what its plan reads
}

func (m *member) blame(err error) error { return &source.RelationError{Index: m.index, Err: err} }

func (m *member) usersSQL() string { return m.asked.Query + m.where }

// Open implements source.Source. It takes no connection before plan has
// returned, which may need one of the same pool.
func (m *member) Open(ctx context.Context, plan source.Planner) (*source.Scan, error) {
	layout, err := plan(m.found())
	if err != nil {
		return nil, err
	}
	decoder, err := newDecoder(m.relation, layout)
	if err != nil {
		return nil, err
	}
	sql := m.selectSQL(decoder.from, "")
	conn, reach, err := m.borrow(ctx, sql)
	if err != nil {
		return nil, err
	}
	scan, err := m.newScan(ctx, conn.Conn, reach)
	if err != nil {
		conn.end()
		return nil, err
	}
	wanted, err := m.narrow(ctx, conn.Conn, layout, decoder.from)
	if err != nil {
		conn.end()
		return nil, err
	}
	read := readers{reading: newReading(m, reach.callsFunctions), ctx: ctx, layout: layout}
	read.loans = []loan{{Conn: conn.Conn, end: func() { conn.end(); m.view.turns.Done() }}}
	if !m.staysOnFirst(reach) && !wanted.sliced { // ranges of blocks would keep the server from using an index
		read.loans = append(read.loans, m.share(ctx, sql)...)
	}
	if scan.Behind != nil {
		m.view.db.pool.Reset() // so that the next try starts again from the URL's first host
	}
	read.start(scan, wanted)
	return scan, nil
}

// selection is the rows that a scan reads.
type selection struct {
	condition statement
	sliced    bool
	horizon   string // the scan's
	inherited bool   // the primary key does not hold among all of them
}

// narrow refuses a layout whose Part or tracking the server cannot give.
func (m *member) narrow(ctx context.Context, conn *Conn, layout *source.Layout, fields []int) (s selection, err error) {
	part := cmp.Or(layout.Part, new(source.Part))
	if layout.Tracked {
		now, inherited, err := m.askHorizon(ctx, conn, fields)
		if err == nil && part.Horizon != "" {
			s.condition, err = now.writtenSince(part.Horizon)
		}
		if err != nil {
			return s, err
		}
		s.horizon, s.inherited = now.String(), inherited
	}
	if len(part.Slice) == 0 {
		return s, nil
	}
	s.condition, s.sliced = m.within(part.Slice), true
	return s, m.trySlice(ctx, conn, part)
}

// borrow returns a connection on which sql has been surveyed.
func (m *member) borrow(ctx context.Context, sql string) (loan, reach, error) {
	conn, err := m.view.lend(ctx, sql)
	if err != nil {
		return loan{}, reach{}, err
	}
	// A missing right to a column shows here, before any row is read.
	locks := conn.WatchLocks(ctx, m.view.lockWait)
	found, err := m.survey(ctx, conn.Conn, sql)
	locks.Stop()
	if err != nil {
		conn.end()
		return loan{}, reach{}, failure(ctx, locks.Explain(raced(err)))
	}
	if conn.joined && m.staysOnFirst(found) {
		conn.end()
		conn, err = m.view.first(ctx)
	}
	return conn, found, err
}

// staysOnFirst reports whether the member must keep to the connection that fixed the view. On another,
// a function could wait for a TRUNCATE that waits for the first, which is held until all members are read.
func (m *member) staysOnFirst(r reach) bool { return r.callsFunctions && len(m.view.members) > 1 }

// newScan returns a scan without streams.
func (m *member) newScan(ctx context.Context, conn *Conn, r reach) (scan *source.Scan, err error) {
	scan = &source.Scan{
		Origin: schemas.Origin{Connector: "postgresql", DB: cmp.Or(conn.Config().Database, conn.Config().User), Schema: m.Schema, Table: m.Name},
		Names:  r.names,
	}
	if m.where == "" {
		scan.Estimate = m.Rows
	}
	scan.Moment, scan.Behind, err = m.view.compare(ctx, conn, m.asked.Since)
	if err != nil {
		return nil, failure(ctx, err)
	}
	return scan, nil
}
