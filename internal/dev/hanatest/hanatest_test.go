package hanatest

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/SAP/go-hdb/driver"
	"github.com/google/go-cmp/cmp"
)

// wantRows compares a result with rows written as "a|b".
func wantRows(t *testing.T, url, query string, want ...string) {
	t.Helper()
	var got []string
	for _, row := range Query(t, url, query) {
		got = append(got, strings.Join(row, "|"))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", query, diff)
	}
}

func connect(t *testing.T, url string) *sql.DB {
	db := open(t, url)
	t.Cleanup(func() { db.Close() })
	return db
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errorCode(err error) int {
	if e, ok := errors.AsType[driver.Error](err); ok {
		return e.Code()
	}
	return 0
}

func TestEachTypeAsLiteralAndAsParameter(t *testing.T) {
	url := URL(t)
	db := connect(t, url)
	decimal := func(text string) *driver.Decimal {
		r, _ := new(big.Rat).SetString(text)
		return (*driver.Decimal)(r)
	}
	moment := func(text string) time.Time {
		parsed, err := time.Parse(time.DateTime, text)
		check(t, err)
		return parsed
	}
	const wide, point = "-1234567890123456789012345678.0123456789", "0101000000000000000000f03f0000000000000040"
	for i, c := range []struct {
		sqlType, literal string
		parameter        any
		wire, want       string
	}{
		{"TINYINT", "255", 255, "TINYINT", "255"},
		{"SMALLINT", "-32768", -32768, "SMALLINT", "-32768"},
		{"INT", "-7", -7, "INTEGER", "-7"},
		{"BIGINT", "-9223372036854775807", int64(-9223372036854775807), "BIGINT", "-9223372036854775807"},
		{"REAL", "1.5", 1.5, "REAL", "1.5"},
		{"DOUBLE", "1e300", 1e300, "DOUBLE", "1e+300"},
		{"BOOLEAN", "TRUE", true, "BOOLEAN", "true"},
		{"DECIMAL(10,2)", "-1.5", decimal("-1.5"), "FIXED8", "-1.5"},
		{"DECIMAL(28,3)", "-0.001", decimal("-0.001"), "FIXED12", "-0.001"},
		{"DECIMAL(38,10)", wide, decimal(wide), "FIXED16", wide},
		{"DECIMAL", "-1e40", decimal("-1e40"), "DECIMAL", "-1" + strings.Repeat("0", 40)},
		{"SMALLDECIMAL", "0.0250", decimal("0.025"), "DECIMAL", "0.025"},
		{"DATE", "'9999-12-31'", moment("9999-12-31 00:00:00"), "DAYDATE", "9999-12-31"},
		{"DATE", "DATE '1582-10-04'", moment("1582-10-04 00:00:00"), "DAYDATE", "1582-10-04"},
		{"DATE", "'0000-00-00'", moment("0000-12-31 00:00:00"), "DAYDATE", "0000-12-31"},
		{"TIME", "'23:59:58'", moment("2000-01-01 23:59:58"), "SECONDTIME", "23:59:58"},
		{"SECONDDATE", "'0001-01-01 00:00:01'", moment("0001-01-01 00:00:01"), "SECONDDATE", "0001-01-01 00:00:01"},
		{"TIMESTAMP", "TO_TIMESTAMP('2024-02-29 01:02:03.1234567')", moment("2024-02-29 01:02:03.1234567"), "LONGDATE", "2024-02-29 01:02:03.1234567"},
		{"VARCHAR(10)", "'0000-00-00'", "0000-00-00", "VARCHAR", "0000-00-00"},
		{"NVARCHAR(4)", "N'é''😀'", "é'😀", "NVARCHAR", "é'😀"},
		{"NCHAR(2)", "''", "", "NCHAR", ""},
		{"SHORTTEXT(5)", `'"\.'`, `"\.`, "SHORTTEXT", `"\.`},
		{"ALPHANUM(5)", "'007'", "007", "ALPHANUM", "7"},
		{"VARBINARY(2)", "x'00ff'", []byte{0, 255}, "VARBINARY", "\x00\xff"},
		{"BLOB", "x'00ff'", []byte{0, 255}, "BLOB", "\x00\xff"},
		{"CLOB", "''", "", "CLOB", ""},
		{"NCLOB", "'😀'", "😀", "NCLOB", "😀"},
		{"TEXT", "'a'", "a", "TEXT", "a"},
		{"ST_POINT", "NEW ST_POINT(1, 2)", point, "STPOINT", point},
		{"ST_GEOMETRY", "ST_GeomFromText('POINT (1 2)')", point, "STGEOMETRY", point},
	} {
		t.Run(c.sqlType, func(t *testing.T) {
			table := fmt.Sprint("t", i)
			for _, statement := range []string{"CREATE COLUMN TABLE %s (id INT, v " + c.sqlType + ")", "INSERT INTO %s VALUES (1, " + c.literal + ")"} {
				_, err := db.Exec(fmt.Sprintf(statement, table))
				check(t, err)
			}
			_, err := db.Exec("INSERT INTO "+table+" VALUES (?, ?)", 2, c.parameter, 3, nil)
			check(t, err)
			_, err = db.Exec("INSERT INTO "+table+" VALUES (4, ?)", c.parameter)
			check(t, err)
			wantRows(t, url, "SELECT v FROM "+table+" ORDER BY id", c.want, c.want, "NULL", c.want)

			rows, err := db.Query("SELECT * FROM (SELECT v FROM " + table + ") WHERE 1 = 0")
			check(t, err)
			defer rows.Close()
			types, err := rows.ColumnTypes()
			check(t, errors.Join(err, rows.Err()))
			if got := types[0].Name() + " " + types[0].DatabaseTypeName(); got != "V "+c.wire {
				t.Errorf("the column is %s, want V %s", got, c.wire)
			}
		})
	}
}

func TestValuesThatPostgresLacks(t *testing.T) {
	url := Start(t, Options{}).URL
	Exec(t, url, "CREATE TABLE t (a VARCHAR(3), b TIME)")
	_, err := connect(t, url).Exec("INSERT INTO t VALUES (?, '24:00:00')", []byte("\x00\xffa"))
	check(t, err)
	wantRows(t, url, "SELECT * FROM t", "\x00\xffa|24:00:00")
}

func TestLongLobsNeedATransaction(t *testing.T) {
	url := Start(t, Options{}).URL
	db := connect(t, url)
	Exec(t, url, "CREATE TABLE t (a NCLOB, b BLOB)")
	text, data := "a"+strings.Repeat("😀é", 100_000), bytes.Repeat([]byte{0, 0xed, 0xb0}, 90_000)
	insert := func(exec func(string, ...any) (sql.Result, error)) error {
		_, err := exec("INSERT INTO t VALUES (?, ?)", strings.NewReader(text), bytes.NewReader(data))
		return err
	}
	if err := insert(db.Exec); errorCode(err) != codeLobAutocommit {
		t.Errorf("a write under autocommit gave %v", err)
	}
	tx, err := db.Begin()
	check(t, err)
	check(t, insert(tx.Exec))
	check(t, tx.Commit())
	if got := Query(t, url, "SELECT * FROM t"); len(got) != 1 || got[0][0] != text || got[0][1] != string(data) {
		t.Error("the LOBs came back changed")
	}
	if err := db.QueryRow("SELECT a FROM t").Scan(cell{text: new(string)}); err == nil {
		t.Error("a read under autocommit succeeded")
	}
}

func TestCatalog(t *testing.T) {
	url := URL(t)
	Exec(t, url,
		`CREATE COLUMN TABLE "pkg::Tab" (a NVARCHAR(10), "/BIC/b" BIGINT GENERATED BY DEFAULT AS IDENTITY, x INT, PRIMARY KEY ("/BIC/b", a))`,
		`ALTER TABLE "pkg::Tab" ADD (c DECIMAL(9,2), d DECIMAL)`,
		`ALTER TABLE "pkg::Tab" DROP (x)`,
		`ALTER TABLE "pkg::Tab" ALTER (c DECIMAL(12,2))`,
		`CREATE VIEW v AS SELECT a, c AS "c" FROM "pkg::Tab"`)
	const here = " WHERE SCHEMA_NAME = CURRENT_SCHEMA ORDER BY POSITION"
	wantRows(t, url, "SELECT TABLE_NAME, COLUMN_NAME, DATA_TYPE_NAME, LENGTH, SCALE, IS_NULLABLE, GENERATION_TYPE FROM SYS.TABLE_COLUMNS"+here,
		"pkg::Tab|A|NVARCHAR|10|NULL|FALSE|NULL", "pkg::Tab|/BIC/b|BIGINT|19|0|FALSE|BY DEFAULT AS IDENTITY",
		"pkg::Tab|C|DECIMAL|12|2|TRUE|NULL", "pkg::Tab|D|DECIMAL|34|NULL|TRUE|NULL")
	wantRows(t, url, `SELECT VIEW_NAME, COLUMN_NAME, LENGTH FROM "SYS"."VIEW_COLUMNS"`+here, "V|A|10", "V|c|12")
	wantRows(t, url, "SELECT COLUMN_NAME, IS_PRIMARY_KEY FROM SYS.CONSTRAINTS"+here, "/BIC/b|TRUE", "A|TRUE")
}
