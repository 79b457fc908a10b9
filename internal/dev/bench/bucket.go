package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
)

// testBucket returns nil if there is none.
func (t *trial) testBucket() *url.URL {
	u, err := url.Parse(os.Getenv("FULLDELTA_TEST_S3_URL"))
	if err != nil || u.User == nil {
		t.fail(errors.New("no server in FULLDELTA_TEST_S3_URL; run `make bench`"))
		return nil
	}
	return u
}

// stateIn returns the settings for state in a bucket that is reached through an endpoint.
func stateIn(bucket *url.URL, endpoint string) string {
	secret, _ := bucket.User.Password()
	return fmt.Sprintf("state: s3:/%s\ns3: {endpoint: %q, region: us-east-1, access_key_id: %q, secret_access_key: %q}",
		bucket.Path, endpoint, bucket.User.Username(), secret)
}

// bucket compares state on S3 with state on disk, at 2 million rows by default.
func bucket(t *trial) {
	u := t.testBucket()
	if u == nil {
		return
	}
	rows := t.rows * 2 / 5
	p, local, remote := t.pair(fmt.Sprint("n", rows), "*", "id", rows), t.newFeed(), t.newFeed()
	defer local.close()
	defer remote.close()
	defer t.drop(p.v1, p.v2)
	remote.settings = stateIn(u, u.Scheme+"://"+u.Host)

	scene := fmt.Sprintf("%d rows, ", rows)
	firstOnDisk := t.add(scene+"first load, once", "on disk", nil)
	first := t.add(firstOnDisk.scene, "on S3", firstOnDisk)
	t.record(firstOnDisk, 0, local.load(p))
	t.record(first, 0, remote.load(p))
	onDisk := t.add(scene+"1% changed", "on disk", nil)
	changed := t.add(onDisk.scene, "on S3", onDisk)
	for round := range t.rounds {
		t.record(onDisk, round, local.step(p, round))
		t.record(changed, round, remote.step(p, round))
	}
	t.ratioAtMost(changed.scene+": state on S3, to state on disk", changed.over(onDisk), 1.5)
	t.memoryAtMost200("state on S3", first, changed)
}

// history counts the requests of a night, early and late in a feed of dated files whose state is on S3.
func history(t *trial) {
	u := t.testBucket()
	if u == nil {
		return
	}
	var requests atomic.Int64
	server := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: u.Scheme, Host: u.Host})
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		server.ServeHTTP(w, r)
	}))
	defer counter.Close()
	f := t.newFeed()
	defer f.close()
	f.broker, f.settings = "", stateIn(u, counter.URL)+"\nfiles: {dir: changes}"
	f.configure(`source: {file: "p_{date}.csv"}, key: [id]`)

	days := 0
	runUpTo := func(run int) float64 {
		for ; days < run; days++ {
			name := time.Date(2020, 1, 1+days, 0, 0, 0, 0, time.UTC).Format("p_2006-01-02.csv")
			t.ok(os.WriteFile(filepath.Join(f.dir, name), fmt.Appendf(nil, "id,v\n1,%d\n2,same\n", days), 0o600))
		}
		requests.Store(0)
		_, results := f.measure(0, "run")
		var got struct{ Run int }
		if t.ok(results.Decode(&got)) && got.Run != run {
			t.fail(fmt.Errorf("the feed is at run %d, want %d", got.Run, run))
		}
		return float64(requests.Load())
	}
	night := func(run int) float64 {
		runUpTo(run - 1)
		return runUpTo(run)
	}
	early, late := night(10), night(1000)
	if t.ok(nil) {
		const what = "a dated feed with its state on S3: requests of run "
		t.targets = append(t.targets, target{what + "10", "%.0f", []float64{early}, noLimit}, target{what + "1,000", "%.0f", []float64{late}, 1.5 * early})
	}
}
