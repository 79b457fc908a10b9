package pipeline_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/pipeline"
)

func TestATargetThatTheUserMayNotWrite(t *testing.T) {
	s := postgresSite(t, `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE SCHEMA dwh; CREATE TABLE dwh.m (id int PRIMARY KEY)`)
	owner, user := s.database, strings.ToLower(s.name)
	s.sql(`CREATE ROLE ` + user + ` LOGIN PASSWORD 'p'; GRANT USAGE ON SCHEMA dwh TO ` + user + `; GRANT SELECT, INSERT, UPDATE ON t, dwh.m TO ` + user)
	t.Cleanup(func() { testenv.Exec(t, owner, `DROP OWNED BY `+user+`; DROP ROLE `+user) })
	address, err := url.Parse(owner)
	must(t, err)
	address.User = url.UserPassword(user, "p")
	s.database = address.String()
	s.table += ", targets: [{connection: db, schema: dwh, table: m, mode: mirror}]"
	s.refuses(pipeline.ExitConfig, `lacks DELETE on "dwh"."m"`, `lacks CREATE on schema "dwh"`)
	testenv.Exec(t, owner, `GRANT DELETE ON dwh.m TO `+user+`; GRANT CREATE ON SCHEMA dwh TO `+user)
	s.run("c 1")
}
