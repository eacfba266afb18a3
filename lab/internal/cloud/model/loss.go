package model

import "net/http"

// Loss is what a balancer knows of why a client's request failed. No AWS API would tell.
type Loss struct {
	// OutlastedDraining is set if the connection was open when an instance's draining had run its full time,
	// and was cut then or later.
	OutlastedDraining bool
	// NewTarget is set if the connection went to a new node, or from a new balancer, that had yet to pass a check,
	// and was not accepted there.
	NewTarget bool
	// ClosedAfter is set if the target had closed a pooled connection just as the request was sent on it.
	// It has the header of the request before, on that connection.
	ClosedAfter http.Header
}

type lossKey struct {
	port int32
	from string
}

// LossOf tells, once, of the connection from a client's host:port.
func (e Entrance) LossOf(from string) Loss {
	b, key := e.Balancer, lossKey{e.Port, from}
	defer b.cloud.lock()()
	defer delete(b.losses, key)
	return b.losses[key]
}

func (c caller) lossKey() lossKey { return lossKey{c.port, c.from.String()} }
