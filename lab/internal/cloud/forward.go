package cloud

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

const dialTimeout = 5 * time.Second

// flow is one client connection through a balancer, or one request through an ALB.
type flow struct {
	// cut resets both ends.
	cut context.CancelFunc
}

func (b *Balancer) accept(socket net.Listener, port int32) {
	for {
		client, err := socket.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(tick) // out of descriptors, most likely
		default:
			b.cloud.workers.Go(func() { b.forward(client, port) })
		}
	}
}

// beginFlow routes a connection or a request. The context ends when the flow is cut, or at done.
// The target is nil if there is none.
func (b *Balancer) beginFlow(port int32, zone string) (ctx context.Context, t *target, targetPort int32, done func()) {
	c := b.cloud
	ctx, cut := context.WithCancel(c.ctx)
	defer c.lock()()
	if t, targetPort = b.route(port, zone); t == nil {
		return ctx, nil, 0, cut
	}
	f := &flow{cut: cut}
	t.flows[f] = struct{}{}
	return ctx, t, targetPort, func() {
		cut()
		defer c.lock()()
		delete(t.flows, f)
	}
}

// forward gives a connection to one target, and never tries another.
func (b *Balancer) forward(client net.Conn, port int32) {
	c := b.cloud
	unlock := c.lock()
	zone := b.nextZone()
	unlock()
	if b.application {
		b.serveHTTP(client, port, zone)
		return
	}
	ctx, t, instancePort, done := b.beginFlow(port, zone)
	defer done()
	if t == nil {
		reset(client)
		return
	}
	dialCtx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	upstream, err := c.reach(dialCtx, t.instance, instancePort)
	if err != nil {
		reset(client)
		return
	}
	splice(ctx, client, upstream)
}

// splice joins two connections until both have closed, one resets, or ctx ends.
func splice(ctx context.Context, client, upstream net.Conn) {
	// Once, so that a direction woken by the first reset cannot send a FIN ahead of the second.
	abort := sync.OnceFunc(func() {
		reset(client)
		reset(upstream)
	})
	defer context.AfterFunc(ctx, abort)()
	requestDelivered := make(chan bool, 1)
	go func() { requestDelivered <- pump(ctx, upstream, client, abort) }()
	responseDelivered := pump(ctx, client, upstream, abort)
	if !<-requestDelivered || !responseDelivered {
		abort()
		return
	}
	_ = client.Close()
	_ = upstream.Close()
}

// pump copies one direction and passes its end on: a close as FIN, a reset as
// a reset. A failed write aborts nothing, because the other direction may
// still hold the peer's last words.
func pump(ctx context.Context, to, from net.Conn, abort func()) (delivered bool) {
	buffer := make([]byte, 16<<10)
	for {
		n, err := from.Read(buffer)
		if ctx.Err() != nil {
			abort()
			return false
		}
		if n > 0 {
			if _, err := to.Write(buffer[:n]); err != nil {
				return false
			}
		}
		if errors.Is(err, io.EOF) {
			closeWrite(to)
			return true
		}
		if err != nil {
			abort()
			return false
		}
	}
}

func closeWrite(conn net.Conn) {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
		return
	}
	_ = conn.Close()
}

func reset(conn net.Conn) {
	if tcp, ok := conn.(interface{ SetLinger(seconds int) error }); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}
