// Package hanatest gives tests a SAP HANA: a real one if FULLDELTA_TEST_HANA_URL is set, otherwise a stand-in
// that speaks HANA's wire protocol on loopback and has PostgreSQL execute the statements.
// It must know nothing of the product, which it is there to judge.
package hanatest

import (
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"math/big"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/SAP/go-hdb/driver"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
)

// URL returns the hdb:// URL of an empty default schema, which is dropped when the test ends.
func URL(t testing.TB) string {
	t.Helper()
	server := os.Getenv("FULLDELTA_TEST_HANA_URL")
	if server == "" {
		return Start(t, Options{}).URL
	}
	u, err := url.Parse(server)
	if err != nil {
		t.Fatal("FULLDELTA_TEST_HANA_URL is not a URL") // err would print the password
	}
	schema := strings.ToUpper(testenv.Name(t))
	Exec(t, server, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { Exec(t, server, "DROP SCHEMA "+schema+" CASCADE") })
	query := u.Query()
	query.Set(driver.DSNDefaultSchema, schema)
	u.RawQuery = query.Encode()
	return u.String()
}

// Exec runs HANA statements in order on a connection of its own, and commits each.
func Exec(t testing.TB, url string, statements ...string) {
	t.Helper()
	db := open(t, url)
	defer db.Close()
	for _, statement := range statements {
		if _, err := db.Exec(statement); err != nil {
			t.Fatalf("%.500s: %v", statement, err)
		}
	}
}

// Query returns a result as text: "NULL", "true", a decimal without trailing zeros, "2010-10-13", "23:59:59",
// "2010-10-13 23:59:59.25", and strings, binaries and LOBs as they are.
func Query(t testing.TB, url, query string) [][]string {
	t.Helper()
	db := open(t, url)
	defer db.Close()
	result, err := readAll(db, query)
	if err != nil {
		t.Fatalf("%.500s: %v", query, err)
	}
	return result
}

func open(t testing.TB, url string) *sql.DB {
	t.Helper()
	config, err := driver.ParseDSNConfig(url)
	if err != nil {
		t.Fatal("go-hdb cannot parse the HANA URL") // err would print the password
	}
	config.Logger = slog.New(slog.DiscardHandler)
	connector, err := driver.NewConfigConnector(config)
	if err != nil {
		t.Fatal(err)
	}
	return sql.OpenDB(connector)
}

func readAll(db *sql.DB, query string) ([][]string, error) {
	tx, err := db.Begin() // long LOBs can be read only in a transaction
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }()
	rows, err := tx.Query(query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	var result [][]string
	for rows.Next() {
		row, cells := make([]string, len(types)), make([]any, len(types))
		for i := range cells {
			cells[i] = cell{&row[i], types[i].DatabaseTypeName()}
		}
		if err := rows.Scan(cells...); err != nil {
			return nil, err
		}
		result = append(result, row)
	}
	return result, rows.Err()
}

// cell scans any value into its text.
type cell struct {
	text     *string
	typeName string
}

func (c cell) Scan(value any) error {
	switch v := value.(type) {
	case nil:
		*c.text = "NULL"
	case []byte:
		*c.text = string(v)
	case time.Time:
		switch c.typeName {
		case "DAYDATE":
			*c.text = v.Format(time.DateOnly)
		case "SECONDTIME":
			*c.text = fmt.Sprintf("%02d:%s", (v.Day()-1)*24+v.Hour(), v.Format("04:05"))
		default:
			*c.text = v.Format(time.DateTime + ".9999999")
		}
	case interface{ Scan(io.Writer) error }:
		var lob strings.Builder
		err := v.Scan(&lob)
		*c.text = lob.String()
		return err
	case bool, int64, float64, string:
		*c.text = fmt.Sprint(v)
	default:
		var decimal driver.Decimal
		if err := decimal.Scan(v); err != nil {
			return err
		}
		r := (*big.Rat)(&decimal)
		r = new(big.Rat).SetFrac(r.Num(), r.Denom()) // the driver does not reduce it
		digits, _ := r.FloatPrec()
		*c.text = r.FloatString(digits)
	}
	return nil
}
