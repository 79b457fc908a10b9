package warehouse

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/schemas"
)

// session is one connection, and with dialect all that differs between the
// databases. Its errors are marked.
type session interface {
	dialect

	// describe reads the catalogue. It names the schema even of a table that is absent.
	describe(ctx context.Context, schema, name string) (*table, error)
	hasSequence(ctx context.Context, schema, name string) (bool, error)

	exec(ctx context.Context, sql string, args ...any) (rows int64, err error)
	scan(ctx context.Context, sql string, args []any, into ...any) (found bool, err error)

	// begin starts a transaction, with an empty staging table if it is given columns for one.
	begin(ctx context.Context, stage []column) error
	// load streams rows into a table, and returns an error from rows as it is.
	load(ctx context.Context, table string, columns []binding, rows rowSource) error
	// staged readies the planner for joining so many staged rows to t.
	staged(ctx context.Context, t *table, rows int64) error
	commit(ctx context.Context) error
	rollback(ctx context.Context)

	// release rolls back what is not committed.
	release()
}

// rowSource calls emit for each row. The cells are valid until emit returns.
type rowSource func(emit func(cells []*schemas.Value) error) error

// dialect writes the SQL that the databases do not share.
type dialect interface {
	// declare returns the column that is created for a type.
	declare(name string, t schemas.Type) column
	// columnName returns the name that the database keeps when given this one.
	columnName(name string) string
	// longText is the type of a text of any length.
	longText() string

	createTable(name, definition string) string
	addColumn(t *table, c column) string
	widenColumn(t *table, c column) string
	// indexKey returns "" unless t needs an index to find rows by key.
	indexKey(t *table, key []string) string

	stageName() string
	parameter(n int) string
	nextValue(schema, sequence string) string
	later(timestamp string, by time.Duration) string
	// differs is true if two values of c are not, or may not be, the same.
	differs(c column, a, b string) string
	// update sets columns of the rows "t" that join a row "s" and meet the condition.
	update(table, source, on, condition, set string) string
	// remove deletes such rows.
	remove(table, source, on, condition string) string
}

// table is a target's table as it is, or as it will be created.
type table struct {
	schema, name string
	exists       bool
	columns      []column
	primaryKey   []string

	denied  []string   // the rights that the user is known to lack; CREATE stands for the schema's
	direct  bool       // rows can be loaded straight into it
	indexes [][]string // the columns of each index that can find rows
	id      uint32     // the catalogue's, or 0 if the user may not add an index
}

func (t *table) String() string { return dbkit.Name(t.schema, t.name) }

func (t *table) index(name string) int {
	return slices.IndexFunc(t.columns, func(c column) bool { return c.name == name })
}

func (t *table) columnNames() []string {
	return each(t.columns, func(c column) string { return c.name })
}

func hasRows(ctx context.Context, db session, t *table) (bool, error) {
	return db.scan(ctx, "SELECT 1 FROM "+t.String()+" LIMIT 1", nil, new(int64))
}

func each[T any](items []T, text func(T) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}

func list[T any](items []T, text func(T) string) string {
	return strings.Join(each(items, text), ", ")
}
