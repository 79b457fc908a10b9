package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fulldelta/fulldelta/internal/db/dbkit"
	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/source"
)

// relation is a source as the server sees it.
type relation struct {
	table // zero for a query

	from, where string // SQL
	fields      []pgconn.FieldDescription
	columns     []string // how a select list names each field
}

// describe finds the source's columns. Until its transaction ends, conn then
// holds a lock on every table that the source's plan reads.
func describe(ctx context.Context, conn *Conn, s source.Relation) (*relation, error) {
	rel := &relation{}
	sql := s.Query
	if sql == "" {
		found, err := conn.findTable(ctx, s.Schema, s.Table)
		if err != nil {
			return nil, err
		}
		rel.table, rel.from = found, dbkit.Name(found.Schema, found.Name)
		sql = "SELECT * FROM " + rel.from
		if strings.TrimSpace(s.Where) != "" {
			sql += " WHERE " + s.Where
			rel.where = enclose(s.Where)
		}
	}
	// The user's text goes as it is, so the server refuses a second statement
	// and a parenthesis that would break out of ours.
	statement, err := conn.PgConn().Prepare(ctx, "", sql, nil)
	switch {
	case err != nil:
		return nil, err
	case len(statement.ParamOIDs) > 0:
		return nil, fault.Config("the source's SQL has a parameter such as $1; write its value instead")
	case len(statement.Fields) == 0:
		return nil, fault.Config("the source has no columns; it must be a table or a SELECT that has some")
	}
	rel.fields = statement.Fields
	for i, field := range rel.fields {
		if s.Query == "" {
			rel.columns = append(rel.columns, dbkit.Quote(field.Name))
		} else { // by position, since a query's names can repeat
			rel.columns = append(rel.columns, fmt.Sprintf("c%d", i))
		}
	}
	if s.Query != "" {
		rel.from = enclose(s.Query) + " AS query(" + strings.Join(rel.columns, ", ") + ")"
	}
	return rel, explain(ctx, conn, rel.selectSQL(nil, ""))
}

func explain(ctx context.Context, conn *Conn, sql string) error {
	return statement{sql: sql}.explain(ctx, conn)
}

func (r *relation) found() source.Found {
	found := source.Found{PrimaryKey: r.PrimaryKey, Abilities: source.Abilities{Slices: true, Tracks: true}}
	for _, field := range r.fields {
		columnType, _ := wireType(field)
		found.Columns = append(found.Columns, source.Column{Name: field.Name, Type: columnType})
	}
	return found
}

// selectSQL reads the given fields of the rows that also meet condition, if any.
func (r *relation) selectSQL(fields []int, condition string) string {
	var list []string
	for _, i := range fields {
		list = append(list, r.columns[i])
	}
	sql, joint := "SELECT "+strings.Join(list, ", ")+" FROM "+r.from, " WHERE "
	for _, filter := range []string{r.where, condition} {
		if filter != "" {
			sql, joint = sql+joint+filter, " AND "
		}
	}
	return sql
}
