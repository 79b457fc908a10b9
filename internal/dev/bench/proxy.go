package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"time"
)

const oneWay = 15 * time.Millisecond

// A proxy delays a broker's traffic without limiting its bandwidth.
type proxy struct {
	net.Listener
	sent atomic.Int64 // bytes to the broker
}

// startProxy takes a broker's IP address and port. In replies it swaps them for its own,
// or clients would go straight to the broker after their first request.
func startProxy(ctx context.Context, broker string) (*proxy, error) {
	address, err := netip.ParseAddrPort(broker)
	if err != nil {
		return nil, err
	}
	host := address.Addr().String()
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return nil, err
	}
	theirs := binary.BigEndian.AppendUint32([]byte(host), uint32(address.Port()))
	own := binary.BigEndian.AppendUint32([]byte(host), uint32(listener.Addr().(*net.TCPAddr).Port))
	p := &proxy{Listener: listener}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := new(net.Dialer).DialContext(ctx, "tcp", broker)
			if err != nil {
				client.Close()
				continue
			}
			go delay(server, client, func(frame []byte) []byte { p.sent.Add(int64(len(frame))); return frame })
			go delay(client, server, func(frame []byte) []byte { return bytes.ReplaceAll(frame, theirs, own) })
		}
	}()
	return p, nil
}

// delay passes on each of Kafka's length-prefixed frames oneWay after it arrived.
func delay(to, from net.Conn, edit func([]byte) []byte) {
	type frame struct {
		bytes []byte
		due   time.Time
	}
	frames := make(chan frame, 256)
	defer close(frames)
	go func() {
		defer to.Close()
		for f := range frames {
			time.Sleep(time.Until(f.due))
			if _, err := to.Write(f.bytes); err != nil {
				from.Close()
			}
		}
	}()
	for {
		size := make([]byte, 4)
		if _, err := io.ReadFull(from, size); err != nil {
			return
		}
		b := append(size, make([]byte, binary.BigEndian.Uint32(size))...)
		if _, err := io.ReadFull(from, b[4:]); err != nil {
			return
		}
		frames <- frame{edit(b), time.Now().Add(oneWay)}
	}
}
