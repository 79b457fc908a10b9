package pipeline_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/pipeline"
)

// Each folder in testdata/released is all that one version left at a site: state,
// Avro files, both topics and the warehouse. None is ever written again.

var writeReleased = flag.String("write-released", "", "write what this version stores to this new `folder`")

const (
	releasedTable = `source: {file: t.csv}, key: [id, part], types: {id: long, price: "decimal(8,2)", day: date, ref: uuid}, targets: [
    {connection: db, table: m, mode: mirror, via: kafka}, {connection: db, table: h, mode: history, generated_key: n}]`
	releasedRef = "0b9e1c52-7a34-4f6d-8e21-5c3d9a7b1f04"
)

var releasedLoads = []string{
	"id,part,price,day,ref\n1,Größe,1.50,2026-01-31," + releasedRef + "\n2,,2.00,,\n-3,x,,0001-01-01,\n",
	"id,part,price,day,ref\n1,Größe,1.75,2026-01-31," + releasedRef + "\n2,,2.00,,\n4,y,4.00,,\n",
	"id,part,price,day,ref,note\n1,Größe,1.75,2026-01-31," + releasedRef + ",\n2,,2.00,,,\n4,y,4.00,,,new\n",
}

// releasedRuns has, for each folder, the first run after its last baseline, and the number of the run to come.
var releasedRuns = map[string]struct{ replayFrom, next int64 }{"1": {1, 4}, "2": {5, 7}, "3": {5, 7}}

// releasedSite has the same name every time, but a topic of its own.
func releasedSite(t *testing.T) (s *site, topic string) {
	topic = testenv.Name(t)
	return &site{t: t, dir: t.TempDir(), name: "erp", brokers: testenv.Kafka(t), database: testenv.Postgres(t), top: "files: files",
		kafka: fmt.Sprintf("partitions: 2, topic: %s", topic), table: releasedTable}, topic
}

func (s *site) runAndLoad(day int, load string) pipeline.Result {
	s.t.Helper()
	s.write("t.csv", load)
	r, err := s.try(pipeline.RunOptions{ChangeTime: march(day), Batch: fmt.Sprint("day", day)})
	must(s.t, err)
	_, err = s.open().Load(s.t.Context(), pipeline.LoadOptions{})
	must(s.t, err)
	return r
}

// storedRecord keeps the producer's id too, by which a delivery knows its records.
type storedRecord struct {
	Partition  int32
	Producer   int64
	Key, Value []byte
	Headers    []kgo.RecordHeader
}

func TestWhatWasReleasedStillOpens(t *testing.T) {
	if *writeReleased != "" {
		writeReleasedTo(t, *writeReleased)
	}
	folders, _ := filepath.Glob("testdata/released/*")
	if len(folders) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, folder := range slices.DeleteFunc(folders, func(f string) bool { return filepath.Base(f) == filepath.Base(releasedMasks) }) {
		for _, lost := range []bool{false, true} {
			t.Run(fmt.Sprint(filepath.Base(folder), ", state lost: ", lost), func(t *testing.T) {
				t.Parallel()
				s, topic := releasedSite(t)
				s.restore(folder, topic)
				runs := releasedRuns[filepath.Base(folder)]
				if lost {
					must(t, os.RemoveAll(s.path("state")))
					_, err := s.open().Recover(t.Context(), pipeline.RecoverOptions{Table: "t"})
					must(t, err)
				} else {
					_, err := s.open().Replay(t.Context(), pipeline.ReplayOptions{Table: "t", From: runs.replayFrom})
					must(t, err)
				}
				r := s.runAndLoad(4, strings.Replace(releasedLoads[2], "2.00", "2.25", 1))
				equal(t, fmt.Sprint(r.Run, r.Rows, r.Counts), fmt.Sprint(runs.next, " 3 {0 1 0}"))
				verified, err := s.open().Verify(t.Context(), pipeline.VerifyOptions{Topic: true})
				must(t, err)
				equal(t, verified[0].TopicRun, runs.next)
				equal(t, testenv.Fold(s.events(topic))["1|Größe"], testenv.Row{"id": int64(1), "part": "Größe", "price": "1.75", "day": "2026-01-31", "ref": releasedRef, "note": ""})
				db := postgresEngine.open(t, s.database)
				db.holds("SELECT id, price::text, note FROM m WHERE id > 1", "2,2.25,", "4,4.00,new")
				db.holds("SELECT n, price::text, valid_from FROM h WHERE id = 2 AND valid_to > '9000-01-01'", "9,2.25,2026-03-04")
				files, _ := filepath.Glob(s.path("files", "t", "*.avro"))
				equal(t, int64(len(files)), runs.next)
			})
		}
	}
}

