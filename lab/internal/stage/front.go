package stage

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
)

const loopback = "127.0.0.1"

// serveFront stands in for a Service: it gives each connection to any of the backends, as kube-proxy does. If they
// took turns, one of two stop hooks could meet a dead replica every time.
func serveFront(ctx context.Context, host string, backends func() []string) (address string, err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			if ready := backends(); len(ready) > 0 {
				go forward(ctx, conn, ready[rand.IntN(len(ready))]) //nolint:gosec // no secret
			} else {
				_ = conn.Close()
			}
		}
	}()
	return listener.Addr().String(), nil
}

func forward(ctx context.Context, conn net.Conn, address string) {
	defer func() { _ = conn.Close() }()
	upstream, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(upstream, conn)
		_ = upstream.Close()
	}()
	_, _ = io.Copy(conn, upstream)
}
