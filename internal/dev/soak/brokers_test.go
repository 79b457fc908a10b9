//go:build unix

package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/fulldelta/fulldelta/internal/dev/servers"
)

// A killed leader is replaced after this, not Kafka's 9 seconds.
const sessionTimeout = 2 * time.Second

func startCluster(t *testing.T) *servers.Kafka {
	cluster, err := servers.StartKafka(t.Context(), servers.KafkaOptions{Nodes: 3, Properties: map[string]string{
		"broker.session.timeout.ms": fmt.Sprint(sessionTimeout.Milliseconds()), "broker.heartbeat.interval.ms": "400",
		// Three nodes share a few cores with the writers, and more threads only hand work to each other.
		"num.network.threads": "1", "num.io.threads": "2",
	}})
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Stop()) })
	return cluster
}

// deleteTopics spares the next seed's restarts the recovery of this one's logs.
func (s *soak) deleteTopics() {
	_, err := kadm.NewClient(s.client).DeleteTopics(s.t.Context(), s.topics()...)
	must(s.t, err)
}

// restartBrokers takes one node down at a time, by kill -9 and by a controlled shutdown in turn.
func (s *soak) restartBrokers(ctx context.Context, random *rand.Rand, due, stop <-chan struct{}) error {
	for i := s.seed + 1; ; i++ { // seeds with one restart take turns too
		select {
		case <-stop:
			return nil
		case <-due:
		}
		node, err := s.aLeader(ctx, random)
		if err != nil {
			return err
		}
		if i%2 == 0 {
			s.cluster.Kill(node)
			s.brokerKilled.Store(new(time.Now()))
			time.Sleep(time.Duration(random.IntN(2000)) * time.Millisecond)
		}
		if err := s.cluster.Restart(ctx, node); err != nil {
			return fmt.Errorf("restarting broker %d: %w", node, err)
		}
		if _, err := s.inSync(ctx); err != nil {
			return err
		}
		s.restarted.Add(1)
		// The leaders move back under the writers' feet. If they do not, nothing is lost.
		_, _ = kadm.NewClient(s.client).ElectLeaders(ctx, kadm.ElectPreferredReplica, nil)
	}
}

// leaderless reports whether a killed broker may still be taken for a leader, so that writers get nowhere.
func (s *soak) leaderless() bool {
	at := s.brokerKilled.Load()
	return at != nil && time.Since(*at) < sessionTimeout+time.Second/2
}

// aLeader picks a node that leads a partition of any of the topics.
func (s *soak) aLeader(ctx context.Context, random *rand.Rand) (int, error) {
	all, err := s.inSync(ctx)
	if err != nil {
		return 0, err
	}
	return int(all[random.IntN(len(all))].Leader), nil
}

// inSync waits until every partition has all its replicas, so that the next failure is one that Kafka promises to survive.
func (s *soak) inSync(ctx context.Context) ([]kadm.PartitionDetail, error) {
	ctx, cancel := context.WithTimeout(ctx, hangLimit)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
		topics, err := kadm.NewClient(s.client).ListTopics(ctx, s.topics()...)
		var whole []kadm.PartitionDetail
		for _, topic := range topics.Sorted() {
			for _, p := range topic.Partitions.Sorted() {
				if p.Leader >= 0 && len(p.ISR) == len(s.brokers) {
					whole = append(whole, p)
				}
			}
		}
		if err == nil && len(whole) == len(s.tables)*(partitions+1) {
			return whole, nil
		}
	}
	return nil, fmt.Errorf("waiting for the replicas to catch up: %w", ctx.Err())
}
