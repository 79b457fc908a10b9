//go:build unix

package deploy

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fulldelta/fulldelta/internal/dev/soak/victim"
	"github.com/fulldelta/fulldelta/internal/dev/testenv"
)

// shim stands on the PATH for the producer, and notes each try with its process id.
const shim = "#!/bin/sh\necho $$ >>%q/tries.\"$2\"\nexec %q \"$@\"\n"

func (s *site) until(what string, so func() bool) {
	s.t.Helper()
	for limit := time.Now().Add(4 * time.Minute); !so(); time.Sleep(500 * time.Millisecond) {
		if time.Now().After(limit) {
			log, _ := os.ReadFile(s.path("airflow.log"))
			s.t.Fatalf("it never came to %s; Airflow's log ends:\n%s", what, log[max(0, len(log)-6000):])
		}
	}
}

// startAirflow has the parts of a real deployment, all on loopback. The DAG's schedule is switched off.
func (s *site) startAirflow(airflow string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(s.t, err)
	must(s.t, listener.Close())
	address := listener.Addr().(*net.TCPAddr)
	s.env = append(s.env, "AIRFLOW_HOME="+s.dir, "PATH="+s.path("bin")+":"+filepath.Dir(airflow)+":"+os.Getenv("PATH"))
	for _, setting := range []string{"CORE__LOAD_EXAMPLES=False", "CORE__PARALLELISM=2", "CORE__DAGS_ARE_PAUSED_AT_CREATION=False",
		"CORE__DEFAULT_TASK_RETRY_DELAY=2", "SCHEDULER__USE_JOB_SCHEDULE=False", "API_AUTH__JWT_SECRET=" + strings.Repeat(rand.Text(), 3),
		"API__HOST=127.0.0.1", fmt.Sprint("API__PORT=", address.Port), fmt.Sprintf("CORE__EXECUTION_API_SERVER_URL=http://%s/execution/", address)} {
		s.env = append(s.env, "AIRFLOW__"+setting)
	}
	s.run(airflow, "db", "migrate")
	s.run(airflow, "dags", "reserialize")
	log, err := os.Create(s.path("airflow.log"))
	must(s.t, err)
	defer log.Close()
	for _, part := range []string{"api-server", "scheduler --skip-serve-logs"} {
		cmd := s.command(airflow, strings.Fields(part)...)
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
		must(s.t, cmd.Start())
		s.t.Cleanup(func() {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
			_ = cmd.Wait()
		})
	}
	s.until("an API server", func() bool {
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	})
}

// dagRun triggers a run, does something meanwhile, and returns how the run ended.
func (s *site) dagRun(airflow, id string, meanwhile func()) (state string) {
	s.run(airflow, "dags", "trigger", "fulldelta", "--run-id", id)
	meanwhile()
	s.until("the end of "+id, func() bool {
		words := strings.Fields(s.run(airflow, "dags", "state", "fulldelta", id))
		state = words[len(words)-1]
		return state == "success" || state == "failed"
	})
	return state
}

func (s *site) tries(table string) []string {
	text, err := os.ReadFile(s.path("tries." + table))
	must(s.t, err)
	return strings.Fields(string(text))
}

func TestAirflow(t *testing.T) {
	airflow := os.Getenv("FULLDELTA_AIRFLOW")
	if airflow == "" {
		t.Skip("run `make airflow`")
	}
	s, producer := newSite(t), victim.Build(t)
	s.copyExample("airflow/fulldelta_dag.py", "dags/fulldelta_dag.py")
	s.copyExample("airflow/producer.yaml", "dags/producer.yaml")
	s.write("bin/producer", fmt.Appendf(nil, shim, s.dir, producer))
	s.startAirflow(airflow)
	if state := s.dagRun(airflow, "monday", func() {}); state != "success" {
		t.Fatalf("the first run ended as %s", state)
	}

	// A lock on its target holds the task up once its run is stored and in Kafka.
	s.change()
	conn, err := pgx.Connect(t.Context(), s.database)
	must(t, err)
	_, err = conn.Exec(t.Context(), "BEGIN; LOCK orders_copy IN EXCLUSIVE MODE")
	must(t, err)
	if state := s.dagRun(airflow, "tuesday", func() {
		s.until("the second run of orders", func() bool { return len(testenv.Consume(t, s.brokers, "", s.name+".orders")) == 3 })
		pid, err := strconv.Atoi(s.tries("orders")[1])
		must(t, err)
		must(t, syscall.Kill(pid, syscall.SIGKILL))
		must(t, conn.Close(t.Context()))
	}); state != "success" {
		t.Fatalf("the second run ended as %s", state)
	}
	check := func(tries map[string]int) {
		t.Helper()
		s.hasTwoRuns()
		for _, table := range tables {
			var got struct {
				Runs  []struct{ Batch string }
				Sinks []struct{ Run int }
			}
			must(t, json.Unmarshal([]byte(s.run(producer, "runs", table, "--json", "-c", "dags/producer.yaml")), &got))
			behind := slices.ContainsFunc(got.Sinks, func(sink struct{ Run int }) bool { return sink.Run != 2 })
			if fmt.Sprint(got.Runs) != "[{monday} {tuesday}]" || behind || len(s.tries(table)) != tries[table] {
				t.Errorf("%s has %+v after %d tries", table, got, len(s.tries(table)))
			}
		}
	}
	check(map[string]int{"customers": 2, "orders": 3, "products": 2})

	// A guard's refusal is not retried.
	testenv.Exec(t, s.database, "TRUNCATE "+strings.Join(tables, ", "))
	if state := s.dagRun(airflow, "wednesday", func() {}); state != "failed" {
		t.Errorf("the refused run ended as %s", state)
	}
	check(map[string]int{"customers": 3, "orders": 4, "products": 3})
}
