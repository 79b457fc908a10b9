package pipeline_test

import (
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/pipeline"
)

// throughLoad gives the test a mirror m and a changelog log that have been loaded with run 1.
func throughLoad(t *testing.T, test func(*depot)) {
	onEachEngine(t, "kafka", func(d *depot) {
		d.withItems().targets = []string{"table: m, mode: mirror", "table: log, mode: changelog"}
		d.sync()
		test(d)
	})
}

const (
	mirrorRows = `SELECT "id", "v" FROM "m"`
	logRows    = `SELECT "id", "change_type", "v" FROM "log"`
)

// expire deletes every record that the data topic holds now, as retention would.
func (d *depot) expire() {
	s := d.topics()
	s.set(d.topic(), "cleanup.policy", "delete")
	ends, err := s.admin.ListEndOffsets(d.t.Context(), d.topic())
	must(d.t, err)
	s.settle(func() bool {
		deleted, err := s.admin.DeleteRecords(d.t.Context(), ends.Offsets())
		return err == nil && deleted.Error() == nil
	})
}

func (d *depot) sendAgain(o pipeline.ReplayOptions) {
	d.t.Helper()
	p := d.configure().open()
	defer p.Close()
	o.Table = "t"
	_, err := p.Replay(d.t.Context(), o)
	must(d.t, err)
}

func TestConformanceLoadNeedsNeitherStateNorSource(t *testing.T) {
	throughLoad(t, func(d *depot) {
		d.change(1, "c")
		must(d.t, d.tryRun())
		d.holds(mirrorRows, "1,a", "2,b")
		must(d.t, os.RemoveAll(d.path("state")))
		d.exec(`DROP TABLE "t"`)
		d.source = ""
		for range 2 {
			must(d.t, d.tryLoad())
			d.holds(mirrorRows, "1,c", "2,b")
			d.holds(logRows, "1,I,a", "1,U,c", "2,I,b")
		}
		equal(d.t, d.stateFiles(), nil)
		fails(d.t, d.tryRun(), pipeline.ExitConfig, `no "source"`)
	})
}

func TestConformanceLoadSkipsReplays(t *testing.T) {
	throughLoad(t, func(d *depot) {
		d.change(1, "c")
		must(d.t, d.tryRun())
		d.sendAgain(pipeline.ReplayOptions{From: 1})
		d.sendAgain(pipeline.ReplayOptions{Snapshot: true})
		d.remove(2)
		d.targets = append(d.targets, "table: late, mode: changelog")
		d.sync()
		d.holds(mirrorRows, "1,c")
		d.holds(logRows, "1,I,a", "1,U,c", "2,D,b", "2,I,b")
		d.holds(`SELECT "id", "change_type", "v" FROM "late"`, d.query(logRows)...)
	})
}

// The markers without the last one are what a writer leaves when it dies just before its END.
func TestConformanceLoadWaitsForTheEnd(t *testing.T) {
	onEachEngine(t, "kafka", func(d *depot) {
		d.withItems().targets = []string{"table: m, mode: mirror"}
		must(d.t, d.tryRun())
		d.change(1, "c")
		must(d.t, d.tryRun())

		topics := d.topics()
		var records []*kgo.Record
		must(d.t, testenv.Records(d.t.Context(), d.brokers, topics.runsTopic(), func(r *kgo.Record) error {
			records = append(records, &kgo.Record{Topic: r.Topic, Key: r.Key, Value: r.Value, Headers: r.Headers})
			return nil
		}))
		topics.drop(topics.runsTopic())
		topics.create(topics.runsTopic(), 1, nil)
		must(d.t, topics.client.ProduceSync(d.t.Context(), records[:len(records)-1]...).FirstErr())
		must(d.t, d.tryLoad())
		d.holds(mirrorRows, "1,a", "2,b")
		must(d.t, topics.client.ProduceSync(d.t.Context(), records[len(records)-1]).FirstErr())
		must(d.t, d.tryLoad())
		d.holds(mirrorRows, "1,c", "2,b")
	})
}

