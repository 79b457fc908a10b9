package pipeline_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/pipeline"
)

func TestSecuredCluster(t *testing.T) {
	testenv.RequireServers(t)
	t.Parallel()
	c := startSecured(t)
	erp := c.login("plain", "erp", securedPassword)
	each := func(name string, create bool, test func(*securedFeed)) {
		t.Run(name, func(t *testing.T) { test(c.feed(t, create)) })
	}

	for name, way := range map[string]struct {
		user   string
		access securedAccess
	}{
		"PLAIN":         {"erp", erp},
		"SCRAM-SHA-256": {"erp", c.login("scram-sha-256", "erp", securedPassword)},
		"SCRAM-SHA-512": {"erp", c.login("scram-sha-512", "erp", securedPassword)},
		"mutual TLS":    {"CN=erp", c.mutual(c.client)},
	} {
		each("the export suffices with "+name, false, func(f *securedFeed) {
			f.createTopics()
			f.register()
			f.grant(way.user, "producer")
			f.grant("reader", "reader")
			f.everyCommand(f.as(way.access))
		})
	}
	each("the export suffices to create topics", true, func(f *securedFeed) {
		f.grant("erp", "producer")
		f.runAs(f.as(erp), "c 1", "c 2", "c 3")
	})

	const rejected = `wrong "username" or "password"`
	for name, bad := range map[string]struct {
		access  securedAccess
		message string
	}{
		"wrong PLAIN password":         {c.login("plain", "erp", securedPassword+"x"), rejected},
		"wrong SCRAM password":         {c.login("scram-sha-512", "erp", securedPassword+"x"), rejected},
		"unknown SCRAM user":           {c.login("scram-sha-256", "nobody", securedPassword), rejected},
		"no login":                     {securedAccess{"LOGIN", c.trust()}, "needs a login"},
		"unknown CA":                   {securedAccess{"LOGIN", fmt.Sprintf("tls: {ca_file: %q}", c.stranger.certFile)}, "unknown CA"},
		"no client certificate":        {securedAccess{"MUTUAL", c.trust()}, "needs a client certificate"},
		"untrusted client certificate": {c.mutual(c.stranger), "rejects the client certificate"},
		"TLS to a plaintext port":      {securedAccess{"PLAINTEXT", c.trust()}, "does not use TLS"},
		"plaintext to a TLS port":      {securedAccess{"LOGIN", "tls: false"}, "expects TLS"},
	} {
		each(name, false, func(f *securedFeed) { f.refused(bad.access, bad.message) })
	}

	// Read and Write each imply Describe.
	for _, missing := range [][]string{{"Describe", "Read", "Write"}, {"DescribeConfigs"}, {"Read"}, {"Write"}} {
		each("no ACL "+missing[0], false, func(f *securedFeed) {
			f.createTopics()
			f.register()
			f.grant("limited", "producer", missing...)
			limited := c.login("plain", "limited", securedPassword)
			f.refused(limited, "lacks the ACL "+missing[0]+" on topic "+f.topic())
			f.grant("limited", "producer")
			f.runAs(f.as(limited), "c 1", "c 2", "c 3")
		})
	}
	each("no ACL Create", true, func(f *securedFeed) {
		f.grant("erp", "producer", "Create")
		f.refused(erp, "lacks the ACL Create on topic "+f.topic())
	})
	each("missing topic", false, func(f *securedFeed) {
		f.register()
		f.grant("erp", "producer")
		f.refused(erp, "there is no topic "+f.topic(), "create_topics")
	})
	each("unregistered schema", false, func(f *securedFeed) {
		f.createTopics()
		f.grant("erp", "producer")
		f.refused(erp, "does not have this schema", f.topic()+"-key.avsc")
		f.register()
		f.runAs(f.as(erp), "c 1", "c 2", "c 3")
	})
}

func (f *securedFeed) runAs(s *site, want ...string) {
	f.t.Helper()
	f.sends(func() error {
		_, err := s.try(pipeline.RunOptions{})
		return err
	}, want...)
}

// everyCommand takes a feed through the commands that write or read its topics.
func (f *securedFeed) everyCommand(s *site) {
	t, ctx := f.t, f.t.Context()
	_, err := s.open().Check(ctx, nil)
	must(t, err)
	f.runAs(s, "c 1", "c 2", "c 3")
	f.csv("1,a 2,B 3,c 4,d")
	f.runAs(s, "u 2", "c 4")

	for _, reader := range []*site{s, f.as(f.cluster.login("plain", "reader", securedPassword))} {
		runs := ""
		must(t, reader.open().Tail(ctx, pipeline.TailOptions{Table: "t"}, func(e pipeline.Event) error {
			runs += fmt.Sprint(e.Run)
			return nil
		}))
		equal(t, runs, "11122")
	}
	f.sends(func() error {
		_, err := s.open().Replay(ctx, pipeline.ReplayOptions{Table: "t", From: 2})
		return err
	}, "u 2", "c 4")
	verified, err := s.open().Verify(ctx, pipeline.VerifyOptions{Topic: true})
	must(t, err)
	equal(t, verified[0].TopicRun, 2)

	must(t, os.RemoveAll(f.path("state")))
	recovered, err := s.open().Recover(ctx, pipeline.RecoverOptions{Table: "t"})
	must(t, err)
	equal(t, recovered.Rows, 4)
	f.csv("1,A 2,B 3,c 4,d")
	f.runAs(s, "u 1")
}
