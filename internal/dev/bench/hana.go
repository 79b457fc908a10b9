package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/SAP/go-hdb/driver"

	"github.com/fulldelta/fulldelta/internal/dev/hanatest"
)

// asTest lends hanatest the few methods of a test that it calls.
type asTest struct {
	testing.TB
	trial    *trial
	cleanups []func()
}

func (a *asTest) Helper()           {}
func (a *asTest) Name() string      { return a.trial.name }
func (a *asTest) Cleanup(f func())  { a.cleanups = append(a.cleanups, f) }
func (a *asTest) Fatal(args ...any) { a.Fatalf("%s", fmt.Sprint(args...)) }

func (a *asTest) Fatalf(format string, args ...any) {
	a.trial.fail(fmt.Errorf(format, args...))
	runtime.Goexit()
}

func hana(t *trial) {
	var running sync.WaitGroup // a goroutine of its own, for Fatalf to end
	running.Go(func() {
		test := &asTest{trial: t}
		defer func() {
			for _, cleanup := range slices.Backward(test.cleanups) {
				cleanup()
			}
		}()
		fromHANA(t, test, hanatest.Start(test, hanatest.Options{}))
	})
	running.Wait()
}

func fromHANA(t *trial, test testing.TB, server *hanatest.Server) {
	rows := t.rows / 10
	p := pair{"V1", "V2", rows, onePercent(rows)}
	const columns = ` (ID BIGINT PRIMARY KEY, ORDER_DATE DATE, CUSTOMER NVARCHAR(20), MATERIAL NVARCHAR(20),
		STATUS NVARCHAR(10), QTY INTEGER, AMOUNT DECIMAL(12,2), UPDATED_AT TIMESTAMP)`
	hanatest.Exec(test, server.URL, "CREATE COLUMN TABLE V1"+columns, "CREATE COLUMN TABLE V2"+columns)
	t.ok(execSQL(t.ctx, server.PostgresURL, workload, fmt.Sprintf("INSERT INTO tester.v1 SELECT * FROM gen(1, %d)", rows),
		fmt.Sprintf("INSERT INTO tester.v2 SELECT * FROM changed(%d)", rows), "VACUUM (FREEZE, ANALYZE) tester.v1, tester.v2"))

	f := t.newFeed()
	defer f.close()
	f.database = server.URL
	scene := fmt.Sprintf("HANA stand-in, %d rows", rows)
	scan := t.add(scene, "go-hdb scan loop", nil)
	first, changed := t.add(scene+", first load, once", ours, scan), t.add(scene+", 1% changed", ours, scan)
	t.record(first, 0, f.load(p))
	for round := range t.rounds {
		start := time.Now()
		n, err := scanLoop(t.ctx, server.URL, server.LargestFetchSize())
		t.ok(err)
		t.expect(scan.who, counts{Inserts: n}, counts{Inserts: rows})
		t.record(scan, round, sample{wall: time.Since(start)})
		t.record(changed, round, f.step(p, round))
	}
	t.ratioAtMost("HANA stand-in: 1% changed, to a go-hdb scan loop", changed.over(scan), 1.3)
	t.notes = append(t.notes, "The HANA figures come from a stand-in, not from HANA. The scan loop fetches as many rows at once as Fulldelta does.")
}

func scanLoop(ctx context.Context, url string, fetchSize int) (n int64, err error) {
	config, err := driver.ParseDSNConfig(url)
	if err != nil {
		return 0, err
	}
	config.FetchSize = fetchSize
	connector, err := driver.NewConfigConnector(config)
	if err != nil {
		return 0, err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	rows, err := db.QueryContext(ctx, "SELECT * FROM V1")
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	cells := make([]any, 8)
	for i := range cells {
		cells[i] = new(any)
	}
	for ; err == nil && rows.Next(); n++ {
		err = rows.Scan(cells...)
	}
	return n, errors.Join(err, rows.Err())
}
