package servers

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPostgresStartsAndLeavesNothing(t *testing.T) {
	testenv.RequireServers(t)
	t.Parallel()
	p, err := StartPostgres(t.Context())
	check(t, err)
	t.Cleanup(func() { check(t, p.Stop()) })
	testenv.Exec(t, p.URL, "CREATE TABLE a (n int)")
	check(t, p.Stop())
	if _, err := pgconn.Connect(t.Context(), p.URL); err == nil {
		t.Error("the server still answers")
	}
	if _, err := os.Stat(p.dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("its folder: %v", err)
	}
}

func TestKafkaThatCannotStartSaysWhy(t *testing.T) {
	testenv.RequireServers(t)
	t.Parallel()
	_, err := StartKafka(t.Context(), KafkaOptions{Properties: map[string]string{"num.io.threads": "many"}})
	if err == nil || !strings.Contains(err.Error(), "num.io.threads") {
		t.Errorf("got %v", err)
	}
}

func TestClusterSurvivesKillAndRestart(t *testing.T) {
	if os.Getenv("FULLDELTA_SOAK") != "1" {
		t.Skip("starts three brokers: run `make soak`")
	}
	testenv.RequireServers(t)
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	k, err := StartKafka(ctx, KafkaOptions{Nodes: 3, Listeners: map[string]string{"LOGIN": "SASL_PLAINTEXT"}, Properties: map[string]string{
		"broker.session.timeout.ms":    "3000",
		"broker.heartbeat.interval.ms": "500",
		"sasl.enabled.mechanisms":      "PLAIN",

		"listener.name.login.plain.sasl.jaas.config": `org.apache.kafka.common.security.plain.PlainLoginModule required user_u="p";`,
	}})
	check(t, err)
	t.Cleanup(func() { check(t, k.Stop()) })
	login := func(password string) *kgo.Client {
		client, err := kgo.NewClient(kgo.SeedBrokers(k.Listeners["LOGIN"]...), kgo.SASL(plain.Auth{User: "u", Pass: password}.AsMechanism()),
			kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(100*time.Millisecond))
		check(t, err)
		t.Cleanup(client.Close)
		return client
	}
	if err := login("wrong").Ping(ctx); !errors.Is(err, kerr.SaslAuthenticationFailed) {
		t.Errorf("a wrong password: %v", err)
	}
	client := login("p")
	topic, err := kadm.NewClient(client).CreateTopic(ctx, 3, -1, nil, "t")
	if check(t, err); topic.ReplicationFactor != 3 {
		t.Errorf("the replication factor is %d", topic.ReplicationFactor)
	}
	var sent, got []string
	send := func(value string) {
		for partition := range int32(3) {
			check(t, client.ProduceSync(ctx, &kgo.Record{Topic: "t", Partition: partition, Value: []byte(value)}).FirstErr())
			sent = append(sent, value)
		}
	}
	send("1 all up")
	k.Kill(1)
	if k.nodes[1].cmd.ProcessState == nil {
		t.Fatal("the node is still running")
	}
	send("2 one killed")
	check(t, k.Restart(ctx, 1))
	send("3 restarted")
	check(t, testenv.Records(ctx, k.Brokers[1:2], "t", func(r *kgo.Record) error {
		got = append(got, string(r.Value))
		return nil
	}))
	if slices.Sort(got); !slices.Equal(got, sent) {
		t.Errorf("got %q, want %q", got, sent)
	}
}
