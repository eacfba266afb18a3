package simnode

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"syscall"

	corev1 "k8s.io/api/core/v1"
)

// Dial connects to a port of the node, as a balancer would. Where the real node
// would drop the packets, it blocks until ctx ends.
func (n *Node) Dial(ctx context.Context, port int) (net.Conn, error) {
	return n.DialAddress(ctx, netip.AddrPortFrom(n.Address(), uint16(port))) //nolint:gosec // a port fits
}

func (n *Node) dialPort(ctx context.Context, port int) (net.Conn, error) {
	if n.power.Err() != nil {
		return nil, silence(ctx)
	}
	r, open := n.pool.proxy.current()[port]
	choices := r.choices(n.spec.Name)
	switch {
	case port == proxyHealthPort && n.pool.proxy.eligible(n.spec.Name):
		return n.connect(ctx, n.pool.healthy)
	case port == proxyHealthPort:
		return n.connect(ctx, n.pool.unhealthy)
	case !open:
		return n.dialHostPort(ctx, port)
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
	return n.pool.node(chosen.node).dialPod(ctx, n, chosen.ip, chosen.port)
}

// DialAddress is part of machine.Machine.
func (n *Node) DialAddress(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	return n.forwarder.track(address, func() (net.Conn, error) {
		if address.Addr() == n.Address() {
			return n.dialPort(ctx, int(address.Port()))
		}
		return n.dialPod(ctx, n, address.Addr().String(), int32(address.Port()))
	})
}

// dialPod connects to one of the node's pods, by way of a node that may be another.
func (n *Node) dialPod(ctx context.Context, through *Node, ip string, port int32) (net.Conn, error) {
	if n == nil || n.power.Err() != nil {
		return nil, silence(ctx)
	}
	// Pods on the host's network share its address.
	pods := slices.DeleteFunc(n.allPods(), func(p *pod) bool { return !slices.Contains(p.ips, ip) })
	for _, p := range pods {
		if address, listening := p.listener(port); listening {
			return through.connect(ctx, address)
		}
	}
	if len(pods) == 0 {
		return nil, silence(ctx)
	}
	return nil, n.refused(int(port))
}

func (n *Node) dialHostPort(ctx context.Context, port int) (net.Conn, error) {
	for _, p := range n.allPods() {
		if address, listening := p.hostListener(int32(port)); listening { //nolint:gosec // a port fits
			return n.connect(ctx, address)
		}
	}
	return nil, n.refused(port)
}

func (n *Node) allPods() []*pod {
	n.pool.mu.Lock()
	defer n.pool.mu.Unlock()
	return slices.Clone(n.pods)
}

// addressesFor hands the node's addresses out in turn, and takes one back only from a pod that is gone. It needs the pool's lock.
func (n *Node) addressesFor(object *corev1.Pod) []string {
	if object.Spec.HostNetwork {
		return []string{n.Address().String()}
	}
	const hosts = 250
	for {
		n.lastHost = n.lastHost%hosts + 1
		v4, v6 := n.Pods().Addr().As4(), n.PodsIPv6().Addr().As16()
		v4[3], v6[15] = n.lastHost+1, n.lastHost+1
		ips := []string{netip.AddrFrom4(v4).String()}
		if n.pool.config.IPv6 {
			ips = append(ips, netip.AddrFrom16(v6).String())
		}
		holds := func(p *pod) bool { return p.ips[0] == ips[0] }
		n.pods = slices.DeleteFunc(n.pods, func(p *pod) bool { return holds(p) && p.removed.Load() })
		// Pods that bypass the scheduler can outnumber the addresses, and must then share.
		if !slices.ContainsFunc(n.pods, holds) || len(n.pods) >= hosts && n.lastHost == hosts {
			return ips
		}
	}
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
