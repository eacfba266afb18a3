package stage

import (
	"context"
	"io"
	"net"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// serveFront stands in for one port of offramp's Service: it gives each connection to the next ready replica.
func (o *Offramp) serveFront(ctx context.Context, port int) (address string, err error) {
	listener, err := sandbox.Listen(ctx)
	if err != nil {
		return "", err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for turn := 0; ; turn++ {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			var ready []string
			for _, r := range o.replicas {
				if r.process.Load() != nil {
					ready = append(ready, r.addresses[port])
				}
			}
			if len(ready) == 0 {
				_ = conn.Close()
				continue
			}
			go forward(ctx, conn, ready[turn%len(ready)])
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
