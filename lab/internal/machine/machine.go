// Package machine is what simulated and real nodes have in common.
package machine

import (
	"context"
	"net"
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
