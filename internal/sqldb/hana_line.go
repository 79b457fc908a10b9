package sqldb

import (
	"context"
	"net"

	"github.com/SAP/go-hdb/driver/dial"
)

// hanaLine dials the sockets of one session and closes them when it is cut or
// its context ends. Nothing else interrupts the driver's fetch, commit or login.
type hanaLine struct {
	ctx context.Context
	cut context.CancelFunc
}

func newHANALine(ctx context.Context) *hanaLine {
	ctx, cut := context.WithCancel(ctx)
	return &hanaLine{ctx: ctx, cut: cut}
}

// DialContext implements dial.Dialer. It uses the line's context, so the driver
// cannot come back after a cut to run ALTER SYSTEM DISCONNECT SESSION.
func (l *hanaLine) DialContext(_ context.Context, address string, options dial.DialerOptions) (net.Conn, error) {
	socket, err := dial.DefaultDialer.DialContext(l.ctx, address, options)
	if err == nil {
		context.AfterFunc(l.ctx, func() { _ = socket.Close() })
	}
	return socket, err
}
