//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/creack/pty"
)

func (j *job) put(name, text string) { j.must(os.WriteFile(j.path(name), []byte(text), 0o644)) }

// onTerminal runs the producer on a pseudo-terminal, and returns all that it was sent.
// Once that holds a text, then is called.
func (j *job) onTerminal(text string, then func(), args ...string) string {
	command := exec.CommandContext(j.t.Context(), "producer", args...)
	command.Dir, command.Env = j.dir, append(os.Environ(), "TERM=xterm")
	terminal, err := pty.StartWithSize(command, &pty.Winsize{Rows: 24, Cols: 60})
	j.must(err)
	defer terminal.Close()
	var sent []byte
	for chunk := make([]byte, 4096); err == nil; {
		var n int
		n, err = terminal.Read(chunk)
		sent = append(sent, chunk[:n]...)
		if then != nil && strings.Contains(string(sent), text) {
			then()
			then = nil
		}
	}
	_ = command.Wait()
	return strings.ReplaceAll(string(sent), "\r\n", "\n")
}

var eraseLines = regexp.MustCompile("\r\x1b\\[(\\d+)A\x1b\\[J")

// leftOnScreen plays the only control sequence that progress uses.
func leftOnScreen(sent string) string {
	for at := eraseLines.FindStringSubmatchIndex(sent); at != nil; at = eraseLines.FindStringSubmatchIndex(sent) {
		n, _ := strconv.Atoi(sent[at[2]:at[3]])
		lines := strings.SplitAfter(sent[:at[0]], "\n")
		sent = strings.Join(lines[:len(lines)-1-n], "") + sent[at[1]:]
	}
	return sent
}

func TestBarsLeaveOnlyLogsAndResults(t *testing.T) {
	j := newJob(t)
	db := j.database()
	for _, sql := range []string{"CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)", "BEGIN; LOCK t"} {
		_, err := db.holder.Exec(t.Context(), sql)
		j.must(err)
	}
	long := strings.Repeat("long", 20)
	j.put("t.csv", "id\n1\n")
	// The metrics of the quick table fail, and are logged, while the locked one has its bar.
	j.configure(db.settings + "parallel: 2\nmetrics: {file: out}\ntimeout: 1m\ntables:\n  " + long + ": {source: {connection: db, table: t}}\n  quick: {source: {file: t.csv}, key: id}")
	sent := j.onTerminal("not written", func() {
		_, err := db.holder.Exec(t.Context(), "COMMIT")
		j.must(err)
	}, "run")
	if !strings.HasPrefix(sent, long[:59]+"\n\r\x1b[1A") {
		t.Errorf("no bar, cut to the terminal's width: %q", sent)
	}
	if left := leftOnScreen(sent); !regexp.MustCompile(`^([\d: -]+INFO  long.*: waiting .*\n)?[\d: -]+WARN  the metrics were not written.*\nTABLE .*\nlong.* ok\nquick .* ok\n$`).MatchString(left) {
		t.Errorf("left on the screen: %q", left)
	}
}

func TestDataCannotControlTheTerminal(t *testing.T) {
	const hostile = "\x1b]0;x\a\x1b[2J\u009b2J\u202e\u2066\r\x7f\nFORGED"
	j := newJob(t)
	db := j.database()
	j.configure(j.kafka() + db.settings + csvTable + fmt.Sprintf("  cast: {key: id, source: {connection: db, query: %+q}}\n", "SELECT '"+hostile+"'::int AS id"))
	row := `"k` + hostile + `","v` + hostile + "\"\n"
	j.put("t.csv", "id,v\n"+row)
	check := func(args ...string) {
		t.Helper()
		p := j.start(args...)
		<-p.ended
		for _, out := range []string{p.output(), leftOnScreen(j.onTerminal("", nil, args...))} {
			if !strings.Contains(out, "FORGED") || strings.Contains(out, "\nFORGED") || !utf8.ValidString(out) ||
				strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
				t.Errorf("%q printed %q", args, out)
			}
		}
	}
	check("plan", "t")
	j.start("run", "t", "--batch", hostile).exits(0)
	for _, format := range [][]string{nil, {"--json", "--log-format=json"}} {
		for _, args := range [][]string{{"tail", "t"}, {"show", "t"}, {"runs", "t"}, {"run", "cast"}, {"run", "\x9b\xff" + hostile}, {"run", "-c", "\x9b\xff" + hostile}} {
			check(append(args, format...)...)
		}
	}
	j.put("t.csv", "id,v\n"+row+row)
	check("run", "t")
	j.put("t.csv", `id,v,"`+hostile+"\"\n"+strings.TrimSuffix(row, "\n")+",1\n")
	check("plan", "t")
}

