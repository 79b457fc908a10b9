//go:build unix

package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// restartBrokers takes one node down at a time, by kill -9 and by a controlled shutdown in turn.
func (s *soak) restartBrokers(ctx context.Context, random *rand.Rand, stop <-chan struct{}) error {
	for i := range s.restarts {
		node, err := s.aLeader(ctx, random)
		if err != nil {
			return err
		}
		if i%2 == 0 {
			s.cluster.Kill(node)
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
		select {
		case <-stop:
			return nil
		case <-time.After(time.Duration(1000+random.IntN(3000)) * time.Millisecond):
		}
	}
	return nil
}

// aLeader picks a node that leads a partition of either topic.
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
		topics, err := kadm.NewClient(s.client).ListTopics(ctx, s.topic, s.topic+".runs")
		var whole []kadm.PartitionDetail
		for _, topic := range topics.Sorted() {
			for _, p := range topic.Partitions.Sorted() {
				if p.Leader >= 0 && len(p.ISR) == len(s.brokers) {
					whole = append(whole, p)
				}
			}
		}
		if err == nil && len(whole) == partitions+1 {
			return whole, nil
		}
	}
	return nil, fmt.Errorf("waiting for the replicas to catch up: %w", ctx.Err())
}
