package interop

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
)

// apicurioAPI answers the two requests of Apicurio's converter from a registry with Confluent's API.
func apicurioAPI(t *testing.T, registry string) string {
	client, err := sr.NewClient(sr.URLs(registry))
	check(t, err)
	schema := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(r.PathValue("id")) // no schema has the id 0
		if found, err := client.SchemaByID(r.Context(), id); err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
		} else {
			fmt.Fprint(w, found.Schema)
		}
	})
	mux := http.NewServeMux()
	mux.HandleFunc("GET /ids/contentIds/{id}/references", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "[]") })
	mux.Handle("GET /ids/contentIds/{id}", schema)
	mux.Handle("GET /ids/contentIds/{id}/{$}", schema)
	server := httptest.NewServer(http.StripPrefix("/apis/registry/v2", mux))
	t.Cleanup(server.Close)
	return server.URL + "/apis/registry/v2"
}

// startSink runs Kafka Connect with Debezium's sink until the test ends.
func (w *world) startSink(t *testing.T, topic, database string) {
	dir, api := t.TempDir(), apicurioAPI(t, w.registry)
	worker := fmt.Sprintf("bootstrap.servers=%s\nlisteners=http://127.0.0.1:0\nplugin.discovery=service_load\noffset.storage.file.filename=%s\n",
		w.brokers, filepath.ToSlash(filepath.Join(dir, "offsets")))
	for _, part := range []string{"key", "value"} {
		worker += fmt.Sprintf(`%[1]s.converter=io.apicurio.registry.utils.converter.AvroConverter
%[1]s.converter.apicurio.registry.url=%[2]s
%[1]s.converter.apicurio.registry.as-confluent=true
%[1]s.converter.apicurio.registry.use-id=contentId
%[1]s.converter.apicurio.registry.headers.enabled=false
`, part, api)
	}
	u, err := url.Parse(database)
	check(t, err)
	password, _ := u.User.Password()
	sink, err := os.ReadFile(examples + "jdbc-sink.properties")
	check(t, err)
	sink = fmt.Appendf(sink, `name=%[1]s
topics=%[1]s
collection.name.format=things
connection.url=jdbc:postgresql://%s%s
connection.username=%s
connection.password=%s
`, topic, u.Host, u.Path, u.User.Username(), password)
	workerFile, sinkFile, logFile := filepath.Join(dir, "worker.properties"), filepath.Join(dir, "sink.properties"), filepath.Join(dir, "log")
	check(t, os.WriteFile(workerFile, []byte(worker), 0o600))
	check(t, os.WriteFile(sinkFile, sink, 0o600))
	log, err := os.Create(logFile)
	check(t, err)
	// One of the timestamps does not exist in this zone, and must arrive all the same.
	connect := java(t, "testdata/connect.xml", "-Duser.timezone=Europe/Berlin", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"org.apache.kafka.connect.cli.ConnectStandalone", workerFile, sinkFile)
	connect.Stdout, connect.Stderr = log, log
	check(t, connect.Start())
	t.Cleanup(func() {
		_ = connect.Wait() // the test's context has ended it
		log.Close()
		if text, _ := os.ReadFile(logFile); t.Failed() {
			t.Logf("Kafka Connect wrote:\n%.20000s", text)
		}
	})
}

// renamed has the field of each column whose name Avro forbids or the flat format takes.
var renamed = map[string]string{"/BIC/REGION": "_BIC_REGION", "2nd name": "_2nd_name", "new one": "new_one",
	"Größe": "Gr__e_946e9015", "Grüße": "Gr__e_fbd37071", "__op": "__op_67aaaf31"}

func (w *world) testDebeziumSink(t *testing.T) {
	database, topic := testenv.Postgres(t), testenv.Name(t)
	w.produce(t, w.feeds[0], "replay", "things", "--from", "1", "--to", "3", "--topic", topic)
	w.startSink(t, topic, database)
	if awaitCopy(t, database, w.history[2]); t.Failed() {
		return
	}
	// The sink adds columns, but widens none.
	testenv.Exec(t, database, "ALTER TABLE things ALTER count TYPE bigint, ALTER ratio TYPE double precision, ALTER price TYPE numeric(20,2)")
	w.produce(t, w.feeds[0], "replay", "things", "--from", "4", "--topic", topic)
	awaitCopy(t, database, w.history[len(w.history)-1])
}

func awaitCopy(t *testing.T, database string, want table) {
	var got table
	for end := time.Now().Add(time.Minute); !cmp.Equal(want, got) && time.Now().Before(end); time.Sleep(time.Second) {
		got = table{}
		for _, r := range readRows(t, database, "things") {
			for column, field := range renamed {
				if value, ok := r[field]; ok {
					r[column] = value
					delete(r, field)
				}
			}
			if _, ok := r["instant"]; ok { // the sink makes it a timestamp in UTC, without a zone
				r["instant"] += "Z"
			}
			got[r.key()] = r
		}
	}
	expect(t, want, got)
}
