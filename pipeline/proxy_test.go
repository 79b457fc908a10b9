package pipeline_test

import (
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"
)

func listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// closedPort returns an address that refuses connections. A connection of our
// own holds the port, so that no server started meanwhile can get it.
func closedPort(t *testing.T) string {
	conn, err := net.Dial("tcp", listen(t).Addr().String())
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().String()
}

// dropping puts a proxy before the site's database that cuts a connection once
// the server has sent that many bytes on it, and does so the given number of times.
func (s *site) dropping(after int64, times int32) {
	address, err := url.Parse(s.database)
	must(s.t, err)
	l, server := listen(s.t), address.Host
	address.Host = l.Addr().String()
	s.database = address.String()
	var cuts atomic.Int32
	go func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer client.Close()
				upstream, err := net.Dial("tcp", server)
				if err != nil {
					return
				}
				defer upstream.Close()
				go func() { _, _ = io.Copy(upstream, client); _ = upstream.Close() }()
				if _, err := io.CopyN(client, upstream, after); err == nil && cuts.Add(1) > times {
					_, _ = io.Copy(client, upstream)
				}
			}()
		}
	}()
}
