package main

import (
	"errors"
	"fmt"
	"net/url"
	"os"
)

// bucket compares state on S3 with state on disk, at 2 million rows by default.
func bucket(t *trial) {
	u, err := url.Parse(os.Getenv("FULLDELTA_TEST_S3_URL"))
	if err != nil || u.User == nil {
		t.fail(errors.New("no server in FULLDELTA_TEST_S3_URL; run `make bench`"))
		return
	}
	rows := t.rows * 2 / 5
	p, local, remote := t.pair(fmt.Sprint("n", rows), "*", "id", rows), t.newFeed(), t.newFeed()
	defer local.close()
	defer remote.close()
	defer t.drop(p.v1, p.v2)
	secret, _ := u.User.Password()
	remote.settings = fmt.Sprintf("state: s3:/%s\ns3: {endpoint: %q, region: us-east-1, access_key_id: %q, secret_access_key: %q}",
		u.Path, u.Scheme+"://"+u.Host, u.User.Username(), secret)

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