func TestEveryLogLineIsJSON(t *testing.T) {
	j := newJob(t)
	j.configure("metrics: {file: out}\n" + csvTable + "  u: {source: {file: u.csv}, key: id}\n")
	for args, want := range map[string]string{"run": "WARN ERROR ERROR", "run --bogus": "ERROR", "rnu": "ERROR", "run -c none.yaml": "ERROR", "demo --json": "INFO INFO INFO"} {
		var stderr strings.Builder
		command := exec.Command("producer", append(strings.Fields(args), "--log-format", "json")...)
		command.Dir, command.Stderr = j.dir, &stderr
		_ = command.Run()
		var levels []string
		var last struct {
			Level string
			Code  int `json:"exit_code"`
		}
		for line := range strings.Lines(stderr.String()) {
			j.must(json.Unmarshal([]byte(line), &last))
			levels = append(levels, last.Level)
		}
		if strings.Join(levels, " ") != want || last.Code != command.ProcessState.ExitCode() {
			t.Errorf("%s: want %s, the last with the exit code:\n%s", args, want, stderr.String())
		}
	}
}

func TestAClosedPipeEndsQuietly(t *testing.T) {
	j := newJob(t)
	j.configure(j.kafka() + csvTable)
	j.writeRows(500)
	j.start("run").exits(0)
	var stderr strings.Builder
	command := exec.Command("producer", "tail", "t")
	command.Dir, command.Stderr = j.dir, &stderr
	pipe, err := command.StdoutPipe()
	j.must(err)
	j.must(command.Start())
	_, err = bufio.NewReader(pipe).ReadString('\n')
	j.must(err)
	j.must(pipe.Close())
	err = command.Wait()
	if command.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGPIPE || stderr.Len() > 0 {
		t.Errorf("it ended with %v and %q", err, stderr.String())
	}
}

// gaugeIn returns the value of the series whose line matches a pattern, or "".
func gaugeIn(text, pattern string) string {
	if found := regexp.MustCompile(`(?m)^fulldelta_` + pattern + `.* (\S+)$`).FindStringSubmatch(text); found != nil {
		return found[1]
	}
	return ""
}

func (j *job) metricsFile() string {
	text, _ := os.ReadFile(j.path("m.prom"))
	return string(text)
}

func (j *job) gauges(text string, want map[string]string) {
	j.t.Helper()
	for pattern, value := range want {
		if got := gaugeIn(text, pattern); got != value {
			j.t.Errorf("%s is %q, want %s, in:\n%s", pattern, got, value, text)
		}
	}
}

func TestMetricsOutliveFailures(t *testing.T) {
	j := newJob(t)
	rest := "metrics: {file: m.prom}\n" + csvTable + "  u: {source: {file: u.csv}, key: id}\n"
	j.configure(j.kafka() + rest)
	j.put("t.csv", "id\n1\n2\n")
	j.put("u.csv", "id\n1\n1\n")
	j.start("run").exits(3)
	success := gaugeIn(j.metricsFile(), `last_success.*"t"`)
	if info, err := os.Stat(j.path("m.prom")); err != nil || info.Mode().Perm() != 0o644 || len(success) < 2 {
		t.Fatalf("%v, %v, last success %q", info, err, success)
	}

	closed := j.listen()
	j.must(closed.Close())
	j.put("producer.yaml", fmt.Sprintf("name: %s\nstate: state\nfiles: out\nretry_for: 1ms\nkafka: {brokers: %q}\n%s", j.name, closed.Addr(), rest))
	j.put("t.csv", "id\n1\n2\n3\n")
	j.start("run", "t").exits(1)
	j.gauges(j.metricsFile(), map[string]string{`changes.*"insert"`: "1", `rows.*"t"`: "3"})
	j.start("run", "t").exits(1)
	j.gauges(j.metricsFile(), map[string]string{`last_success.*"t"`: success, `last_exit_code.*"t"`: "1", `last_success.*"u"`: "0", `last_exit_code.*"u"`: "5",
		`pending_runs.*"kafka".*"t"`: "2", `pending_runs.*"files".*"t"`: "0"})

	j.configure(j.kafka() + rest)
	j.start("run", "t").exits(0)
	j.gauges(j.metricsFile(), map[string]string{`pending_runs.*"kafka".*"t"`: "0", `last_exit_code.*"t"`: "0", `run_number.*"t"`: "4"})
}

func TestFollowServesMetrics(t *testing.T) {
	j := newJob(t)
	j.configure(j.kafka() + j.database().settings + `metrics: {file: m.prom, listen: "127.0.0.1:0"}
tables:
  t: {source: {file: t.csv}, key: id, targets: [{connection: db, table: copy, mode: mirror, via: kafka}]}`)
	j.put("t.csv", "id\n1\n2\n")
	j.start("run").exits(0)
	p := j.start("load", "--follow")
	p.says("is at run 1")
	response, err := http.Get(regexp.MustCompile(`http://127\S+/metrics`).FindString(p.output()))
	j.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	j.must(err)
	want := map[string]string{`rows.*"load"`: "2", `pending_runs.*"load"`: "0", `last_exit_code.*"load"`: "0"}
	j.gauges(string(body), want)

	p.until(func() bool { return gaugeIn(j.metricsFile(), `rows.*"load"`) != "" })
	j.must(p.command.Process.Signal(os.Interrupt))
	p.exits(130)
	want[`rows.*"run"`] = "2"
	j.gauges(j.metricsFile(), want)
}
