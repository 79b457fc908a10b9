package testenv

import (
	"runtime"
	"testing"

	"github.com/jackc/pgx/v5"
)

func TestPostgresIsFreshAndDropped(t *testing.T) {
	other := Postgres(t)
	Exec(t, other, "CREATE TABLE a (n int)")
	var open *pgx.Conn
	var name string
	t.Run("Größe / with an open connection", func(t *testing.T) {
		url := Postgres(t)
		Exec(t, url, "CREATE TABLE a (n int); INSERT INTO a VALUES (1)")
		open = must(pgx.Connect(t.Context(), url))
		name = open.Config().Database
	})
	defer open.Close(t.Context())
	conn := must(pgx.Connect(t.Context(), other))
	defer conn.Close(t.Context())
	var left int
	if err := conn.QueryRow(t.Context(), "SELECT count(*) FROM pg_database WHERE datname = $1", name).Scan(&left); err != nil || left != 0 {
		t.Errorf("%d databases named %s are left: %v", left, name, err)
	}
}

// verdict records how a test would have ended.
type verdict struct {
	testing.TB
	outcome string
}

func (v *verdict) Fatalf(string, ...any) { v.outcome = "failed"; runtime.Goexit() }
func (v *verdict) Skipf(string, ...any)  { v.outcome = "skipped"; runtime.Goexit() }

func TestMissingServers(t *testing.T) {
	t.Setenv(postgresVariable, "")
	t.Setenv(kafkaVariable, "")
	postgres, kafka := func(t testing.TB) { Postgres(t) }, func(t testing.TB) { Kafka(t) }
	for i, c := range []struct {
		ask            func(testing.TB)
		required, want string
	}{
		{postgres, "", "skipped"}, {postgres, "1", "failed"},
		{kafka, "", "ran"}, {kafka, "1", "failed"},
		{RequireServers, "", "skipped"}, {RequireServers, "1", "failed"},
	} {
		t.Setenv(requireVariable, c.required)
		v, done := &verdict{t, "ran"}, make(chan struct{})
		go func() {
			defer close(done)
			c.ask(v)
		}()
		if <-done; v.outcome != c.want {
			t.Errorf("case %d %s, but should have %s", i, v.outcome, c.want)
		}
	}
}
