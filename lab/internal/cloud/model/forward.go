package model

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"
)

const dialTimeout = 5 * time.Second

// flow is one client connection through a balancer, or one request through an HTTP listener.
type flow struct {
	// cut resets both ends.
	cut   context.CancelFunc
	began time.Time
	// note keeps what is known of its loss. It needs the lock.
	note func(Loss)

	// target is nil if there is none.
	target   *target
	port     int32
	triesNew bool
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
func (b *Balancer) beginFlow(from caller) (ctx context.Context, f *flow, done func()) {
	c := b.cloud
	ctx, cut := context.WithCancel(c.ctx)
	defer c.lock()()
	// The client's port may have been another connection's.
	delete(b.losses, from.lossKey())
	f = &flow{cut: cut, began: c.now}
	if f.target, f.port = b.route(from); f.target == nil {
		return ctx, f, cut
	}
	byAddress := b.poolOn(from.port).targetType != InstanceTargets
	f.note = func(loss Loss) {
		loss.OutlastedDraining = loss.OutlastedDraining && !byAddress && !from.http
		b.losses[from.lossKey()] = loss
	}
	// The client may give up before the balancer does.
	if f.triesNew = b.poolOn(from.port).triesNew(f.target, from.node.zone); f.triesNew {
		f.note(Loss{NewTarget: true})
	}
	f.target.flows[f] = struct{}{}
	return ctx, f, func() {
		cut()
		defer c.lock()()
		delete(f.target.flows, f)
		f.target.instance.endFlow(f, c.now)
	}
}

// forward gives a connection to one target, and never tries another.
func (b *Balancer) forward(client net.Conn, port int32) {
	c := b.cloud
	from := caller{port: port}
	from.from, _ = netip.ParseAddrPort(client.RemoteAddr().String())
	unlock := c.lock()
	n := b.listenerOn(port)
	from.node, from.http = b.nextNode(), b.application || n >= 0 && b.listeners[n].HTTP
	unlock()
	if from.http {
		b.serveHTTP(client, from)
		return
	}
	ctx, f, done := b.beginFlow(from)
	defer done()
	if f.target == nil {
		reset(client)
		return
	}
	upstream, err := b.dial(ctx, f.target, f.port)
	if err != nil {
		reset(client)
		return
	}
	if f.triesNew {
		unlock := c.lock()
		delete(b.losses, from.lossKey())
		unlock()
	}
	splice(ctx, client, upstream)
}

// dial connects to a target. The caller must not hold the lock.
func (b *Balancer) dial(ctx context.Context, t *target, port int32) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	return b.reach(ctx, t.instance, port)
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
