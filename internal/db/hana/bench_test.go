package hana_test

import (
	"testing"
	"time"

	"github.com/SAP/go-hdb/driver"

	"github.com/fulldelta/fulldelta/internal/dev/hanatest"
	"github.com/fulldelta/fulldelta/schemas"
)

const benchRows = 100_000

// BenchmarkRead reports the time to count, read and encode a table, as a ratio
// to a loop that only scans it.
func BenchmarkRead(b *testing.B) {
	f := newFixture(b, hanatest.URL(b), append(digits(),
		`CREATE COLUMN TABLE T (ID BIGINT, DUE DATE, CUSTOMER NVARCHAR(20), MATERIAL NVARCHAR(20), STATUS NVARCHAR(4),
			QTY INT, AMOUNT DECIMAL(12,2), SEEN TIMESTAMP)`,
		`INSERT INTO T SELECT G, TO_DATE('2020-01-01'), 'CUST-' || G, 'MAT-' || G || '-EU', 'OPEN', MOD(G, 500), G/7.0, TO_TIMESTAMP('2020-01-01 01:02:03')
			FROM (SELECT A.N*10000 + B.N*1000 + C.N*100 + E.N*10 + F.N AS G FROM D A, D B, D C, D E, D F)`)...)
	var spent [2]time.Duration
	for b.Loop() {
		for i, read := range []func() int{f.scanOnly, f.encodeAll} {
			start := time.Now()
			rows := read()
			if spent[i] += time.Since(start); rows != benchRows {
				b.Fatalf("%d rows", rows)
			}
		}
	}
	b.ReportMetric(spent[1].Seconds()/spent[0].Seconds(), "source/scan")
}

func (f *fixture) scanOnly() (count int) {
	conn, err := f.db.Acquire(f.Context())
	f.must(err)
	defer conn.Release()
	rows, err := conn.QueryContext(f.Context(), "SELECT * FROM T")
	f.must(err)
	defer rows.Close()
	cells := []any{new(int64), new(time.Time), new(string), new(string), new(string), new(int64), new(driver.Decimal), new(time.Time)}
	for ; err == nil && rows.Next(); count++ {
		err = rows.Scan(cells...)
	}
	f.must(err)
	f.must(rows.Err())
	return count
}

func (f *fixture) encodeAll() (count int) {
	scan, err := f.open(f.Context(), table("T"))
	f.must(err)
	f.must(schemas.Each(f.Context(), scan.Streams[0], func(schemas.Row) error { count++; return nil }))
	return count
}
