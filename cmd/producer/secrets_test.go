//go:build unix

package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/fulldelta/fulldelta/internal/dev/hanatest"
	"github.com/fulldelta/fulldelta/internal/dev/testenv"
)

const (
	kafkaSecret    = "kafka-s3cret"
	registrySecret = "registry-s3cret"
)

func passwordOf(j *job, address string) string {
	parsed, err := url.Parse(address)
	j.must(err)
	password, _ := parsed.User.Password()
	return password
}

// securedBroker starts a broker that wants TLS with a client certificate, and a
// login. It writes ca.pem and key.pem, and returns a line of the key.
func (j *job) securedBroker() (client *kgo.Client, keyLine string) {
	source := httptest.NewTLSServer(nil) // for its certificate
	source.Close()
	certificate := source.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	j.must(err)
	keyText := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	j.must(os.WriteFile(j.path("key.pem"), keyText, 0o600))
	j.must(os.WriteFile(j.path("ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}), 0o600))
	roots := x509.NewCertPool()
	roots.AddCert(source.Certificate())
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: roots, ClientAuth: tls.RequireAnyClientCert}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(config), kfake.EnableSASL(), kfake.Superuser("PLAIN", "erp", kafkaSecret))
	j.must(err)
	j.t.Cleanup(cluster.Close)
	j.brokers = cluster.ListenAddrs()
	client, err = kgo.NewClient(kgo.SeedBrokers(j.brokers...), kgo.DialTLSConfig(config), kgo.SASL(plain.Auth{User: "erp", Pass: kafkaSecret}.AsMechanism()))
	j.must(err)
	j.t.Cleanup(client.Close)
	return client, strings.Split(string(keyText), "\n")[10]
}

func TestNoSecretIsPrintedOrStored(t *testing.T) {
	j := newJob(t)
	postgres, hana := testenv.Postgres(t), hanatest.Start(t, hanatest.Options{}).URL
	testenv.Exec(t, postgres, `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)`)
	hanatest.Exec(t, hana, `CREATE COLUMN TABLE T (ID INT PRIMARY KEY)`, `INSERT INTO T VALUES (1)`)
	login := base64.StdEncoding.EncodeToString([]byte("erp:" + registrySecret))
	registry := srfake.New(srfake.WithAuth("Basic " + login))
	t.Cleanup(registry.Close)
	client, keyLine := j.securedBroker()
	postgresSecret, hanaSecret := passwordOf(j, postgres), passwordOf(j, hana)
	registrySettings := fmt.Sprintf("{url: %q, username: erp, password: %s}", registry.URL(), registrySecret)
	registryURL := strings.Replace(registry.URL(), "://", "://erp:"+registrySecret+"@", 1)
	good := fmt.Sprintf(`name: %s
state: state
files: out
retry_for: 1s
metrics: {file: out/metrics.prom}
connections: {pg: %q, sap: %q}
kafka:
  brokers: %q
  tls: {ca_file: ca.pem, cert_file: ca.pem, key_file: key.pem}
  sasl: {mechanism: plain, username: erp, password: %s}
  schema_registry: %s
tables:
  a: {source: {connection: pg, table: t}}
  b: {source: {connection: sap, table: T}, targets: [{connection: pg, table: m, mode: mirror, via: kafka}]}
`, j.name, postgres, hana, j.brokers[0], kafkaSecret, registrySettings)

	try := func(config string, succeeds bool, command string) {
		t.Helper()
		j.must(os.WriteFile(j.path("producer.yaml"), []byte(config), 0o600))
		p := j.start(strings.Fields(command)...)
		<-p.ended
		if p.command.ProcessState.Success() != succeeds {
			t.Errorf("%s: exit code %d:\n%s", command, p.command.ProcessState.ExitCode(), p.output())
		}
	}
	for _, command := range []string{"check", "plan", "run --json --log-format json", "load", "runs", "tail a", "verify --topic", "export ticket",
		"init -c ticket/pg.yaml " + postgres, "init -c ticket/sap.yaml " + hana} {
		try(good, true, command)
	}
	try(strings.Replace(good, registrySettings, `"`+registryURL+`"`, 1), true, "run")
	bucket := testenv.S3(t)
	inBucket := strings.Replace(good, "state: state\n", "state: "+bucket.URL()+"\n"+bucket.Settings(), 1)
	try(inBucket, true, "recover a")
	for _, wrong := range [][2]string{{bucket.SecretKey, bucket.SecretKey + "x"}, {"s3://", "s3://key:" + bucket.SecretKey + "@"}, {bucket.Endpoint, "http://key:" + bucket.SecretKey + "@127.0.0.1"}} {
		try(strings.Replace(inBucket, wrong[0], wrong[1], 1), false, "run a")
	}
	for _, wrong := range [][2]string{
		{postgresSecret, postgresSecret + "x"}, {postgresSecret, "a@b/" + postgresSecret}, {postgresSecret, postgresSecret + "%zz"},
		{hanaSecret + "@", hanaSecret + "x@"}, {hanaSecret + "@", "a#" + hanaSecret + "@"},
		{kafkaSecret, kafkaSecret + "x"}, {kafkaSecret, "[" + kafkaSecret + "]"}, {"password: " + kafkaSecret, "password:" + kafkaSecret},
		{registrySecret, registrySecret + "x"}, {registrySettings, `"` + strings.Replace(registryURL, "@", "/x@", 1) + `"`},
		{"ca_file: ca.pem", "ca_file: key.pem"}, {"cert_file: ca.pem", "cert_file: key.pem"},
	} {
		try(strings.Replace(good, wrong[0], wrong[1], 1), false, "run")
	}

	places := map[string]string{}
	outputs, err := filepath.Glob(j.path("output*"))
	j.must(err)
	for _, path := range append(append(append(outputs, j.files("state")...), j.files("out")...), j.files("ticket")...) {
		text, err := os.ReadFile(path)
		j.must(err)
		places[path] = string(text)
		if info, err := os.Stat(path); err != nil || info.Mode()&0o077 != 0 && !strings.Contains(path, "metrics.prom") && filepath.Ext(path) != ".yaml" {
			t.Errorf("%s is not private to its owner: %v", path, err)
		}
	}
	// Each table has at least one event, and two markers for each of its first two runs.
	client.AddConsumeTopics(j.name+".a", j.name+".a.runs", j.name+".b", j.name+".b.runs")
	ctx, cancel := context.WithTimeout(t.Context(), hangLimit)
	defer cancel()
	for seen := 0; seen < 10; j.must(ctx.Err()) {
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
			seen++
			places[r.Topic] += fmt.Sprintf("%s %s %s", r.Key, r.Value, r.Headers)
		})
	}
	for place, text := range places {
		for _, secret := range []string{postgresSecret, hanaSecret, kafkaSecret, registrySecret, login, keyLine, bucket.SecretKey} {
			if strings.Contains(text, secret) {
				t.Errorf("%s holds the secret %q:\n%.1000s", place, secret, text)
			}
		}
	}
}
