package hanatest

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
)

func TestFetchFaults(t *testing.T) {
	server := Start(t, Options{})
	Exec(t, server.URL, "CREATE TABLE t AS (SELECT element_number FROM SERIES_GENERATE_INTEGER(1, 0, 300))")
	read := func(url string) (int, error) {
		db := connect(t, url)
		if _, err := readAll(db, "SELECT * FROM SYS.TABLES"); err != nil { // no fetch
			return 0, err
		}
		rows, err := readAll(db, "SELECT * FROM t")
		return len(rows), err
	}
	if n, err := read(server.URL); n != 300 || err != nil || server.Fetches() != 4 || server.LargestFetchSize() != 128 {
		t.Fatalf("read %d rows in %d fetches of up to %d: %v", n, server.Fetches(), server.LargestFetchSize(), err)
	}
	for name, c := range map[string]struct {
		arm  func(int)
		url  string
		want error
	}{
		"drop":  {server.DropAtFetch, server.URL, io.EOF},
		"cut":   {server.CutAtFetch, server.URL, io.EOF},
		"empty": {server.EmptyAtFetch, server.URL, nil},
		"stall": {server.StallAtFetch, server.URL + "?timeout=1", os.ErrDeadlineExceeded},
	} {
		c.arm(3)
		if n, err := read(c.url); n != firstRows+128 || !errors.Is(err, c.want) {
			t.Errorf("%s: read %d rows and then %v, want %v", name, n, err, c.want)
		}
		if n, err := read(server.URL); n != 300 || err != nil {
			t.Errorf("after %s: read %d rows and then %v", name, n, err)
		}
	}
}

func TestCutSendsHalfAReply(t *testing.T) {
	client, conn := net.Pipe()
	answer := reply{parts: []part{{kind: partRows, data: make([]byte, 800)}}, fault: cutFault}
	go func() {
		if (&session{conn: conn}).send(answer) != nil {
			conn.Close()
		}
	}()
	got, err := io.ReadAll(client)
	if want := len(answer.frame(nil)) / 2; len(got) != want || err != nil {
		t.Errorf("got %d bytes, want %d; %v", len(got), want, err)
	}
}
