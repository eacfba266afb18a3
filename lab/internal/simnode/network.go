package simnode

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"syscall"
)

// Dial connects to a port of the node, as a balancer would. Where the real node
// would drop the packets, it blocks until ctx ends.
func (n *Node) Dial(ctx context.Context, port int) (net.Conn, error) {
	if n.power.Err() != nil {
		return nil, silence(ctx)
	}
	r, open := (*n.pool.proxy.rules.Load())[port]
	choices := r.choices(n.spec.Name)
	switch {
	case port == proxyHealthPort && n.pool.proxy.eligible(n.spec.Name):
		return n.connect(ctx, n.pool.healthy)
	case port == proxyHealthPort:
		return n.connect(ctx, n.pool.unhealthy)
	case !open:
		return nil, n.refused(port)
	case r.healthCheck && r.passes(n.spec.Name):
		return n.connect(ctx, n.pool.healthy)
	case r.healthCheck:
		return n.connect(ctx, n.pool.unhealthy)
	case len(choices) == 0 && r.local:
		return nil, silence(ctx)
	case len(choices) == 0:
		return nil, n.refused(port)
	}

	chosen := choices[rand.IntN(len(choices))] //nolint:gosec // load balancing needs no secrecy
	target := n.pool.podAt(chosen.ip)
	if target == nil || target.node.power.Err() != nil {
		return nil, silence(ctx)
	}
	address, listening := target.listener(chosen.port)
	if !listening {
		return nil, n.refused(port)
	}
	return n.connect(ctx, address)
}

func (n *Node) refused(port int) error {
	return fmt.Errorf("connect to %s, port %d: %w", n.spec.Name, port, syscall.ECONNREFUSED)
}

func silence(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// forwarded is a connection that passes through a node, and so ends with it.
type forwarded struct {
	*net.TCPConn
	forget func() bool
}

func (n *Node) connect(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return forwarded{conn.(*net.TCPConn), context.AfterFunc(n.power, func() { _ = conn.Close() })}, nil //nolint:contextcheck // it outlives the dial
}

func (f forwarded) Close() error {
	f.forget()
	return f.TCPConn.Close()
}
