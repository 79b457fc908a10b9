package peers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const debeziumPartitions = 6

// Debezium loads a table into a new topic, which it removes afterwards. Wall runs
// from the broker's first append to its last, while CPU and PeakRSS cover the
// JVM's whole life. Inserts are the records in the topic. It stores no snapshot.
// The JVM compiles while it loads, so only a table of millions of rows is fair to it.
func (t *Tools) Debezium(ctx context.Context, dir string, src Source, brokers []string) (_ Result, err error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...))
	if err != nil {
		return Result{}, err
	}
	defer client.Close()
	admin, name := kadm.NewClient(client), "debezium-"+rand.Text()
	dir, topic := filepath.Join(dir, name), name+".public."+src.Table
	if err := configureConnect(dir, name, src, brokers); err != nil {
		return Result{}, err
	}
	defer os.RemoveAll(dir)
	if _, err := admin.CreateTopic(ctx, debeziumPartitions, -1, map[string]*string{"message.timestamp.type": kadm.StringPtr("LogAppendTime")}, topic); err != nil {
		return Result{}, err
	}
	defer func() {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		_, failure := admin.DeleteTopic(cleanup, topic)
		err = errors.Join(err, failure)
	}()
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return Result{}, err
	}
	defer log.Close()

	// The heap and the collector are those of Kafka's connect-standalone.sh.
	running, stop := context.WithCancel(ctx)
	defer stop()
	connect := exec.CommandContext(running, "java", "-Xms256M", "-Xmx2G", "-XX:+UseG1GC", "-cp", filepath.Join(t.debezium, "*"),
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.log.io.debezium.relational=info",
		"org.apache.kafka.connect.cli.ConnectStandalone", "worker.properties", "source.properties")
	connect.Dir, connect.Stdout, connect.Stderr = dir, log, log
	if err := connect.Start(); err != nil {
		return Result{}, err
	}
	ended := make(chan error)
	go func() {
		exit := connect.Wait()
		stop()
		ended <- exit
	}()
	records, err := awaitSnapshot(running, admin, topic, log.Name())
	stop() // Connect never ends by itself
	if exit := <-ended; err != nil {
		text, _ := os.ReadFile(log.Name()) // only to explain the failure
		return Result{}, fmt.Errorf("running Debezium: %w\n%s", errors.Join(err, exit), tail(text))
	}
	wall, err := appendSpan(ctx, admin, topic)
	result := measured(connect, wall)
	result.Inserts = records
	return result, err
}

func configureConnect(dir, name string, src Source, brokers []string) error {
	server, err := pgconn.ParseConfig(src.PostgresURL)
	if err != nil {
		return err
	}
	worker := fmt.Appendf(file("worker.properties"), "bootstrap.servers=%s\n", strings.Join(brokers, ","))
	source := fmt.Appendf(file("source.properties"), `name=%[1]s
topic.prefix=%[1]s
table.include.list=public.%s
database.hostname=%s
database.port=%d
database.dbname=%s
database.user=%s
database.password=%s
`, name, src.Table, server.Host, server.Port, server.Database, server.User, server.Password)
	return errors.Join(os.MkdirAll(dir, 0o755),
		os.WriteFile(filepath.Join(dir, "worker.properties"), worker, 0o600),
		os.WriteFile(filepath.Join(dir, "source.properties"), source, 0o600))
}

var (
	exported = regexp.MustCompile(`Finished exporting (\d+) records`)
	failed   = regexp.MustCompile(`\] ERROR .*\n`)
)

// awaitSnapshot returns the number of records in the topic, once it has all that Debezium says it read.
func awaitSnapshot(ctx context.Context, admin *kadm.Client, topic, log string) (int64, error) {
	for ; ctx.Err() == nil; time.Sleep(250 * time.Millisecond) {
		text, err := os.ReadFile(log)
		if err != nil {
			return 0, err
		}
		if line := failed.Find(text); line != nil {
			return 0, errors.New(strings.Trim(string(line), "] \n"))
		}
		match := exported.FindSubmatch(text)
		if match == nil {
			continue
		}
		read, err := strconv.ParseInt(string(match[1]), 10, 64)
		if err != nil {
			return 0, err
		}
		ends, err := admin.ListEndOffsets(ctx, topic)
		if err := errors.Join(err, ends.Error()); err != nil {
			return 0, err
		}
		var records int64
		ends.Each(func(end kadm.ListedOffset) { records += end.Offset })
		if records >= read {
			return records, nil
		}
	}
	return 0, ctx.Err()
}

// appendSpan is the time from the topic's first record to its last.
func appendSpan(ctx context.Context, admin *kadm.Client, topic string) (time.Duration, error) {
	firsts, errFirsts := admin.ListOffsetsAfterMilli(ctx, 0, topic)
	lasts, errLasts := admin.ListMaxTimestampOffsets(ctx, topic)
	if err := errors.Join(errFirsts, errLasts, firsts.Error(), lasts.Error()); err != nil {
		return 0, err
	}
	first, last := int64(math.MaxInt64), int64(0)
	firsts.Each(func(o kadm.ListedOffset) {
		if o.Timestamp > 0 { // an empty partition has none
			first = min(first, o.Timestamp)
		}
	})
	lasts.Each(func(o kadm.ListedOffset) { last = max(last, o.Timestamp) })
	if last <= first {
		return 0, errors.New("the table is too small to time Debezium; use more rows")
	}
	return time.Duration(last-first) * time.Millisecond, nil
}
