// Package machine is what simulated and real nodes have in common.
package machine

import (
	"context"
	"fmt"
	"net"
	"net/netip"
)

// Spec describes a node.
type Spec struct {
	Name       string
	ProviderID string
	// Labels are added to those that every node has.
	Labels map[string]string
}

// Machine is one node.
type Machine interface {
	// Join makes the machine a Node of the cluster.
	Join(ctx context.Context) error
	// Dial connects to a port, as a balancer would.
	Dial(ctx context.Context, port int) (net.Conn, error)
	// Ranges hold the node's own address and those of its pods.
	Ranges() []netip.Prefix
	// DialAddress connects to one of those addresses, as a balancer with ip targets would.
	DialAddress(ctx context.Context, address netip.AddrPort) (net.Conn, error)
	// PowerOff ends the machine without warning. Its pods die, new connections
	// get no answer, and the cluster is told nothing.
	PowerOff()
}

// Pool makes the machines of one cluster.
type Pool interface {
	// NewNode returns a machine that runs until ctx ends.
	NewNode(ctx context.Context, spec Spec) (Machine, error)
	// ClosedByProxy reports whether an ingress pod itself closed the probe's connection with this id.
	ClosedByProxy(id string) bool
}

// Network is the addresses of one node. Nodes of either kind number theirs from 1.
type Network int

// Address is the node's own.
func (n Network) Address() netip.Addr { return netip.MustParseAddr(fmt.Sprintf("10.50.0.%d", 10+n)) }

// Pods is the range of its pods' IPv4 addresses.
func (n Network) Pods() netip.Prefix { return netip.MustParsePrefix(fmt.Sprintf("10.244.%d.0/24", n)) }

// PodsIPv6 is the range of their IPv6 addresses, if they have any.
func (n Network) PodsIPv6() netip.Prefix {
	return netip.MustParsePrefix(fmt.Sprintf("2001:db8:0:%x::/64", int(n)))
}

// Ranges is part of Machine.
func (n Network) Ranges() []netip.Prefix {
	return []netip.Prefix{netip.PrefixFrom(n.Address(), 32), n.Pods(), n.PodsIPv6()}
}
