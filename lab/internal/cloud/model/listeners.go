package model

import (
	"net"
	"slices"
)

// Listeners returns those that the balancer has now.
func (b *Balancer) Listeners() []Listener {
	defer b.cloud.lock()()
	return slices.Clone(b.listeners)
}

// listen keeps a port's socket for the balancer's life, so that a listener which is made anew has the same Addr.
func (b *Balancer) listen(port int32) error {
	c := b.cloud
	if c.ctx.Err() != nil {
		return net.ErrClosed
	}
	if b.sockets[port] != nil {
		return nil
	}
	socket, err := ListenOnLoopback(c.ctx)
	if err != nil {
		return err
	}
	b.sockets[port] = socket
	c.workers.Go(func() { b.accept(socket, port) })
	return nil
}

// listenerOn returns an index of listeners, or -1.
func (b *Balancer) listenerOn(port int32) int {
	return slices.IndexFunc(b.listeners, func(l Listener) bool { return l.Port == port })
}

// poolOn returns what is behind a port, or nil.
func (b *Balancer) poolOn(port int32) *pool {
	n := b.listenerOn(port)
	if n < 0 {
		return nil
	}
	// Classic listeners share one pool.
	return b.pools[min(n, len(b.pools)-1)]
}

// attach makes an NLB's port forward to an unattached target group, in place of any other.
func (b *Balancer) attach(port int32, p *pool) error {
	if err := b.listen(port); err != nil {
		return err
	}
	b.detach(port)
	b.cloud.unattached = slices.DeleteFunc(b.cloud.unattached, func(other *pool) bool { return other == p })
	b.listeners, b.pools = append(b.listeners, Listener{Port: port, InstancePort: p.port}), append(b.pools, p)
	p.label = b.label(port)
	return nil
}

// detach removes an NLB's listener, resets its connections and leaves its target group behind.
func (b *Balancer) detach(port int32) {
	n := b.listenerOn(port)
	if n < 0 {
		return
	}
	p := b.pools[n]
	p.cutFlows()
	b.cloud.unattached = append(b.cloud.unattached, p)
	b.listeners, b.pools = slices.Delete(b.listeners, n, n+1), slices.Delete(b.pools, n, n+1)
}
