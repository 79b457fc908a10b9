package pipeline_test

import (
	"testing"

	"github.com/fulldelta/fulldelta/pipeline"
)

// A delivery that stuck half way would have to be finished, whatever "exclude" says by then.
func TestRowsThatNoCaptureHasCheckedAreCheckedBeforeTheyAreSent(t *testing.T) {
	t.Parallel()
	for name, baseline := range map[string]bool{"a baseline's snapshot": true, "runs from before the topic": false} {
		t.Run(name, func(t *testing.T) {
			s := newTopicSite(t)
			s.create(s.topic(), 1, map[string]*string{"max.message.bytes": new("10000")})
			brokers := s.brokers
			s.brokers, s.top = nil, "files: out"
			s.csv("1,a 7," + incompressible(1, 11000))
			_, err := s.try(pipeline.RunOptions{Baseline: baseline})
			must(t, err)
			s.brokers = brokers
			if baseline {
				s.kafka += ", start: snapshot"
			}
			s.sends(func() error {
				_, err := s.try(pipeline.RunOptions{})
				fails(t, err, pipeline.ExitRefused, `key "7"`, "max.message.bytes")
				return nil
			})
			if !baseline {
				s.kafka += ", start: snapshot"
			}
			s.table += ", exclude: [v]"
			s.runWith(pipeline.RunOptions{Allow: pipeline.Allow{SchemaChange: true}}, "r 1", "r 7")
		})
	}
}