func TestConformanceLoadAfterRecordsAreGone(t *testing.T) {
	throughLoad(t, func(d *depot) {
		d.remove(2)
		d.add(3, "c")
		must(d.t, d.tryRun())
		d.expire()

		// The topic does not hold the table, so nothing may be deleted on its word.
		d.needsRepair(d.tryLoad(), "db:m", "does not add up")
		d.holds(mirrorRows, "1,a", "2,b")

		d.sendAgain(pipeline.ReplayOptions{Snapshot: true})
		d.needsRepair(d.tryLoad(), "db:log")
		d.holds(mirrorRows, "1,a", "3,c")
		d.holds(logRows, "1,I,a", "2,I,b")

		d.exec(`DELETE FROM "fulldelta_position" WHERE "target" = 'log'`)
		d.targets[1] += ", start: snapshot"
		must(d.t, d.tryLoad())
		d.change(3, "d")
		d.sync()
		d.holds(mirrorRows, "1,a", "3,d")
		d.holds(logRows, "1,I,a", "1,I,a", "2,I,b", "3,I,c", "3,U,d")
	})
}

func TestConformanceRepairAfterRecordsAreGone(t *testing.T) {
	throughLoad(t, func(d *depot) {
		d.remove(2)
		d.add(3, "c")
		must(d.t, d.tryRun())
		d.expire()
		d.needsRepair(d.tryLoad())
		d.repair()
		d.change(3, "d")
		d.sync()
		d.holds(mirrorRows, "1,a", "3,d")
		d.holds(logRows, "1,I,a", "2,D,b", "2,I,b", "3,I,c", "3,U,d")
	})
}

func TestConformanceLoadObeysAStartOnce(t *testing.T) {
	onEachEngine(t, "kafka", func(d *depot) {
		const starts = `SELECT COUNT(*) FROM "fulldelta_position" WHERE "target" = ''`
		must(d.t, d.withItems().tryRun())
		d.targets = []string{"table: m, mode: mirror, start: now", "table: log, mode: changelog, start: snapshot"}
		must(d.t, d.tryLoad())
		d.holds(mirrorRows)
		d.exec(`DROP TABLE "m"`, `DELETE FROM "fulldelta_position" WHERE "target" = 'log'`)
		d.change(1, "c")
		d.needsRepair(d.trySync(), "db:log")
		d.holds(mirrorRows, "1,c", "2,b")
		d.repair()
		d.holds(logRows, "1,I,a", "1,U,c", "2,I,b")

		d.holds(starts, "2")
		d.exec(`DELETE FROM "fulldelta_position" WHERE "target" = 'log'`)
		d.targets = []string{"table: m, mode: mirror", "table: log, mode: changelog, start: now"}
		d.change(2, "d")
		d.sync()
		d.holds(logRows, "1,I,a", "1,U,c", "2,I,b")
		d.holds(starts, "1")
	})
}

// As after compaction, only the newest record of each key is left, and none of the deleted one.
func TestConformanceLoadReconcilesWithWhatIsLeft(t *testing.T) {
	throughLoad(t, func(d *depot) {
		d.targets = []string{"table: m, mode: mirror"}
		d.remove(2)
		must(d.t, d.tryRun())
		d.expire()
		d.change(1, "c")
		d.targets = append(d.targets, "table: late, mode: mirror")
		d.sync()
		d.holds(mirrorRows, "1,c")
		d.holds(`SELECT "id", "v" FROM "late"`, "1,c")
	})
}

func TestConformanceLoadRefusesAnotherFeedsTopic(t *testing.T) {
	throughLoad(t, func(d *depot) {
		d.targets = []string{"table: m, mode: mirror"}
		d.exec(`UPDATE "fulldelta_position" SET "run_id" = 'another'`)
		d.remove(2)
		must(d.t, d.tryRun())
		fails(d.t, d.tryLoad(), pipeline.ExitDamaged, "which is not in topic")
		d.holds(mirrorRows, "1,a", "2,b")
	})
}

func TestConformanceLoadKeepsASnapshotWithTheRunsAfterIt(t *testing.T) {
	onEachEngine(t, "kafka", func(d *depot) {
		brokers := d.brokers
		d.withItems().brokers = nil
		must(d.t, d.tryRun())
		d.brokers, d.kafka, d.targets = brokers, "start: snapshot", []string{"table: log, mode: changelog, keep: last_run"}
		d.change(1, "c")
		d.sync()
		d.holds(logRows, "1,I,c", "2,I,b")
	})
}
