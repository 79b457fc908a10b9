package main

import (
	"net/url"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/fulldelta/fulldelta/internal/dev/hanatest"
	"github.com/fulldelta/fulldelta/internal/dev/testenv"
)

// TestFirstSteps runs the transcripts that need a database, whose URL is in $ADDRESS.
func TestFirstSteps(t *testing.T) {
	for _, script := range []string{"first_steps", "check", "targets", "hana"} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			open, exec := testenv.Postgres, testenv.Exec
			if script == "hana" {
				open = hanatest.URL
				exec = func(t testing.TB, url, sql string) {
					hanatest.Exec(t, url, strings.Split(strings.TrimSpace(sql), "\n")...)
				}
			}
			address, brokers, registry := open(t), strings.Join(testenv.Kafka(t), ","), testenv.Registry(t)
			parsed, err := url.Parse(address)
			if err != nil {
				t.Fatal(err)
			}
			password, ok := parsed.User.Password()
			if !ok {
				t.Skip("the test database's URL has no password to keep out of the config")
			}
			testscript.Run(t, testscript.Params{
				Files: []string{"testdata/database/" + script + ".txtar"},
				Setup: func(env *testscript.Env) error {
					env.Vars = append(env.Vars, "ADDRESS="+address, "PASSWORD="+password, "BROKERS="+brokers, "REGISTRY="+registry, "NAME="+testenv.Name(t))
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"exits": exits,
					"sql":   func(ts *testscript.TestScript, _ bool, args []string) { exec(t, address, ts.ReadFile(args[0])) },
				},
			})
		})
	}
}