func (s *site) restore(folder, topic string) {
	must(s.t, os.CopyFS(s.dir, os.DirFS(folder)))
	read := func(name string) []byte {
		text, err := os.ReadFile(s.path(name))
		must(s.t, err)
		return text
	}
	s.sql(string(read("warehouse.sql")))
	topics := s.topics()
	topics.create(topic, 2, nil)
	topics.create(topic+".runs", 1, map[string]*string{"retention.ms": new("-1")})
	for suffix, file := range map[string]string{"": "events.json", ".runs": "markers.json"} {
		var records []storedRecord
		must(s.t, json.Unmarshal(read(file), &records))
		sequences := map[[2]int64]int32{}
		for _, r := range records {
			lane := [2]int64{r.Producer, int64(r.Partition)}
			topics.settle(func() bool { return r.produce(s.t, topics.client, topic+suffix, sequences[lane]) })
			sequences[lane]++
		}
	}
}

// produce writes a batch of one, since no client lets its user choose a producer id.
func (r storedRecord) produce(t *testing.T, client *kgo.Client, topic string, sequence int32) bool {
	record := kmsg.Record{Key: r.Key, Value: r.Value}
	for _, h := range r.Headers {
		record.Headers = append(record.Headers, kmsg.Header{Key: h.Key, Value: h.Value})
	}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: r.Producer, FirstSequence: sequence, NumRecords: 1, Records: record.AppendTo(nil)}
	if r.Producer < 0 {
		batch.ProducerEpoch, batch.FirstSequence = -1, -1
	}
	raw := batch.AppendTo(nil)
	batch.Length, batch.CRC = int32(len(raw)-12), int32(crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	details, err := kadm.NewClient(client).ListTopics(t.Context(), topic)
	must(t, err)
	request := kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{{Topic: topic, TopicID: details[topic].ID,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: r.Partition, Records: batch.AppendTo(nil)}}}}}
	reply, err := request.RequestWith(t.Context(), client.Broker(int(details[topic].Partitions[r.Partition].Leader)))
	return err == nil && reply.Topics[0].Partitions[0].ErrorCode == 0
}

// writeReleasedTo uses the in-process broker, whose large producer ids a new real broker does not give out again.
func writeReleasedTo(t *testing.T, folder string) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1))
	must(t, err)
	defer cluster.Close()
	s, _ := releasedSite(t)
	s.brokers, s.kafka = cluster.ListenAddrs(), "partitions: 2"
	repair := func() {
		_, err := s.tryRepair(pipeline.RepairOptions{})
		must(t, err)
	}
	s.top, s.table = "files: files\ngroups: {g: [t]}", strings.Replace(releasedTable, "t.csv", "'t-{date}.csv'", 1)
	for i, load := range releasedLoads[:2] {
		name := march(i + 1).Format("t-2006-01-02.csv")
		s.write(name, load)
		_, err := s.try(pipeline.RunOptions{})
		must(t, err)
		must(t, os.Remove(s.path(name)))
	}
	s.top, s.table = "files: files", releasedTable
	_, err = s.open().Load(t.Context(), pipeline.LoadOptions{})
	must(t, err)
	s.topics().drop(s.topic())
	repair()
	s.write("t.csv", releasedLoads[2])
	_, err = s.try(pipeline.RunOptions{ChangeTime: march(3), Baseline: true})
	must(t, err)
	repair()
	_, err = s.open().Replay(t.Context(), pipeline.ReplayOptions{Table: "t", Snapshot: true})
	must(t, err)
	s.saveTo(folder)
}

// saveTo is the reverse of restore.
func (s *site) saveTo(folder string) {
	t := s.t
	for suffix, file := range map[string]string{"": "events.json", ".runs": "markers.json"} {
		var lines []string
		must(t, testenv.Records(t.Context(), s.brokers, s.topic()+suffix, func(r *kgo.Record) error {
			line, err := json.Marshal(storedRecord{r.Partition, r.ProducerID, r.Key, r.Value, r.Headers})
			lines = append(lines, string(line))
			return err
		}))
		s.write(file, "[\n"+strings.Join(lines, ",\n")+"\n]\n")
	}
	dump, err := exec.Command("pg_dump", "--inserts", "--no-owner", s.database).Output()
	must(t, err)
	s.write("warehouse.sql", regexp.MustCompile(`(?m)^(--.*|SET .*|SELECT .*|\\.*|)\n`).ReplaceAllString(string(dump), ""))
	for _, name := range []string{"producer.yaml", "t.csv", "state/erp/t/lock", "files/t/.lock"} {
		must(t, os.Remove(s.path(name)))
	}
	must(t, os.CopyFS(folder, os.DirFS(s.dir)))
}
